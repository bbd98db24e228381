import { explainMissingPeer } from '../core/checks.ts'
import type { Usage } from '../frames/usage.ts'

/** Money per million tokens. Cached tokens cost as much as other input unless they have a price of their own. */
export interface Price {
  input: number
  output: number
  cacheRead?: number
  cacheWrite?: number
}

/** What one call cost, or nothing for a model that it does not know. */
export type Pricing = (usage: Usage, model: string, provider?: string) => number | undefined

/** Prices by model name, or a function. */
export type Prices = Readonly<Record<string, Price>> | Pricing

/** Providers answer with a dated name for the alias that was asked for. */
const DATE_SUFFIX = /[-@]\d{4}-?\d\d-?\d\d$/

export function toPricing(prices: Prices): Pricing {
  if (typeof prices === 'function') return prices
  if (prices instanceof Promise) throw new TypeError('prices is a promise: await it first')
  const table = new Map(Object.entries(prices))
  for (const [name, price] of table) {
    const amounts = [price?.input, price?.output, price?.cacheRead ?? 0, price?.cacheWrite ?? 0]
    if (!amounts.every((amount) => Number.isFinite(amount) && amount >= 0)) {
      throw new RangeError(`The price of ${name} must be { input, output }, each 0 or more per million tokens`)
    }
  }
  return ({ inputTokens, outputTokens, cacheReadTokens = 0, cacheWriteTokens = 0 }, model) => {
    const price = table.get(model) ?? table.get(model.replace(DATE_SUFFIX, ''))
    if (!price) return undefined
    const { input, output, cacheRead = input, cacheWrite = input } = price
    const fresh = Math.max(0, inputTokens - cacheReadTokens - cacheWriteTokens)
    return (fresh * input + cacheReadTokens * cacheRead + cacheWriteTokens * cacheWrite + outputTokens * output) / 1e6
  }
}

/** Prices in US dollars from the optional package @pydantic/genai-prices, which works offline. Your own go first. */
export async function genaiPrices(own: Prices = {}): Promise<Pricing> {
  const first = toPricing(own)
  const { calcPrice } = await loadPublishedPrices()

  function published(usage: Usage, model: string, providerId?: string): number | undefined {
    const counts = {
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      cache_read_tokens: usage.cacheReadTokens ?? 0,
      cache_write_tokens: usage.cacheWriteTokens ?? 0,
    }
    // An adapter's name need not be the vendor's, as when Gemini is called through the Chat API.
    return (calcPrice(counts, model, { providerId }) ?? calcPrice(counts, model))?.total_price
  }

  return (...call) => first(...call) ?? published(...call)
}

async function loadPublishedPrices(): Promise<typeof import('@pydantic/genai-prices')> {
  try {
    return await import('@pydantic/genai-prices')
  } catch (thrown) {
    return explainMissingPeer('genaiPrices needs one more package: npm install @pydantic/genai-prices')(thrown)
  }
}
