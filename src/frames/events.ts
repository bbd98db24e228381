import type { ReplyEventData } from './extras.ts'
import { event } from './factories.ts'
import type { Frame } from './types.ts'
import type { Usage } from './usage.ts'

/** The data of each built-in EVENT, by its name. Add your own with `declare module 'it-harness'`. */
export interface EventData extends ReplyEventData {
  /** A tool or a harness has got further. `id` is the call's, and `value` is what a generator tool yielded. */
  progress: { id?: string; value?: unknown; [field: string]: unknown }
  /** Carries the usage of a frame that was dropped. */
  usage: { model?: string; provider?: string } | undefined
  subagent: {
    /** The ids of the calls that lead to the sub-agent, outermost first. */
    path: string[]
    /** The name of the sub-agent whose frame this is. */
    agent: string
    frame: Frame
    /** Who billed the event's usage, where that is known. */
    model?: string
    provider?: string
  }
  attachment_omitted: { message: string }
  /** `recover` changed a request that was refused, and the provider took it. */
  repair: { kind: 'turns' | 'system_prompt' | 'output_cap' | 'reasoning' | 'attachments' | 'words'; message: string }
  /** The settings of a request that the model does not take. */
  setting_omitted: { settings: string[]; message: string }
  result_replayed: { id: string; name: string }
  result_not_kept: { id: string; message: string }
  /** A spoken reply was stopped after this much of its sound. A player should drop what it has not played. */
  interrupted: { heardMs: number }
  /** The words of speech that a request held as an attachment. */
  transcript: { text: string }
  'transcript.failed': { message: string }
  'cache.hit': undefined
  'cache.error': { message: string }
  compaction: { tokensBefore: number; tokensAfter: number; summarised: number }
  'compaction.failed': { message: string }
  'memory.recalled': { facts: string[] }
  'memory.saved': { added: string[]; removed: string[] }
  'memory.failed': { during: 'recall' | 'extract'; message: string }
}

/** An EVENT of one name. */
export type EventFrame<Name extends keyof EventData> = Frame<'EVENT'> & {
  content: { name: Name; data: EventData[Name] }
}

/** Whether a frame is the EVENT of this name. Its `data` then has that event's type. */
export function isEvent<Name extends keyof EventData>(frame: Frame, name: Name): frame is EventFrame<Name> {
  return frame.type === 'EVENT' && frame.content.name === name
}

/** Programs rely on these names being private with no mark. The list is closed: a new event uses `privateEvent`. */
const RESERVED = /^(diagnostic|note|subagent|result_not_kept|run\.waited|memory\..*|.*\.(error|failed|usage))$/

/** An EVENT for the program's own observers, which a server keeps from its clients. */
export function privateEvent(name: string, data?: unknown, usage?: Usage): Frame<'EVENT'> {
  const frame = event(name, data, usage)
  return RESERVED.test(name) ? frame : { type: 'EVENT', content: { ...frame.content, private: true } }
}

/**
 * An EVENT that a web chat keeps in its message, as the part `data-NAME`. Any other reaches the page only as it
 * happens. A later one of the same name and `id` replaces it. No model sees it.
 *
 * @example
 * await emit(lastingEvent('parcel', { status: 'shipped' }, { id: order }))
 */
export function lastingEvent(name: string, data: unknown, { id }: { id?: string } = {}): Frame<'EVENT'> {
  return { type: 'EVENT', content: { name, data, lasting: id === undefined ? {} : { id } } }
}

/** Whether a server keeps this frame from its clients. */
export function isPrivateEvent(frame: Frame): boolean {
  return frame.type === 'EVENT' && (frame.content.private === true || RESERVED.test(frame.content.name))
}
