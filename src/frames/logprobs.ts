/** Tokens spell a reply out, so they must not outlive words that a stage has changed. */
import { toUtf8 } from '../platform/bytes.ts'
import type { TokenLogprob } from './extras.ts'

/** How services write a byte of a character that is split between tokens. */
const ESCAPED_BYTE = /(?:^bytes:)?\\x([89a-f][\da-f])|<0x([89a-f][\da-f])>/gi
const BEYOND_ASCII = /[\x80-\xff]/g

/** One character for each byte, without white space, which tokenizers write in their own ways. */
function spell(text: string): string {
  const bytes = Array.from(toUtf8(text.replace(/[\s▁]/g, '')), (byte) => String.fromCharCode(byte)).join('')
  return bytes.replace(ESCAPED_BYTE, (_, one?: string, other?: string) =>
    String.fromCharCode(parseInt((one ?? other)!, 16)),
  )
}

/** The tokens that spell `said`, without any before or after it. It gives nothing if they spell other words. */
export function tokensOf(logprobs: TokenLogprob[], said: string): TokenLogprob[] | undefined {
  const tokens = logprobs.map(({ token }) => token)
  if (tokens.join('') === said) return logprobs
  const exact = within(logprobs, tokens.map(spell), spell(said))
  if (exact || !tokens.some((token) => token === '' || token.includes('\ufffd'))) return exact

  // Some servers lose the bytes of a split character. What is left of each token must still be in the text.
  const ascii = (text: string): string => spell(text).replace(BEYOND_ASCII, '')
  const near = within(logprobs, tokens.map(ascii), ascii(said))
  const left = new Set(near?.flatMap(({ token }) => token.split(/[\s▁\ufffd]/)))
  return [...left].every((piece) => said.includes(piece)) ? near : undefined
}

function within(logprobs: TokenLogprob[], spelt: string[], wanted: string): TokenLogprob[] | undefined {
  const start = spelt.join('').lastIndexOf(wanted)
  if (start < 0) return undefined
  let end = 0
  const kept = logprobs.filter((_, at) => {
    const from = end
    end += spelt[at]!.length
    return from >= start && end <= start + wanted.length
  })
  return kept.length === logprobs.length ? logprobs : kept.length > 0 ? kept : undefined
}
