/** Both streams together stay within what a model sees of a result. Errors tend to come last, so the tail is longer. */
const HEAD_BYTES = 8 * 1024
const TAIL_BYTES = 16 * 1024

/** The head and tail of a stream of any length, in bounded memory. */
export interface Excerpt {
  add(text: string): void
  /** What was added since the last call, with a notice where the middle was left out. */
  take(): string
}

export function createExcerpt(): Excerpt {
  let kept: Buffer = Buffer.alloc(0)
  let total = 0
  return {
    add(text) {
      const bytes = Buffer.from(text)
      total += bytes.length
      kept = Buffer.concat([kept, bytes])
      if (kept.length <= HEAD_BYTES + TAIL_BYTES) return
      // One byte past the head shows whether a character goes on there.
      kept = Buffer.concat([kept.subarray(0, HEAD_BYTES + 1), kept.subarray(-TAIL_BYTES)])
    },
    take() {
      const text = total > HEAD_BYTES + TAIL_BYTES ? withNotice(kept, total) : kept.toString()
      kept = Buffer.alloc(0)
      total = 0
      return text
    },
  }
}

/** Cuts between characters. */
function withNotice(kept: Buffer, total: number): string {
  const isMidCharacter = (index: number): boolean => (kept[index]! & 0xc0) === 0x80
  let [headEnd, tailStart] = [HEAD_BYTES, kept.length - TAIL_BYTES]
  while (isMidCharacter(headEnd)) headEnd--
  while (isMidCharacter(tailStart)) tailStart++
  const [head, tail] = [kept.subarray(0, headEnd), kept.subarray(tailStart)]
  return `${head.toString()}\n[${total - head.length - tail.length} bytes left out]\n${tail.toString()}`
}
