import { assertFunction } from '../core/checks.ts'
import type { ModelRequest, Prompt } from '../core/request.ts'
import type { Run } from '../core/types.ts'
import type { Result } from '../frames/fold.ts'
import type { ToolCall } from '../frames/messages.ts'
import type { ErrorContent } from '../frames/types.ts'

/** The run that a hook is part of. */
export interface HookContext {
  metadata: Record<string, unknown>
  session?: string
  signal: AbortSignal
  /** Adds a message before the next model call. False means that the run is already ending. */
  steer(input: Prompt): boolean
  cancel(reason?: string): void
}

/** What one model call gave. */
export type ModelReply = Pick<Result, 'text' | 'reasoning' | 'toolCalls' | 'usage' | 'reason'>

/** A reply, or the parts of one that change. A string is its text. */
export type ReplyChange = string | { text?: string; toolCalls?: ToolCall[] }

type ToolAnswer = { output: unknown; isError?: boolean }

/** A hook that returns nothing changes nothing. */
type Hook<Seen, Change> = (seen: Seen, context: HookContext) => Change | void | Promise<Change | void>

export interface Hooks {
  /** The new input of a run, before it is stored. */
  beforeTurn?: Hook<ModelRequest, ModelRequest>
  /** The whole conversation, once the history is loaded. A change is seen by the model and is not stored. */
  beforeContext?: Hook<ModelRequest, ModelRequest>
  /** Each request to the model. A reply takes the place of the call. */
  beforeLLM?: Hook<ModelRequest, ModelRequest | ReplyChange>
  /** Each reply, after it has streamed. A change retracts it with a RESET. */
  afterLLM?: Hook<ModelReply, ReplyChange>
  /** Each call. An `output` takes the place of running the tool. */
  beforeTool?: Hook<ToolCall, { input: unknown } | ToolAnswer>
  afterTool?: Hook<ToolCall & ToolAnswer, ToolAnswer>
  /** The text of a reply that has no calls. Replies are held back for it, so they do not stream. */
  beforeResponse?: Hook<string, string>
  /** The result, on every way out of a run that began. */
  afterTurn?: Hook<Result, unknown>
  /** The error that is ending the run. A string becomes the answer in its place. */
  onError?: Hook<ErrorContent, string>
}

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

const CONTEXT = Symbol('hook context')

/** The outermost hook layer makes the context, and the run carries it to those further in. */
export function withContext(run: Run, context: HookContext): Run {
  return { ...run, [CONTEXT]: context } as Run
}

export function contextOf(run: Run | undefined): HookContext {
  const context = (run as { [CONTEXT]?: HookContext } | undefined)?.[CONTEXT]
  if (!context) throw new TypeError('Hooks need the run: each layer must pass it on, as inner(input, { ...run })')
  return context
}
