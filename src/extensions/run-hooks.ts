/** The hooks that go around a whole run. */
import { answer, requestFrames, type ModelRequest } from '../core/request.ts'
import { settle } from '../core/settle.ts'
import { steerable, type Steerable } from '../core/steerable.ts'
import { CALL_GRACE_MS } from '../core/stop.ts'
import { superviseRun } from '../core/supervise.ts'
import type { Layer, Run } from '../core/types.ts'
import { usageEvents } from '../core/usage-frames.ts'
import { crashed } from '../frames/errors.ts'
import { end, reset, step, text, toolResult } from '../frames/factories.ts'
import { createFold, type Result } from '../frames/fold.ts'
import { isTerminal, usageOf } from '../frames/guards.ts'
import { openCalls } from '../frames/messages.ts'
import type { Frame, Frames } from '../frames/types.ts'
import { raceSignal } from '../streams/signals.ts'
import type { HookContext } from '../parts/hooks.ts'
import { contextOf, HOOK_STATE, hookStateOf, type HookLists } from './hooks.ts'
import { reportRewrite } from './rewrites.ts'

/** `beforeTurn` and `afterTurn`. It goes outside all other hooks, since it makes their context. */
export function turnHooks({ beforeTurn, afterTurn, onError }: HookLists): Layer {
  return (inner) =>
    answer(async function* (request, outer) {
      const fold = createFold()
      let context: HookContext | undefined
      let reporting: Promise<void> | undefined

      async function* turn(run: Run): AsyncGenerator<Frame> {
        yield* inner(requestFrames(await changed(request, beforeTurn, contextOf(run))), run)
      }

      const frames: Steerable = steerable(
        (own) => {
          const { metadata = {}, session } = request.params
          const { steer, cancel } = frames
          context = { context: own.scope.context, metadata, session, signal: own.signal, steer, cancel }
          const run = HOOK_STATE.provide(own, { context, hasHeardError: false })
          return recover(turn(run), onError, run)
        },
        outer,
        { onFrame: fold.add },
      )

      const report = (): Promise<void> | undefined => context && (reporting ??= tell(afterTurn, fold.result(), context))

      try {
        for await (const frame of frames) {
          if (isTerminal(frame)) {
            await settle(report, context && { ...outer, signal: context.signal }, { graceMs: CALL_GRACE_MS }).catch(
              (thrown: unknown) => {
                if (!context?.signal.aborted) throw thrown
              },
            )
          }
          yield frame
        }
      } catch (thrown) {
        fold.add(crashed(thrown))
        throw thrown
      } finally {
        if (!reporting) await report()
      }
    })
}

/** One hook's failure does not keep another from cleaning up. */
async function tell(hooks: HookLists['afterTurn'], result: Result, context: HookContext): Promise<void> {
  const failures: unknown[] = []
  for (const hook of hooks) await Promise.resolve(hook(result, context)).catch((thrown) => failures.push(thrown))
  if (failures.length > 0) throw failures[0]
}

/** `beforeContext` and `onError`. It goes inside the history, so that a recovered answer is stored. */
export function contextHooks({ beforeContext, onError }: HookLists): Layer {
  return (inner) =>
    answer((request, run) => {
      async function* conversation(): AsyncGenerator<Frame> {
        yield* inner(requestFrames(await changed(request, beforeContext, contextOf(run))), run)
      }
      return recover(conversation(), onError, run)
    })
}

async function changed(
  request: ModelRequest,
  hooks: HookLists['beforeTurn'],
  context: HookContext,
): Promise<ModelRequest> {
  for (const hook of hooks) request = (await raceSignal(hook(request, context), context.signal)) ?? request
  return request
}

function recover(frames: Frames, hooks: HookLists['onError'], run: Run | undefined): Frames {
  return hooks.length > 0 ? recovering(frames, hooks, run) : frames
}

async function* recovering(frames: Frames, hooks: HookLists['onError'], run: Run | undefined): AsyncGenerator<Frame> {
  const state = hookStateOf(run)
  const { context } = state
  const fold = createFold()
  for await (const frame of superviseRun(() => frames, { scope: run?.scope }, { catchErrors: true })) {
    const failure = frame.type === 'ERROR' ? frame.content : frame.type === 'ABORT' ? frame.content.error : undefined
    if (failure && !state.hasHeardError && !context.signal.aborted) {
      state.hasHeardError = true
      for (const hook of hooks) {
        let recovered: string | void
        try {
          recovered = await raceSignal(hook(failure, context), context.signal)
        } catch (thrown) {
          yield* usageEvents(frame)
          throw thrown
        }
        if (recovered === undefined) continue
        const usage = usageOf(frame)
        const retraction = reset({ reason: 'recovered', ...(usage && { usage }) })
        fold.add(retraction)
        yield retraction
        for (const call of openCalls(fold.result().messages)) yield toolResult(call, failure.message, { isError: true })
        const reply = [text(recovered), step('end')]
        reportRewrite(run, { by: 'onError', before: [], after: reply })
        return yield* [...reply, end('end', { detail: failure.message })]
      }
    }
    fold.add(frame)
    yield frame
  }
}
