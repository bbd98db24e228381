import type { Message } from '../frames/messages.ts'
import type { PendingCall } from '../frames/params.ts'

/** One record of a session. A store keeps it as JSON and need not look inside. */
export type SessionEntry =
  | MessageEntry
  /** From here on these calls, and no others, wait for a result or an approval. */
  | { type: 'pending'; calls: PendingCall[] }
  /**
   * These entries, or their attachments, are left out. Each is named by its index in the session.
   * With `rewind`, the session stands as it did when it had that many entries.
   */
  | { type: 'omit'; messages: number[]; attachments: number[]; rewind?: number }
  /** A layer's own record, such as a summary. It is no part of the conversation. */
  | { type: 'note'; name: string; data: unknown }

export interface MessageEntry {
  type: 'message'
  message: Message
  /** Marks an assistant message that came in a request, so no model has accepted what precedes it. */
  given?: true
  /** An entry that has none is known by its index. */
  id?: string
  /** Milliseconds since the epoch. */
  createdAt?: number
  replyId?: string
  /** The provider's id of the response that this message is. */
  responseId?: string
}

/** What a session has gained since an earlier read. */
export interface SessionChanges {
  entries: SessionEntry[]
  /** True when the entries are the whole session: no cursor was given, or it has since been deleted or rewritten. */
  isWhole: boolean
  /** For the next read. Only the store looks inside it. */
  cursor: unknown
}

export interface History {
  /** Resolves when the entries are durable. */
  append(session: string, entries: readonly SessionEntry[]): Promise<void>
  /** In the order they were appended. A session that does not exist has none. */
  read: { call(session: string): Promise<SessionEntry[]> }['call'] & {
    /**
     * Reads only what is new, so that a turn costs the same at any length. It is a property of `read`, so that a
     * store which wraps another and replaces its `read` is never bypassed.
     */
    since?: (session: string, cursor?: unknown) => Promise<SessionChanges>
  }
}

export interface LockOptions {
  signal?: AbortSignal
  /** Names the work that wants the lock. A store may hand it over at once from an earlier holder of that name. */
  owner?: string
}

export interface Locker {
  /** Waits for the session's turn, and gives the function that releases it. Rejects when the signal fires first. */
  lock(session: string, options?: LockOptions): Promise<() => Promise<void>>
}

export interface SessionInfo {
  id: string
  /** Milliseconds since the epoch. */
  updatedAt: number
}

export interface ListOptions {
  /** Only the sessions whose ids begin with this. */
  prefix?: string
  /** The most to give: all by default. */
  limit?: number
  /** The last session of the page before. */
  after?: SessionInfo
}

export interface SessionStore extends History, Locker {
  /** The most recently updated first. A store may ignore the options, and `listSessions` then applies them. */
  list(options?: ListOptions): Promise<SessionInfo[]>
  /** Waits for the session's turn, and says whether there was such a session. */
  delete(session: string): Promise<boolean>
}
