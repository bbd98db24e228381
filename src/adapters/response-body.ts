/** The socket is paused while this much waits for the reader. */
const MAX_UNREAD_BYTES = 64 * 1024

export interface ResponseBody {
  stream: ReadableStream<Uint8Array>
  /** Says whether there is room for more. If there is not, `resume` is called when there is. */
  write(bytes: Buffer): boolean
  /** The reader gets what was written before it gets the error. */
  end(error?: unknown): void
}

/** What a socket pushes, as a stream in which one read gives all that has arrived. */
export function createResponseBody(socket: { resume(): void; hangUp(reason: unknown): void }): ResponseBody {
  let controller: ReadableStreamDefaultController<Uint8Array>
  let unread: Buffer[] = []
  let size = 0
  let isWanted = false
  let ending: { error: unknown } | undefined

  function deliver(): void {
    if (!isWanted || (size === 0 && !ending)) return
    isWanted = false
    if (size === 0) return ending!.error === undefined ? controller.close() : controller.error(ending!.error)
    const bytes = unread.length === 1 ? unread[0]! : Buffer.concat(unread, size)
    unread = []
    size = 0
    controller.enqueue(bytes)
    if (bytes.length >= MAX_UNREAD_BYTES && !ending) socket.resume()
  }

  const stream = new ReadableStream<Uint8Array>(
    {
      start: (given) => void (controller = given),
      pull() {
        isWanted = true
        deliver()
      },
      cancel(reason) {
        isWanted = false
        socket.hangUp(reason)
      },
    },
    { highWaterMark: 0 },
  )

  return {
    stream,
    write(bytes) {
      // The HTTP chunks of one network read come in one tick.
      if (size === 0) void Promise.resolve().then(deliver)
      unread.push(bytes)
      size += bytes.length
      return size < MAX_UNREAD_BYTES
    },
    end(error) {
      ending ??= { error }
      deliver()
    },
  }
}
