import type { Prompt } from '../../core/request.ts'
import type { Frame } from '../../frames/types.ts'
import { showFrames } from '../show.ts'

export const LAWS = {
  1: 'does no work before the first pull, and reads ahead by a stated bound at most',
  2: 'keeps order, passes on frames it does not handle, and never mutates its input',
  3: 'shares no state between calls',
  4: 'settles a pending read promptly when the signal fires, and starts no I/O with a fired signal',
  5: 'closes upstream on early exit, and leaves no timer, listener, socket or unhandled rejection',
  6: 'gives the same folded result wherever the text was split',
  7: 'forgets provisional state on RESET',
  8: 'emits exactly one terminal, last, and reports a failure as an ERROR frame',
  9: 'reports a stream that was cut short as ERROR, never as success',
  10: 'emits only complete tool calls, with unique ids and one result each',
  11: 'emits frames that survive a JSON round trip',
  12: 'obeys CANCEL and ABORT in every state, and a repeated one changes nothing',
  13: 'delivers a failure of its input to its reader, once',
  14: 'conserves usage: what goes in comes out, once',
  15: 'hands on the run and the settings that it does not handle',
  16: 'brings the steering that it takes to a model or to the result',
} as const

export type Law = keyof typeof LAWS

export interface LawFailure {
  law: Law
  /** The law in words. */
  name: string
  /** The law, and what happened. */
  message: string
  /** The smallest input found that shows it. */
  input: Frame[]
}

export interface LawReport {
  ok: boolean
  /** At most one for each law. */
  failures: LawFailure[]
}

export interface CheckOptions {
  /** Inputs to try besides the kit's own. Give text that makes the stage act. */
  inputs?: readonly Prompt[]
  /** How many frames it may read ahead of its reader: 1,000 by default. */
  readAhead?: number
  /** The laws that it breaks on purpose, each with the reason. */
  breaks?: Partial<Record<Law, string>>
  /** How long one read may take: 2 seconds by default. */
  timeoutMs?: number
  /** The `context` of each run, for a stage that needs one. It is then never called without a run. */
  context?: unknown
}

/** Throws an error that lists the failures, if there are any: `await assertLaws(checkStage(mine))`. */
export async function assertLaws(check: LawReport | PromiseLike<LawReport>): Promise<void> {
  const { failures } = await check
  if (failures.length === 0) return
  throw new Error(failures.map(({ message, input }) => `${message}\n  Input: ${showFrames(input)}`).join('\n'))
}
