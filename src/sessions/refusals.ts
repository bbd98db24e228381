/** The way out for a session that holds something which its provider refuses. */
import { forward } from '../core/request.ts'
import { reset } from '../frames/factories.ts'
import { isProvisional } from '../frames/guards.ts'
import type { Message } from '../frames/messages.ts'
import type { Frame, Frames } from '../frames/types.ts'
import { awaitsAnswer, hasAttachments, omissionsIn, replay } from './conversation.ts'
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
  const without = (left: Omission): Message[] => replay([...stored, ...admitted, left]).messages

  function watch(frame: Frame): void {
    if (omission && (isProvisional(frame) || frame.type === 'STEP')) {
      onOmit(omission)
      omission = undefined
    }
    hasBegun ||= isProvisional(frame) || ['STEP', 'TOOL', 'MESSAGE'].includes(frame.type)
  }

  for (;;) {
    const terminal = yield* forward(ask(omission && without(omission)), watch)
    if (hasBegun || terminal.type !== 'ERROR') return yield terminal
    const { usage, ...error } = terminal.content
    untried ??= suspects(stored, error.kind).filter((each) => awaitsAnswer(without(each)))
    omission = untried.shift()
    if (!omission) return yield terminal
    yield reset({ reason: 'omit', error, ...(usage && { usage }) })
  }
}

/**
 * What to leave out, each try adding to the last: the messages and attachments that no model has answered yet,
 * then the tool results among them, then older attachments, since a URL can expire.
 */
function suspects(stored: SessionEntry[], kind: string | undefined): Omission[] {
  if (kind !== 'invalid_request' && kind !== 'context_overflow') return []
  const { omitted, stripped } = omissionsIn(stored)
  const find = (isWanted: (message: Message, index: number) => boolean): number[] =>
    stored.flatMap((entry, index) =>
      entry.type === 'message' && !omitted.has(index) && isWanted(entry.message, index) ? index : [],
    )
  const answered = stored.findLastIndex(
    (entry) => entry.type === 'message' && entry.message.role === 'assistant' && !entry.given,
  )
  const unanswered = find((_, index) => index > answered)
  const attached = find((message, index) => !stripped.has(index) && hasAttachments(message))
  const recent = attached.filter((index) => index > answered)

  const tries = [
    { messages: find(({ role }, index) => index > answered && role !== 'tool'), attachments: recent },
    { messages: unanswered, attachments: recent },
    { messages: unanswered, attachments: kind === 'invalid_request' ? attached : recent },
  ]
  const sizes = tries.map(({ messages, attachments }) => messages.length + attachments.length)
  return tries.filter((_, at) => sizes[at]! > (sizes[at - 1] ?? 0)).map((each) => ({ type: 'omit', ...each }))
}
