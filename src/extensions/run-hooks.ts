/** The hooks that go around a whole run. */
import { spent } from '../core/concurrent/parallel.ts'
import { answer, requestFrames, type ModelRequest } from '../core/request.ts'
import { steerable } from '../core/steerable.ts'
import { supervise } from '../core/supervise.ts'
import type { Layer, Run } from '../core/types.ts'
import { crashed } from '../frames/errors.ts'
import { end, reset, step, text, toolResult } from '../frames/factories.ts'
import { createFold, type Result } from '../frames/fold.ts'
import { isTerminal, usageOf } from '../frames/guards.ts'
import { openCalls } from '../frames/messages.ts'
import type { Frame, Frames } from '../frames/types.ts'
import { raceSignal } from '../streams/signals.ts'
import type { HookContext } from '../parts/hooks.ts'
import { contextOf, withContext, type HookLists } from './hooks.ts'

/** How long a cancelled run waits for `afterTurn`, in real time. */
const AFTER_TURN_GRACE_MS = 100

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

      const frames = steerable(
        (run) => {
          const { metadata = {}, session } = request.params
          context = { metadata, session, signal: run.signal, steer: frames.steer, cancel: frames.cancel }
          return recover(turn(withContext(run, context)), onError, context)
        },
        outer,
        { onFrame: fold.add },
      )

      const report = (): Promise<void> | undefined => context && (reporting ??= tell(afterTurn, fold.result(), context))

      try {
        for await (const frame of frames) {
          if (isTerminal(frame)) {
            await raceSignal(report(), context?.signal, AFTER_TURN_GRACE_MS).catch((thrown: unknown) => {
              if (!context?.signal.aborted) throw thrown
            })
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
      const context = contextOf(run)
      async function* conversation(): AsyncGenerator<Frame> {
        yield* inner(requestFrames(await changed(request, beforeContext, context)), run)
      }
      return recover(conversation(), onError, context)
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

/** The runs whose error the hooks have heard, so that the outer layer does not tell them again. */
const heard = new WeakSet<HookContext>()

function recover(frames: Frames, hooks: HookLists['onError'], context: HookContext): Frames {
  return hooks.length > 0 ? recovering(frames, hooks, context) : frames
}

async function* recovering(frames: Frames, hooks: HookLists['onError'], context: HookContext): AsyncGenerator<Frame> {
  const fold = createFold()
  for await (const frame of supervise(() => frames, { catchErrors: true })) {
    const failure = frame.type === 'ERROR' ? frame.content : frame.type === 'ABORT' ? frame.content.error : undefined
    if (failure && !heard.has(context) && !context.signal.aborted) {
      heard.add(context)
      for (const hook of hooks) {
        let recovered: string | void
        try {
          recovered = await raceSignal(hook(failure, context), context.signal)
        } catch (thrown) {
          yield* spent(frame)
          throw thrown
        }
        if (recovered === undefined) continue
        const usage = usageOf(frame)
        const retraction = reset({ reason: 'recovered', ...(usage && { usage }) })
        fold.add(retraction)
        yield retraction
        for (const call of openCalls(fold.result().messages)) yield toolResult(call, failure.message, { isError: true })
        return yield* [text(recovered), step('end'), end('end', { detail: failure.message })]
      }
    }
    fold.add(frame)
    yield frame
  }
}
