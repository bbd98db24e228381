/** Scripts: what `scripted` and `mockProvider` both play. */
import type { ModelRequest } from '../core/request.ts'
import { RETRYABLE_KINDS } from '../frames/errors.ts'
import { anchor, hasExtras, type ReplyExtras } from '../frames/extras.ts'
import { callsOf, type Message, type ToolCall } from '../frames/messages.ts'
import type { ErrorContent, StopReason } from '../frames/types.ts'
import type { Usage } from '../frames/usage.ts'
import { perScope } from './resources.ts'

/** A source needs only `text` to be placed. `mockProvider` sends `sources`, and `scripted` also `files` and `hosted`. */
export interface Reply extends Pick<ReplyExtras, 'sources' | 'files' | 'hosted'> {
  /** An array gives the exact pieces. Any other iterable is read only as fast as the reply is. */
  text?: string | Iterable<string>
  reasoning?: string | Iterable<string>
  /** `malformed` gives arguments that are not JSON. */
  calls?: { name: string; input?: unknown; id?: string; malformed?: string }[]
  usage?: Usage
  reason?: StopReason
  /** Real time before each piece, for a demonstration. */
  delayMs?: number
  /** Fails after the output above. `kind` follows from `status`, and `retryable` from `kind`. */
  error?: string | Partial<ErrorContent>
  /** The stream ends after the output above, unfinished. With `'reset'` the connection breaks. */
  cut?: boolean | 'reset'
  /** Goes silent after the output above, until it is stopped. */
  hang?: boolean
}

export type FixedLine = string | string[] | Reply

/** The reply to one model call. A function in last place answers all the calls that are left. */
export type ScriptLine = FixedLine | ((request: ModelRequest) => FixedLine | Promise<FixedLine>)

export type Failure = Omit<ErrorContent, 'source'>

/** A reply with nothing left to a default. */
export interface Take extends Pick<Reply, 'usage' | 'delayMs' | 'cut' | 'hang' | 'sources' | 'files' | 'hosted'> {
  text: Iterable<string>
  reasoning: Iterable<string>
  calls: ToolCall[]
  reason: StopReason
  error?: Failure
  hasOutput: boolean
}

export const STATUS_OF_KIND: Record<string, number> = {
  invalid_request: 400,
  context_overflow: 400,
  auth: 401,
  not_found: 404,
  timeout: 408,
  rate_limit: 429,
  quota: 429,
  server: 500,
  overloaded: 529,
}

const FIELDS = [
  'text',
  'reasoning',
  'calls',
  'usage',
  'reason',
  'delayMs',
  'error',
  'cut',
  'hang',
  'sources',
  'files',
  'hosted',
]

/** Gives the next reply to each request, or the refusal that a provider would give. */
export function createPlayer(script: ScriptLine[]): (request: ModelRequest) => Promise<Take> {
  for (const line of script) if (typeof line !== 'function') toReply(line)
  const cursor = perScope(() => ({ used: 0 }))

  function lineFor(request: ModelRequest): FixedLine | Promise<FixedLine> {
    const problem = findProblem(request.messages)
    if (problem) return { error: { message: problem, kind: 'invalid_request' } }
    const call = ++cursor().used
    const last = script.at(-1)
    const line = script[call - 1] ?? (typeof last === 'function' ? last : undefined)
    if (line !== undefined) return typeof line === 'function' ? line(request) : line
    const replies = `${script.length} ${script.length === 1 ? 'reply' : 'replies'}`
    return { error: { message: `The script ran out: it has ${replies}, and this is call ${call}`, kind: 'script' } }
  }

  return async (request) => toTake(await lineFor(request), request.messages)
}

function toReply(line: FixedLine): Reply {
  if (typeof line === 'string' || (Array.isArray(line) && line.every((piece) => typeof piece === 'string'))) {
    return { text: line }
  }
  if (typeof line !== 'object' || line === null || Array.isArray(line)) {
    throw new TypeError('A reply is a string, an array of strings or an object. Give each as an argument of its own.')
  }
  const unknown = Object.keys(line).find((field) => !FIELDS.includes(field))
  if (unknown) throw new TypeError(`A reply has no field "${unknown}". It has ${FIELDS.join(', ')}`)
  return line
}

export function toTake(line: FixedLine, messages: Message[] = []): Take {
  const { text, reasoning, calls = [], reason, error, sources, ...rest } = toReply(line)
  const pieces = typeof text === 'string' ? [text] : (text ?? [])
  const cited = sources && [...pieces]
  return {
    ...rest,
    ...(cited && { sources: sources.map((source) => anchor({ start: 0, ...source }, cited.join(''))) }),
    text: cited ?? pieces,
    reasoning: typeof reasoning === 'string' ? [reasoning] : (reasoning ?? []),
    calls: withIds(calls, messages),
    reason: reason ?? (calls.length > 0 ? 'tool_use' : 'end'),
    ...(error !== undefined && { error: toFailure(typeof error === 'string' ? { message: error } : error) }),
    hasOutput: text !== undefined || reasoning !== undefined || calls.length > 0,
  }
}

export function toFailure(given: Partial<ErrorContent>): Failure {
  const kind = given.kind ?? (given.status === undefined ? undefined : kindOf(given.status))
  return { message: 'Scripted failure', ...(kind && { kind, retryable: RETRYABLE_KINDS.has(kind) }), ...given }
}

function kindOf(status: number): string {
  const exact = Object.keys(STATUS_OF_KIND).find((kind) => STATUS_OF_KIND[kind] === status)
  return exact ?? (status === 403 ? 'auth' : status >= 500 ? 'server' : 'invalid_request')
}

export function argumentsOf({ input, malformed }: ToolCall): string {
  return malformed ?? JSON.stringify(input)
}

/** Ids depend on the conversation alone, so a retry or a concurrent run gets the same ones. */
function withIds(calls: NonNullable<Reply['calls']>, messages: Message[]): ToolCall[] {
  if (calls.length === 0) return []
  const earlier = messages.flatMap((each) => (each.role === 'assistant' ? callsOf(each) : []))
  const taken = new Set([...earlier, ...calls].map(({ id }) => id))
  let count = earlier.length
  return calls.map(({ name, input = {}, id, malformed }) => {
    while (id === undefined) if (!taken.has(`call_${++count}`)) id = `call_${count}`
    return { id, name, input, ...(malformed !== undefined && { malformed }) }
  })
}

function findProblem(messages: Message[]): string | undefined {
  if (messages.length === 0) return 'The request has no messages'
  const open = new Set<string>()
  for (const each of messages) {
    if (each.role === 'tool') {
      for (const { id } of each.content) if (!open.delete(id)) return `The result for ${id} answers no open call`
    } else if (open.size > 0) break
    else if (each.content.length === 0 && !hasExtras(each)) return `The request has an empty ${each.role} message`
    else if (each.role === 'assistant') {
      for (const { id } of callsOf(each)) {
        if (open.has(id)) return `Two tool calls have the id ${id}`
        open.add(id)
      }
    }
  }
  return open.size > 0 ? `These tool calls have no result: ${[...open].join(', ')}` : undefined
}
