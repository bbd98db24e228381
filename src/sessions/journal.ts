/** From a run's frames to a session's entries. */
import { CANCELLED_OUTPUT, createFold } from '../frames/fold.ts'
import { isTerminal } from '../frames/guards.ts'
import { hasExtras } from '../frames/extras.ts'
import type { Message } from '../frames/messages.ts'
import type { PendingCall } from '../frames/params.ts'
import type { Frame, Terminal } from '../frames/types.ts'
import { isDeepEqual } from '../platform/equal.ts'
import { closing, messageEntry, withoutCacheMarks, type Conversation } from './conversation.ts'
import type { SessionEntry } from './store.ts'

export interface Journal {
  add(frame: Frame): void
  write(entries: readonly SessionEntry[]): void
  /** Once the reply has ended, the session may be another run's, so a note is no longer stored. */
  note(name: string, data: unknown): void
  /** Resolves when all that was written so far is stored, or has failed. Absent when there is nothing to wait for. */
  readonly saving: Promise<void> | undefined
}

/** Writes go one at a time, and what comes meanwhile goes in the next. After a failure none goes, to leave no gap. */
export function createJournal(
  conversation: Conversation,
  replyId: string | undefined,
  append: (entries: SessionEntry[]) => Promise<void>,
  onFailure: (thrown: unknown) => void,
): Journal {
  const resumed = conversation.pending
  const unsaved: SessionEntry[] = []
  const fold = createFold(keep)
  let saving: Promise<void> | undefined
  let hasFailed = false
  let hasEnded = false
  /** That of the STEP which is being folded. */
  let responseId: string | undefined

  async function flush(): Promise<void> {
    try {
      await Promise.resolve() // The entries of one frame go together.
      while (unsaved.length > 0) await append(unsaved.splice(0).map(toStored))
    } catch (thrown) {
      hasFailed = true
      onFailure(thrown)
    }
    saving = undefined
  }

  function write(entries: readonly SessionEntry[]): void {
    for (const entry of entries) unsaved.push(entry)
    if (unsaved.length > 0 && !hasFailed) saving ??= flush()
  }

  function record(entry: SessionEntry): void {
    conversation.add(entry)
    write([entry])
  }

  function keep(message: Message): void {
    if (message.content.length > 0 || hasExtras(message))
      record(messageEntry(message, { ...(replyId !== undefined && { replyId }), ...(responseId && { responseId }) }))
  }

  /** Leaves every call answered or pending. The fold knows only the calls of this run. */
  function settleCalls(terminal: Terminal): void {
    const open = [...conversation.open.values()]
    if (terminal.type !== 'END') {
      const abandoned = open.filter((call) => !conversation.pending.some(({ id }) => id === call.id))
      return keep(closing(abandoned, CANCELLED_OUTPUT))
    }
    const known = [...(terminal.content?.pending ?? []), ...resumed]
    const calls = open.map(
      (call): PendingCall => known.find(({ id }) => id === call.id) ?? { ...call, awaiting: 'result' },
    )
    if (!isDeepEqual(calls, conversation.pending)) record({ type: 'pending', calls })
  }

  function add(frame: Frame): void {
    if (hasEnded) return
    responseId = frame.type === 'STEP' ? frame.content.responseId : undefined
    fold.add(frame)
    if (isTerminal(frame)) {
      hasEnded = true
      settleCalls(frame)
    }
  }

  return {
    add,
    write,
    note(name, data) {
      if (!hasEnded) record({ type: 'note', name, data })
    },
    get saving() {
      return saving
    },
  }
}

function toStored(entry: SessionEntry): SessionEntry {
  return entry.type === 'message' ? { ...entry, message: withoutCacheMarks(entry.message) } : entry
}
