import type { Message } from '../frames/messages.ts'
import type { PendingCall } from '../frames/params.ts'

/** One record of a session. A store keeps it as JSON and need not look inside. */
export type SessionEntry =
  /** `given` marks an assistant message that came in a request, so no model has accepted what precedes it. */
  | { type: 'message'; message: Message; given?: true }
  /** From here on these calls, and no others, wait for a result or an approval. */
  | { type: 'pending'; calls: PendingCall[] }
  /** The provider refused these entries, or their attachments. Each is named by its index in the session. */
  | { type: 'omit'; messages: number[]; attachments: number[] }
  /** A layer's own record, such as a summary. It is no part of the conversation. */
  | { type: 'note'; name: string; data: unknown }

export interface History {
  /** Resolves when the entries are durable. */
  append(session: string, entries: readonly SessionEntry[]): Promise<void>
  /** In the order they were appended. A session that does not exist has none. */
  read(session: string): Promise<SessionEntry[]>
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

export interface SessionStore extends History, Locker {
  /** The most recently updated first. */
  list(): Promise<SessionInfo[]>
  /** Waits for the session's turn, and says whether there was such a session. */
  delete(session: string): Promise<boolean>
}
