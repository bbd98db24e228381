/** The line that says what a turn of `chat` used. */
import type { Usage } from 'it-harness'
import type { Extension } from 'it-harness/extensions'
import { genaiPrices, statistics, type Price, type Prices } from 'it-harness/observe'
import { UsageError } from './usage.ts'

export interface Meter {
  extension: Extension
  /** About the run that ended last, once. */
  take(): string | undefined
}

/** `price` is that of `--price`, for `model`. Other prices come from an optional package. */
export async function createMeter(model: string, price: string | undefined): Promise<Meter> {
  const own: Prices = price === undefined ? {} : { [model.slice(model.indexOf('/') + 1)]: readPrice(price) }
  const prices = await genaiPrices(own).catch(() => own)
  let line: string | undefined
  let total = 0
  const extension = statistics({
    prices,
    onRun({ usage, cost, modelCalls }) {
      total += cost ?? 0
      const money = cost === undefined ? 'cost unknown: see --price' : `${dollars(cost)}, ${dollars(total)} so far`
      const isReported = usage.inputTokens + usage.outputTokens > 0
      line = isReported ? `[${tokensOf(usage)}; ${money}]` : modelCalls > 0 ? '[No tokens were reported]' : undefined
    },
  })
  return {
    extension: { ...extension, name: 'cost of a turn' },
    take() {
      const taken = line
      line = undefined
      return taken
    },
  }
}

function readPrice(given: string): Price {
  if (!/^[\d.]+(,[\d.]+){1,3}$/.test(given) || given.split(',').map(Number).some(Number.isNaN)) {
    throw new UsageError(`--price takes dollars per million tokens in and out, such as 3,15, not ${given}`)
  }
  const [input, output, cacheRead, cacheWrite] = given.split(',').map(Number)
  return { input: input!, output: output!, cacheRead, cacheWrite }
}

function tokensOf({ inputTokens, outputTokens, cacheReadTokens }: Usage): string {
  const cached = cacheReadTokens ? ` (${count(cacheReadTokens)} cached)` : ''
  return `${count(inputTokens)} tokens in${cached}, ${count(outputTokens)} out`
}

const count = (tokens: number): string => tokens.toLocaleString('en-US')
const dollars = (amount: number): string => `$${amount.toFixed(amount < 1 ? 4 : 2)}`
