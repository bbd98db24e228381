import { noop, onAbort } from '../streams/signals.ts'
import { withScope } from './scope.ts'
import { OwnStop } from './stop.ts'
import type { Run, ScopedRun } from './types.ts'

/**
 * Waits for work that should finish even when the run is stopped, such as a last write. Once the signal has fired,
 * the work has until the run's deadline for settling, or `graceMs`. Then this rejects with the signal's reason.
 */
export function settle<Value, Context = unknown>(
  work: (run: ScopedRun<Context>) => Value | PromiseLike<Value>,
  run: Run<Context> | undefined,
  { graceMs }: { graceMs?: number } = {},
): Promise<Value> {
  const stop = new OwnStop(run?.scope?.stop)
  const own = withScope(run, () => ({ stop }))
  return new Promise((resolve, reject) => {
    let endGrace = noop
    const stopListening = onAbort(own.signal, () => {
      stop.begin('cancel')
      endGrace = stop.startGrace(() => (finish(), reject(own.signal.reason)), graceMs)
    })
    const finish = (): void => (stopListening(), endGrace())
    new Promise<Value>((begin) => begin(work(own))).then(
      (value) => (finish(), resolve(value)),
      (thrown: unknown) => (finish(), reject(thrown)),
    )
  })
}
