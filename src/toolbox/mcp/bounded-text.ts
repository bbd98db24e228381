/** Reads text of any length in bounded memory. */

export interface BoundedText {
  /** All of it, or past the limit only its start and its end. */
  text: string
  isCut: boolean
}

const NEWLINE = 0x0a
const END_BYTES = 256
const utf8 = new TextDecoder()

function createCollector(maxBytes: number): { add(bytes: Uint8Array): void; take(): BoundedText } {
  let chunks: Uint8Array[] = []
  let size = 0
  return {
    add(bytes) {
      chunks.push(bytes)
      size += bytes.length
      if (size <= maxBytes) return
      const all = Buffer.concat(chunks)
      chunks = [
        all.length > 2 * END_BYTES ? Buffer.concat([all.subarray(0, END_BYTES), all.subarray(-END_BYTES)]) : all,
      ]
    },
    take() {
      const taken = { text: utf8.decode(Buffer.concat(chunks)), isCut: size > maxBytes }
      chunks = []
      size = 0
      return taken
    },
  }
}

export async function readBounded(source: AsyncIterable<Uint8Array>, maxBytes: number): Promise<BoundedText> {
  const whole = createCollector(maxBytes)
  for await (const chunk of source) whole.add(chunk)
  return whole.take()
}

/** The lines of a byte stream, read only as they are asked for. The limit holds for each line. */
export async function* boundedLines(source: AsyncIterable<Uint8Array>, maxBytes: number): AsyncGenerator<BoundedText> {
  const line = createCollector(maxBytes)
  for await (const chunk of source) {
    let start = 0
    for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
      line.add(chunk.subarray(start, end))
      yield line.take()
    }
    line.add(chunk.subarray(start))
  }
  const last = line.take()
  if (last.text !== '') yield last
}
