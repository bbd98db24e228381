import type { ModelRequest } from '../../core/request.ts'
import { appendMessage, callsOf } from '../../frames/messages.ts'
import type { ContentBlock, Message, ToolCallBlock, ToolResultBlock } from '../../frames/messages.ts'
import type { Params } from '../../frames/params.ts'
import type { Encoding } from '../../wire/reply.ts'
import type { RequestProtocol } from '../requests/check-request.ts'
import type { Refusal, Wire } from '../requests/rule.ts'

export type { Wire }

/** What a strict mock puts in a reply, so that it can check the reply when it comes back. */
export interface Stamps {
  sign?: (thinking: string) => string
  /** Tells the reply's items from those of other replies in its conversation. */
  idSuffix?: string
}

export type MockProtocol = 'messages' | 'chat' | 'responses' | 'gemini'

/** One provider's API, from the server's side. */
export interface Protocol {
  name: MockProtocol
  /** How its URLs end. The group `model` names the model where the body does not, and `whole` asks for no stream. */
  path: RegExp
  /** Its name for `checkRequest`. */
  rules: RequestProtocol
  /** Throws, in words for the client, where the provider would answer 400. */
  decode(body: Wire): ModelRequest
  /** The refusal of a prompt and an output cap that do not fit the window. All are in tokens. */
  overflow(prompt: number, cap: number, window: number): Refusal | undefined
  encoding: Encoding
}

export function demand(condition: unknown, problem: string): asserts condition {
  if (!condition) throw new TypeError(problem)
}

export function demandToolNames(tools: { name: string }[] = []): void {
  for (const { name } of tools) {
    demand(typeof name === 'string' && /^[\w-]{1,64}$/.test(name), `tools: ${name} is not a valid tool name`)
  }
  demand(new Set(tools.map(({ name }) => name)).size === tools.length, 'tools: names must be unique')
}

export function toCall(id: string, name: string, json: string): ToolCallBlock {
  demand(id && name && typeof json === 'string', 'A tool call needs an id, a name, and arguments as a string')
  try {
    return { type: 'tool_call', id, name, input: JSON.parse(json) }
  } catch {
    return { type: 'tool_call', id, name, input: {}, malformed: json }
  }
}

/** The wire leaves out the tool's name, so it is taken from the call. */
export function addResult(messages: Message[], id: string, content: ContentBlock[], isError?: boolean): void {
  const caller = messages.findLast((each) => each.role === 'assistant')
  const name = (caller && callsOf(caller).find((call) => call.id === id)?.name) ?? ''
  const texts = content.flatMap((block) => (block.type === 'text' ? [block.text] : []))
  const output = texts.length === content.length ? texts.join('\n') : content
  const result: ToolResultBlock = { type: 'tool_result', id, name, output, ...(isError && { isError }) }
  appendMessage(messages, { role: 'tool', content: [result] })
}

export function definedParams(params: Params): Params {
  return Object.fromEntries(Object.entries(params).filter(([, value]) => value !== undefined && value !== null))
}
