/** What to leave out of a conversation, and what the model is then sent. */
import type { Message, ToolMessage, ToolResultBlock } from '../../frames/messages.ts'
import type { Frame } from '../../frames/types.ts'
import { inSlices } from '../../streams/slices.ts'
import { head, render, renderBlocks, type Measure } from './transcript.ts'

/** Shares of the room. Together they leave enough free that the next calls need no compaction. */
const TAIL_SHARE = 0.4
const OLD_SHARE = 0.35
const SUMMARY_SHARE = 0.2

/** The share of the conversation that stays as it is, when a summary was asked for. */
const FORCED_TAIL_SHARE = 0.15

const MAX_SUMMARY_TOKENS = 2000
const OLD_RESULT_CHARS = 200
/** How much of each tool result the summary model reads. */
const SUMMARISED_RESULT_CHARS = 4000

/** Positions count the messages of the full conversation, and none falls between a call and its result. */
export interface Plan {
  /** The summary stands for the messages before this. */
  summarised: number
  summary: string
  /** Tool results before this keep only their start. */
  shrunk: number
  /** How many messages there were when the plan was made. Later ones are left alone. */
  length: number
  /** A limit on the other tool results, where the latest step is too large by itself. */
  resultChars?: number
}

export const NO_PLAN: Plan = { summarised: 0, summary: '', shrunk: 0, length: 0 }

/** Folds more of the transcript into a summary of at most `tokens`. It gives nothing when it cannot. */
export type Summarise = (
  summary: string,
  transcript: string,
  tokens: number,
) => AsyncGenerator<Frame, string | undefined>

export function applyPlan(messages: Message[], plan: Plan): Message[] {
  const { summarised, summary, shrunk, length, resultChars } = plan
  if (summarised === 0 && shrunk === 0 && !resultChars) return messages
  const kept = messages.slice(summarised).map((message, offset) => {
    if (summarised + offset < shrunk) return shrink(message, OLD_RESULT_CHARS)
    return summarised + offset < length && resultChars ? shrink(message, resultChars) : message
  })
  if (summarised === 0) return kept
  const text = `A summary of the conversation so far:\n\n${summary}\n\n(End of summary.)`
  const [first] = kept
  const own = first?.role === 'user' ? first.content : []
  const open = (): Message => ({ role: 'user', content: [{ type: 'text', text }, ...own] })
  return kept.toSpliced(0, own.length > 0 ? 1 : 0, first ? formOf(first, text, open) : open())
}

const forms = new WeakMap<Message, Map<unknown, Message>>()

/** A changed message is the same object in each round, so that nothing further in derives anything from it again. */
function formOf(message: Message, change: unknown, make: () => Message): Message {
  const made = forms.get(message) ?? new Map<unknown, Message>()
  if (!made.has(change)) forms.set(message, (made.size > 1 ? new Map() : made).set(change, make()))
  return forms.get(message)!.get(change)!
}

function shrink(message: Message, chars: number): Message {
  return message.role === 'tool' ? formOf(message, chars, () => cutResults(message, chars)) : message
}

function cutResults(message: ToolMessage, chars: number): Message {
  const content = message.content.map((block): ToolResultBlock => {
    const whole = renderBlocks(block.output)
    const short = `${head(whole, chars)}\n[The rest of this result is left out to save room.]`
    const output = short.length < whole.length ? short : whole
    // The latest attachments are what the model is working on, so they go last.
    return output === whole && chars > OLD_RESULT_CHARS ? block : { ...block, output }
  })
  return { role: 'tool', content }
}

export interface Goal {
  /** In tokens. */
  room: number
  /** Old turns become a summary even where they would fit. */
  isForced: boolean
  measure: Measure
  summarise: Summarise
}

/** Makes the conversation fit in `room` tokens as far as it can: by old results, then old turns, then new results. */
export async function* makePlan(
  messages: Message[],
  previous: Plan,
  { room, isForced, measure, summarise }: Goal,
): AsyncGenerator<Frame, Plan> {
  const sizeOf = (plan: Plan, part = messages): number => measure(applyPlan(part, plan))
  const tail = Math.min(room * TAIL_SHARE, isForced ? sizeOf(previous) * FORCED_TAIL_SHARE : Infinity)
  const shrunk = Math.max(previous.shrunk, findTail(messages, tail, measure))
  let plan: Plan = { summarised: previous.summarised, summary: previous.summary, shrunk, length: messages.length }

  const summaryTokens = Math.min(MAX_SUMMARY_TOKENS, room * SUMMARY_SHARE)
  const old = sizeOf(plan, messages.slice(0, shrunk))
  const canFit = sizeOf({ ...plan, resultChars: OLD_RESULT_CHARS }) <= room
  if (shrunk > plan.summarised && (isForced || old > (canFit ? room * OLD_SHARE : summaryTokens))) {
    const turns: string[] = []
    await inSlices(messages.slice(plan.summarised, shrunk), (each) => {
      turns.push(render(shrink(each, SUMMARISED_RESULT_CHARS)))
      return turns.at(-1)!.length
    })
    const summary = yield* summarise(plan.summary, turns.join(''), summaryTokens)
    if (summary !== undefined) plan = { ...plan, summarised: shrunk, summary }
  }

  for (let chars = room * 4; sizeOf(plan) > room && plan.resultChars !== OLD_RESULT_CHARS; chars *= 0.7) {
    plan = { ...plan, resultChars: Math.max(OLD_RESULT_CHARS, Math.floor(chars)) }
  }
  return plan
}

/** Where the longest tail within `tokens` begins. The last message, with its calls if it is a result, always stays. */
function findTail(messages: Message[], tokens: number, measure: Measure): number {
  let start: number | undefined
  for (let index = messages.length - 1, size = 0; index >= 0; index--) {
    size += measure([messages[index]!])
    if (size > tokens && start !== undefined) break
    if (messages[index]!.role !== 'tool') start = index
  }
  return start ?? 0
}
