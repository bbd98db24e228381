import { assertPositive } from '../core/checks.ts'
import { passingThrough, passUntil } from '../core/pass-through.ts'
import { answer, requestFrames } from '../core/request.ts'
import { scopeKey } from '../core/scope.ts'
import type { Layer, Run } from '../core/types.ts'
import type { Extension } from '../parts/extension.ts'
import { reset, step } from '../frames/factories.ts'
import type { Frame } from '../frames/types.ts'
import { toPricing, type Prices } from '../observe/prices.ts'
import { onAbort } from '../streams/signals.ts'
import { isSubAgentEvent } from '../core/sub-agent-events.ts'
import type { ToolLayer } from '../parts/tool.ts'
import { openAccount, type Account } from './budget-account.ts'

export interface BudgetOptions {
  /** Input and output together. No limit by default. */
  tokens?: number
  /** In the currency of `prices`. No limit by default. */
  cost?: number
  prices?: Prices
}

/** Charging it shows whether a model has a price, before the model is called. */
const NOTHING = step('end', { usage: { inputTokens: 0, outputTokens: 0 } })

/**
 * Limits what one run may use, with its failed attempts and its sub-agents. Once the limit is reached no model call
 * starts, and the run ends with the reason `'budget'`. Under a cost limit, a model with no price is an error.
 *
 * @example
 * const thrifty = agent({ model, extensions: [budget({ tokens: 200_000 })] })
 */
export function budget({ tokens = Infinity, cost, prices }: BudgetOptions = {}): Extension {
  if (tokens === Infinity && cost === undefined) throw new TypeError('budget: give tokens, cost or both')
  // Zero is a real limit: what is left of an allowance may be nothing.
  if (tokens !== 0) assertPositive(tokens, 'budget: tokens')
  if (cost !== undefined && cost !== 0) assertPositive(cost, 'budget: cost')
  if (cost !== undefined && !prices) throw new TypeError('budget: a cost needs prices, or await genaiPrices()')
  const limits = { tokens, cost, pricing: prices && toPricing(prices) }
  const key = scopeKey<Account>('budget')

  function accountOf(run: Run | undefined): Account {
    const account = key.get(run)
    if (!account) throw new TypeError('budget: put its `layers` around the run, and pass `run` on to what they wrap')
    return account
  }

  const aroundRun: Layer = (inner) =>
    passingThrough(async function* (input, run) {
      const account = openAccount(limits)
      yield passUntil(inner(input, key.provide(run, account)), (frame) => {
        account.charge('exit', frame, inner.info)
        return false
      })
    })

  // Other model layers may call a model of their own, as compaction does.
  const aroundCall: Layer = (inner) =>
    answer((request, run) => {
      const { refusal } = accountOf(run)
      return refusal ? [refusal] : inner(requestFrames(request), run)
    })

  const aroundAttempt: Layer = (inner) =>
    answer(
      passingThrough(async function* (request, run) {
        const account = accountOf(run)
        account.charge('source', NOTHING, inner.info)
        if (account.refusal) return yield account.refusal
        const rest = passUntil(inner(requestFrames(request), run), (frame) => {
          account.charge('source', frame, inner.info)
          return frame.type === 'ERROR' || frame.type === 'RESET'
        })
        for (let frame; (frame = yield rest);) {
          if (account.refusal && frame.type === 'ERROR' && frame.content.retryable) {
            // Passed on as an ERROR, it would start a fallback, or a wait for a retry that cannot come.
            const { usage, ...error } = frame.content
            return yield* [reset({ reason: 'budget', error, usage }), account.refusal]
          }
          yield frame
          // The model has retries or fallbacks of its own, and is about to start another.
          if (frame.type === 'RESET' && account.refusal) return yield account.refusal
        }
      }),
    )

  // A sub-agent waits for each `emit`, so it is stopped before it can go on to another call.
  const aroundTool: ToolLayer = (next) => async (call, context) => {
    const account = accountOf(context.run)
    const isSubAgent = context.tool !== undefined && 'agent' in context.tool
    if (isSubAgent && account.refusal) return { output: 'The call was not run: the budget is spent.', isError: true }

    function emit(frame: Frame<'EVENT'>): Promise<void> {
      if (isSubAgentEvent(frame)) account.charge('source', frame, undefined)
      return context.emit(frame)
    }

    if (!isSubAgent) return next(call, { ...context, emit })
    const controller = new AbortController()
    const stopFollowing = [context.signal, account.limitReached].map((signal) =>
      onAbort(signal, () => controller.abort(signal.reason)),
    )
    try {
      return await next(call, { ...context, signal: controller.signal, emit })
    } finally {
      for (const stop of stopFollowing) stop()
    }
  }

  return {
    name: 'budget',
    // It goes before observers, so that they never hear of a call that it refuses.
    priority: 1000,
    layers: [aroundRun],
    modelLayers: [aroundCall],
    attemptLayers: [aroundAttempt],
    toolLayers: [aroundTool],
  }
}
