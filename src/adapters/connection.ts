import { noop, onAbort, raceSignal } from '../streams/signals.ts'

/** How long a body has to end after its last event. */
const LINGER_MS = 50

/** One response body. It closes when the run's signal fires, with or without a reader, whatever `fetch` does. */
export interface Connection<Chunk> {
  open(send: (signal: AbortSignal) => PromiseLike<ReadableStream<Chunk>>): Promise<void>
  /** The next read, or nothing at the end. It throws once the signal has fired. */
  read(): Promise<Chunk | undefined>
  /** Waits a moment for the end of the body, since only then can its socket serve the next request. */
  linger(): Promise<void>
  close(): void
}

export function createConnection<Chunk>(signal: AbortSignal | undefined): Connection<Chunk> {
  const controller = new AbortController()
  let reader: ReadableStreamDefaultReader<Chunk> | undefined
  let hasEnded = false
  const stopListening = onAbort(signal, drop)

  function drop(): void {
    if (hasEnded) return
    reader?.cancel().catch(noop)
    // Anthropic's SDK keeps the abort's reason until the body is collected, and the reason's stack leads back here.
    reader = undefined
    controller.abort(signal?.reason)
  }

  async function read(): Promise<Chunk | undefined> {
    controller.signal.throwIfAborted()
    const { done, value } = await reader!.read()
    controller.signal.throwIfAborted()
    hasEnded = done
    return value
  }

  return {
    async open(send) {
      controller.signal.throwIfAborted()
      const opening = send(controller.signal).then((body) => {
        reader = body.getReader()
        if (controller.signal.aborted) drop()
      })
      await raceSignal(opening, signal)
    },
    read,
    async linger() {
      if (hasEnded) return
      const timer = setTimeout(drop, LINGER_MS)
      // Servers send little after the last event: at most a [DONE] and a blank line.
      for (let reads = 0; reads < 3 && !hasEnded; reads++) await read().catch(noop)
      clearTimeout(timer)
    },
    close() {
      stopListening()
      drop()
    },
  }
}
