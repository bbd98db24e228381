/** Ollama drops the start of a prompt that is too long, and answers as if it had not. This makes that an overflow. */
import type { ModelRequest } from '../../core/request.ts'
import { failure } from '../errors.ts'
import type { Knowledge } from './known.ts'
import { runningSizes } from './size.ts'

/** A shorter prompt fits any default window, so the server is not asked. */
const SAFE_TOKENS = 1500
/** In a shorter prompt, the template outweighs the text. */
const TELLING_SIZE = 150
const REMEMBERED_PROMPTS = 256

/** Each check throws if the prompt does not fit. */
export interface CutCheck {
  /** For before the request, and again once the reply begins: only a loaded model has a window. */
  expect(): Promise<void>
  /** With the server's count of what it read. */
  confirm(inputTokens: number | undefined): Promise<void>
}

export function watchForCuts({ info, current }: Knowledge): (request: ModelRequest, signal?: AbortSignal) => CutCheck {
  /** The server's counts of recent prompts, by their estimated size, which also tells a conversation's own earlier ones. */
  const counts = new Map<string, number>()

  return (request, signal) => {
    const sizes = runningSizes(request)
    const keyAt = (at: number): string => `${at}:${sizes[at]}`
    const size = sizes.at(-1) ?? 0
    const earlier = sizes.findLastIndex((_, at) => counts.has(keyAt(at)))
    const [counted = 0, countedSize = 0] = [counts.get(keyAt(earlier)), sizes[earlier]]
    const density = countedSize < TELLING_SIZE ? 1 : Math.max(0.75, counted / countedSize)
    const expected = Math.max(counted + (size - countedSize) * density, size * 0.75)

    async function check(tokens: number): Promise<void> {
      if (tokens > SAFE_TOKENS && current().contextWindowSize === undefined) await info.lookUp?.(signal)
      const limit = current().contextWindowSize ?? Infinity
      // A prompt that was cut within a message fills the window, or all of it but one token.
      if (tokens < limit - 1) return
      throw failure(
        'context_overflow',
        `The prompt has about ${Math.round(Math.max(tokens, expected))} tokens, and ${info.provider} cuts it to its window of ${limit}. ` +
          'Shorten it, or give the server a larger window (OLLAMA_CONTEXT_LENGTH)',
        { cause: 'context', limit },
      )
    }

    return {
      expect: () => check(expected),
      async confirm(inputTokens) {
        if (!inputTokens) return
        await check(inputTokens)
        if (counts.size >= REMEMBERED_PROMPTS) counts.delete(counts.keys().next().value!)
        counts.set(keyAt(sizes.length - 1), inputTokens)
      },
    }
  }
}
