interface Watch {
  callbacks: Set<() => void>
  listener: () => void
}

const watches = new WeakMap<AbortSignal, Watch>()

export function noop(): void {}

/**
 * Calls back when the signal fires, at once if it has, and returns the function that stops listening.
 * Callbacks share one listener, so any number of runs can hang on one long-lived signal.
 */
export function onAbort(signal: AbortSignal | undefined, callback: () => void): () => void {
  if (!signal) return noop
  if (signal.aborted) {
    callback()
    return noop
  }
  const { callbacks, listener } = watches.get(signal) ?? startWatch(signal)
  const entry = (): void => callback()
  if (callbacks.size === 0) signal.addEventListener('abort', listener, { once: true })
  callbacks.add(entry)
  return () => {
    if (callbacks.delete(entry) && callbacks.size === 0) signal.removeEventListener('abort', listener)
  }
}

/** Apart from `onAbort`, where the listener would hold on to the first callback for as long as the signal lives. */
function startWatch(signal: AbortSignal): Watch {
  const callbacks = new Set<() => void>()
  const watch = { callbacks, listener: () => callbacks.forEach((each) => each()) }
  watches.set(signal, watch)
  return watch
}

/** Waits for `work`, but rejects with the signal's reason `graceMs` after it fires: at once by default. */
export function raceSignal<T>(work: PromiseLike<T> | T, signal: AbortSignal | undefined, graceMs = 0): Promise<T> {
  return new Promise((resolve, reject) => {
    let timer: ReturnType<typeof setTimeout> | undefined
    const giveUp = (): void => {
      stop()
      reject(signal?.reason)
    }
    const stop = onAbort(signal, () => {
      if (graceMs > 0) timer = setTimeout(giveUp, graceMs)
      else queueMicrotask(giveUp)
    })
    const finish = (): void => {
      stop()
      clearTimeout(timer)
    }
    Promise.resolve(work).then(
      (value) => (finish(), resolve(value)),
      (thrown: unknown) => (finish(), reject(thrown)),
    )
  })
}

/** Waits for `work`, but rejects after `ms` of real time. */
export function waitAtMost<T>(work: PromiseLike<T> | T, ms: number): Promise<T> {
  return raceSignal(work, AbortSignal.abort(), ms)
}
