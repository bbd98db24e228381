/** The way out for a session that holds something which its provider refuses. */
import { forward } from '../core/request.ts'
import { reset } from '../frames/factories.ts'
import { isProvisional } from '../frames/guards.ts'
import type { Message } from '../frames/messages.ts'
import type { Frame, Frames } from '../frames/types.ts'
import { hasAttachments, replay } from './conversation.ts'
import type { SessionEntry } from './store.ts'

type Omission = Extract<SessionEntry, { type: 'omit' }>

interface Attempts {
  /** What earlier runs stored, and what this run's request adds. */
  stored: SessionEntry[]
  admitted: SessionEntry[]
  /** Asks with the whole conversation, or with these messages in its place. */
  ask(messages?: Message[]): Frames
  /** Hears of the omission that made the provider answer. */
  onOmit(omission: Omission): void
}

/** When the first model call is refused, asks again with less of what earlier runs stored. */
export async function* omitRefused({ stored, admitted, ask, onOmit }: Attempts): AsyncGenerator<Frame> {
  let untried: Omission[] | undefined
  let omission: Omission | undefined
  let hasBegun = false

  function watch(frame: Frame): void {
    if (omission && (isProvisional(frame) || frame.type === 'STEP')) {
      onOmit(omission)
      omission = undefined
    }
    hasBegun ||= isProvisional(frame) || ['STEP', 'TOOL', 'MESSAGE'].includes(frame.type)
  }

  for (;;) {
    const terminal = yield* forward(ask(omission && replay([...stored, ...admitted, omission]).messages), watch)
    if (hasBegun || terminal.type !== 'ERROR') return yield terminal
    const { usage, ...error } = terminal.content
    omission = (untried ??= suspects(stored, error.kind)).shift()
    if (!omission) return yield terminal
    yield reset({ reason: 'omit', error, ...(usage && { usage }) })
  }
}

/** First what no model has answered yet. Then older attachments too, since a URL can expire. */
function suspects(stored: SessionEntry[], kind: string | undefined): Omission[] {
  if (kind !== 'invalid_request' && kind !== 'context_overflow') return []
  const omissions = stored.filter((entry) => entry.type === 'omit')
  const omitted = new Set(omissions.flatMap(({ messages, attachments }) => [...messages, ...attachments]))
  const live = stored.flatMap((entry, index) =>
    entry.type === 'message' && !omitted.has(index) ? { ...entry, index } : [],
  )
  const answered = live.findLast(({ message, given }) => message.role === 'assistant' && !given)?.index ?? -1

  const messages = live
    .filter(({ message, index }) => index > answered && message.role !== 'tool')
    .map(({ index }) => index)
  const attachments = live.filter(({ message }) => hasAttachments(message)).map(({ index }) => index)
  const recent = attachments.filter((index) => index > answered)
  const tries: Omission[] = []
  if (messages.length + recent.length > 0) tries.push({ type: 'omit', messages, attachments: recent })
  if (kind === 'invalid_request' && attachments.length > recent.length)
    tries.push({ type: 'omit', messages, attachments })
  return tries
}
