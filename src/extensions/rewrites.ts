/** How an observer hears what the hooks changed, which no frame tells. */
import { scopeKey } from '../core/scope.ts'
import type { Run } from '../core/types.ts'
import type { Frame } from '../frames/types.ts'
import type { Hooks } from '../parts/hooks.ts'

/** A reply, a call or a result, as a hook got it and as it left it. A reply ends with its STEP or its END. */
export interface Rewrite {
  by: keyof Hooks
  /** Empty where the hook answered in place of the model or the tool. */
  before: Frame[]
  after: Frame[]
}

const LISTENERS = scopeKey<{ scopeId: string; listener(rewrite: Rewrite): void }[]>('rewrite listeners')

/**
 * A copy of the run to pass to the inner stage, so that `listener` is told what each of its hooks changes. It is not
 * told of a sub-agent's hooks.
 */
export function listenForRewrites<Context>(
  run: Run<Context> | undefined,
  listener: (rewrite: Rewrite) => void,
): Run<Context> {
  const scoped = LISTENERS.provide(run, LISTENERS.get(run))
  return LISTENERS.provide(scoped, [...(LISTENERS.get(run) ?? []), { scopeId: scoped.scope.id, listener }])
}

export function reportRewrite(run: Run | undefined, rewrite: Rewrite): void {
  for (const { scopeId, listener } of LISTENERS.get(run) ?? []) if (scopeId === run?.scope?.id) listener(rewrite)
}
