import { assertPositive } from '../core/checks.ts'
import { answer, requestFrames } from '../core/request.ts'
import type { Layer, ModelInfo, Run } from '../core/types.ts'
import type { Extension } from '../extensions/extension.ts'
import { end, error, step } from '../frames/factories.ts'
import type { Frame, Terminal } from '../frames/types.ts'
import { createMeter } from '../observe/meter.ts'
import { toPricing, type Prices } from '../observe/prices.ts'
import { noop, onAbort } from '../streams/signals.ts'
import { isSubAgentEvent } from '../tools/sub-agent-events.ts'
import type { ToolLayer } from '../tools/tool.ts'

export interface BudgetOptions {
  /** Input and output together. */
  tokens?: number
  /** In the currency of `prices`. */
  cost?: number
  prices?: Prices
}

/** The account of one run. */
interface Account {
  charge(frame: Frame, caller?: ModelInfo): void
  /** The terminal to give in place of another model call, once there is one. */
  refusal?: Terminal
  /** Fires with the first refusal. */
  spent: AbortSignal
}

/**
 * Limits what one run may use, with its failed attempts and its sub-agents. Once the limit is reached no model call
 * starts, and the run ends with the reason `'budget'`. Under a cost limit, a model with no price is an error.
 */
export function budget({ tokens = Infinity, cost, prices }: BudgetOptions): Extension {
  if (tokens === Infinity && cost === undefined) throw new TypeError('budget: give tokens, cost or both')
  // Zero is a real limit: what is left of an allowance may be nothing.
  if (tokens !== 0) assertPositive(tokens, 'budget: tokens')
  if (cost !== undefined && cost !== 0) assertPositive(cost, 'budget: cost')
  if (cost !== undefined && !prices) throw new TypeError('budget: a cost needs prices, or await genaiPrices()')
  const pricing = prices && toPricing(prices)
  const key = Symbol('budget')

  function openAccount(model: ModelInfo | undefined): Account {
    const meter = createMeter(pricing)
    const controller = new AbortController()
    const account: Account = {
      spent: controller.signal,
      charge(frame, caller = model) {
        meter.add(frame, caller)
        account.refusal ??= refusal()
        if (account.refusal) controller.abort(new DOMException('The budget is spent', 'AbortError'))
      },
    }

    function refusal(): Terminal | undefined {
      const used = meter.usage.inputTokens + meter.usage.outputTokens
      if (used >= tokens) return end('budget', { detail: `The budget of ${tokens} tokens is spent: ${used} were used` })
      if (cost === undefined) return undefined
      if (meter.unpriced !== undefined) {
        const message = `The budget has no price for the model "${meter.unpriced}". Add it to prices.`
        return error({ message, source: 'budget', kind: 'invalid_request', retryable: false })
      }
      const detail = `The budget of ${cost} is spent: the cost is ${Number(meter.cost.toPrecision(6))}`
      return meter.cost >= cost ? end('budget', { detail }) : undefined
    }

    return account
  }

  function accountOf(run: Run | undefined): Account {
    const account = (run as { [key]?: Account } | undefined)?.[key]
    if (!account) throw new TypeError('budget: put its `layers` around the run, and pass `run` on to what they wrap')
    return account
  }

  // Each frame is charged by one of the three layers, the first to see it.
  const isChargedLast = (frame: Frame): boolean => frame.type === 'EVENT' && !isSubAgentEvent(frame)

  const aroundRun: Layer = (inner) =>
    async function* (input, run) {
      const account = openAccount(inner.info)
      const signal = run?.signal ?? new AbortController().signal
      for await (const frame of inner(input, { ...run, signal, [key]: account } as Run)) {
        if (isChargedLast(frame)) account.charge(frame)
        yield frame
      }
    }

  const aroundAttempt: Layer = (inner) =>
    answer(async function* (request, run) {
      const account = accountOf(run)
      // A charge of nothing shows whether the model has a price, before it is called.
      account.charge(step('end', { usage: { inputTokens: 0, outputTokens: 0 } }), inner.info)
      if (!account.refusal) {
        for await (const frame of inner(requestFrames(request), run)) {
          if (!isChargedLast(frame)) account.charge(frame, inner.info)
          yield frame
          // The model has retries or fallbacks of its own, and is about to start another.
          if (frame.type === 'RESET' && account.refusal) return yield account.refusal
        }
      } else yield account.refusal
    })

  // A sub-agent waits for each `emit`, so it is stopped before it can go on to another call.
  const aroundTool: ToolLayer = (next) => async (call, context) => {
    const account = accountOf(context.run)
    const controller = new AbortController()
    const follow = (signal: AbortSignal): (() => void) => onAbort(signal, () => controller.abort(signal.reason))
    const isSubAgent = context.tool !== undefined && 'agent' in context.tool
    if (isSubAgent && account.refusal) return { output: 'The call was not run: the budget is spent.', isError: true }
    const stopFollowing = [follow(context.signal), isSubAgent ? follow(account.spent) : noop]

    function emit(frame: Frame<'EVENT'>): Promise<void> {
      if (!isChargedLast(frame)) account.charge(frame)
      return context.emit(frame)
    }

    try {
      return await next(call, { ...context, signal: controller.signal, emit })
    } finally {
      for (const stop of stopFollowing) stop()
    }
  }

  // It goes before observers, so that they never hear of a call that it refuses.
  return {
    name: 'budget',
    priority: 1000,
    layers: [aroundRun],
    attemptLayers: [aroundAttempt],
    toolLayers: [aroundTool],
  }
}
