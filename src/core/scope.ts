/** A run's identity, and the place for its state. */
import type { CallCount } from './call-count.ts'
import type { Exchange } from './exchange.ts'
import { OwnStop, type Stop } from './stop.ts'
import type { Run, ScopedRun } from './types.ts'

/**
 * Each stage sees the scope as the stages around it left it: a layer that adds something hands on a copy.
 * So tell runs apart by `id`, and not by the identity of this object.
 */
export interface Scope<Context = unknown> {
  readonly id: string
  /** The scope of the run that began this one, as for a sub-agent. */
  readonly parent?: Scope<Context>
  /** The caller's own object, such as a user and a database handle. It is never sent, stored, traced or hashed. */
  readonly context: Context
  readonly stop: Stop
  readonly exchange: Exchange
  /** The lifecycle's count of model calls. */
  readonly count?: CallCount
  /** What keys have provided, and what they keep for this run. Reach both through a `scopeKey`. */
  readonly provided: ReadonlyMap<ScopeKey<unknown>, unknown>
  readonly state: Map<ScopeKey<unknown>, unknown>
}

/** A typed place in the scope, which only those who hold the key can reach. */
export interface ScopeKey<Value> {
  readonly name: string
  /** The run to hand inward, in which stages, tools and child runs `get` this value. */
  provide<Context>(run: Run<Context> | undefined, value: Value | undefined): ScopedRun<Context>
  /** What the nearest layer around provided. */
  get(run: Run | undefined): Value | undefined
  /** One value for the whole run, made at its first use. A child run has its own. With no scope there is none. */
  state(run: Run | undefined, create: () => Value): Value | undefined
}

/**
 * Makes a key for a feature's state.
 *
 * @example
 * const SPENT = scopeKey<{ tokens: number }>('spent')
 * const account: Layer = (inner) => (input, run) => inner(input, SPENT.provide(run, { tokens: 0 }))
 */
export function scopeKey<Value>(name: string): ScopeKey<Value> {
  const key: ScopeKey<Value> = {
    name,
    provide: (run, value) => withScope(run, ({ provided }) => ({ provided: new Map(provided).set(key, value) })),
    get: (run) => run?.scope?.provided.get(key) as Value | undefined,
    state(run, create) {
      const state = run?.scope?.state
      if (state && !state.has(key)) state.set(key, create())
      return state?.get(key) as Value | undefined
    },
  }
  return key
}

export function createScope<Context>(context: Context, parent?: Scope<Context>): Scope<Context> {
  return {
    id: crypto.randomUUID(),
    parent,
    context,
    stop: parent?.stop ?? new OwnStop(),
    exchange: {},
    provided: parent?.provided ?? new Map(),
    state: new Map(),
  }
}

/** The run with some of its scope replaced. Where there is no run or no scope, one begins here. */
export function withScope<Context>(
  run: Partial<Run<Context>> | undefined,
  change: (scope: Scope<Context>) => Partial<Scope<Context>>,
): ScopedRun<Context> {
  const scope = run?.scope ?? createScope(undefined as Context)
  return { ...run, signal: run?.signal ?? new AbortController().signal, scope: { ...scope, ...change(scope) } }
}

export interface ChildRunOptions<Context = unknown> {
  /** Stops the child alone. The parent's signal stops it too. */
  signal?: AbortSignal
  /** Its model calls count towards the parent's cap. False by default. */
  gate?: boolean
  /** It takes the parent's steering. False by default. */
  inbox?: boolean
  /** The parent's by default. */
  context?: Context
}

/** A run for work on the side, such as a summary or a sub-agent. It has its own id and state, and sees what was provided. */
export function childRun<Context>(
  parent: Run<Context> | undefined,
  { signal, gate = false, inbox = false, context = parent?.scope?.context }: ChildRunOptions<Context> = {},
): ScopedRun<Context> {
  const signals = [parent?.signal, signal].filter((each) => each !== undefined)
  return {
    ...parent,
    signal: signals.length === 1 ? signals[0]! : AbortSignal.any(signals),
    scope: { ...createScope(context as Context, parent?.scope), count: gate ? parent?.scope?.count : undefined },
    gate: gate ? parent?.gate : undefined,
    inbox: inbox ? parent?.inbox : undefined,
  }
}
