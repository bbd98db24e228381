import { assertFunction } from '../core/checks.ts'
import { scopeKey } from '../core/scope.ts'
import type { Run } from '../core/types.ts'
import type { Hook, HookContext, Hooks } from '../parts/hooks.ts'

interface Shape {
  words: string
  fits(change: Record<string, unknown>): boolean
}

const STRING: Shape = { words: 'a string', fits: (change) => typeof change === 'string' }
const REQUEST: Shape = {
  words: '{ messages, params }',
  fits: ({ messages, params }) => Array.isArray(messages) && Boolean(params),
}
const REPLY: Shape = {
  words: '{ text, toolCalls }',
  fits: ({ text, toolCalls }) => typeof text === 'string' || Array.isArray(toolCalls),
}
const INPUT: Shape = { words: '{ input }', fits: (change) => 'input' in Object(change) }
const OUTPUT: Shape = { words: '{ output, isError }', fits: (change) => 'output' in Object(change) }

/** What each hook may return. Anything else is refused, since a guard that is ignored would fail open. */
const CHANGES: Record<keyof Hooks, Shape[] | undefined> = {
  beforeTurn: [REQUEST],
  beforeContext: [REQUEST],
  beforeLLM: [REQUEST, REPLY, STRING],
  afterLLM: [REPLY, STRING],
  beforeTool: [INPUT, OUTPUT],
  afterTool: [OUTPUT],
  beforeResponse: [STRING],
  afterTurn: undefined,
  onError: [STRING],
}

const NAMES = Object.keys(CHANGES) as (keyof Hooks)[]

/** The hooks of each name, in the order in which they run. Each gives a valid change, or `undefined`. */
export type HookLists = { [Name in keyof Hooks]-?: NonNullable<Hooks[Name]>[] }

export function listHooks(sets: readonly Hooks[]): HookLists {
  for (const [name, value] of sets.flatMap((set) => Object.entries(set))) {
    if (typeof value !== 'function' || name in CHANGES) continue
    throw new TypeError(`${name} is not a hook. Use one of ${NAMES.join(', ')}`)
  }
  const named = (name: keyof Hooks): unknown[] => sets.flatMap((set) => (set[name] ? [checked(set, name)] : []))
  return Object.fromEntries(NAMES.map((name) => [name, named(name)])) as HookLists
}

function checked(set: Hooks, name: keyof Hooks): Hook<never, unknown> {
  const hook = set[name] as Hook<never, Record<string, unknown>>
  const shapes = CHANGES[name]
  assertFunction(hook, `The ${name} hook`)
  return async (seen, context) => {
    const change = (await hook.call(set, seen, context)) ?? undefined
    if (change === undefined || !shapes || shapes.some(({ fits }) => fits(change))) return change
    throw new TypeError(`The ${name} hook must return nothing or ${shapes.map(({ words }) => words).join(' or ')}`)
  }
}

/** What the hooks of one run share. */
export interface HookState {
  context: HookContext
  /** The `onError` hooks have heard of the run's error, so the outer layer does not tell them again. */
  hasHeardError: boolean
}

/** The outermost hook layer provides it to those further in. */
export const HOOK_STATE = scopeKey<HookState>('hooks')

export function hookStateOf(run: Run | undefined): HookState {
  const state = HOOK_STATE.get(run)
  if (!state) throw new TypeError('Hooks need the run: each layer must pass it on, as inner(input, { ...run })')
  return state
}

export function contextOf(run: Run | undefined): HookContext {
  return hookStateOf(run).context
}
