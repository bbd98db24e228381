import { aborted, createHarnessErrorFrame } from '../frames/errors.ts'
import { isTerminal, usageOf } from '../frames/guards.ts'
import type { Terminal } from '../frames/types.ts'
import { raceSignal } from '../streams/signals.ts'
import { assertFunction } from './checks.ts'
import { passingThrough, passUntil } from './pass-through.ts'
import { answer, readSteering, requestFrames, type ModelRequest } from './request.ts'
import { superviseRun } from './supervise.ts'
import type { Inbox, Layer, Run } from './types.ts'
import { withUsage } from './usage-frames.ts'
import { WholeRequest } from './whole-request.ts'

export interface InputContext<Context = any> {
  /** The input came during the run, and holds only what is new. */
  isSteering: boolean
  /** The request that began the run, as it was given. */
  request: ModelRequest
  run: Run<Context> | undefined
}

/** Gives the input as it may go on, a terminal to end the run with, or nothing to leave it as it is. */
export type InputChange<Context = any> = (
  input: ModelRequest,
  context: InputContext<Context>,
) => ModelRequest | Terminal | undefined | void | Promise<ModelRequest | Terminal | undefined | void>

/**
 * A layer that sees all input: the request, and then each batch of steering. Put it outside the history, and nothing is
 * stored or sent that it has not passed. A throw ends the run with an ERROR.
 *
 * @example
 * const short = mapInput(({ messages }) => (messages.some((each) => textOf(each).length > 999) ? end('blocked') : undefined))
 */
export function mapInput<Context = any>(change: InputChange<Context>): Layer<Context> {
  assertFunction(change, 'mapInput: change')

  async function check(input: ModelRequest, context: InputContext<Context>): Promise<ModelRequest | Terminal> {
    const signal = context.run?.signal
    try {
      const changed = (await raceSignal(change(input, context), signal)) ?? input
      if ('messages' in Object(changed) || isTerminal(changed as Terminal)) return changed
      throw new TypeError('The change must return nothing, { messages, params } or a terminal')
    } catch (thrown) {
      return signal?.aborted ? aborted(signal) : createHarnessErrorFrame(thrown, 'mapInput')
    }
  }

  return (inner) =>
    answer<Context>(
      passingThrough(async function* (request, run) {
        const admitted = await check(request, { isSteering: false, request, run })
        if ('type' in admitted) return yield admitted
        if (!run?.inbox) return yield passUntil(inner(requestFrames(admitted), run), () => false)
        let refusal: Terminal | undefined

        const mapped = (inbox: Inbox, own: Run<Context>): Inbox => ({
          watch: inbox.watch && ((onArrival) => inbox.watch!(onArrival)),
          async take(last) {
            const frames = await inbox.take(last)
            if (frames.length === 0) return frames
            const steering = readSteering(frames)
            const checked = await check(steering.request, { isSteering: true, request, run: own })
            if ('type' in checked) {
              refusal ??= checked
              reply.cancel('The steering was refused')
              return []
            }
            const changed = new WholeRequest(checked).frames().slice(0, -1)
            return checked === steering.request ? frames : [...steering.unhandled, ...changed]
          },
        })

        const reply = superviseRun(
          (own) => inner(requestFrames(admitted), { ...own, inbox: mapped(run.inbox!, own) }),
          run,
        )
        const rest = passUntil(reply, ({ type }) => refusal !== undefined && type === 'ABORT')
        for (let frame; (frame = yield rest);) yield withUsage(refusal!, usageOf(frame))
      }),
    )
}
