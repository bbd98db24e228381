/** What a strict mock holds a request to, beyond being able to read it. */
import { providers } from '../../adapters/providers.ts'
import type { ModelFacts } from '../../core/model-info.ts'
import type { ModelRequest } from '../../core/request.ts'
import { callsOf, type Message } from '../../frames/messages.ts'
import type { Usage } from '../../frames/usage.ts'
import { assertProvider, findRefusals, targetOf } from '../requests/check-request.ts'
import type { Refusal, Wire } from '../requests/rule.ts'
import type { Take } from '../script.ts'
import { checkBinding } from './bound-thinking.ts'
import type { Protocol, Stamps } from './protocol.ts'

export interface StrictOptions {
  /** Whose rules apply. By default it is the provider at the request's URL, and otherwise as for `checkRequest`. */
  provider?: string
  /**
   * What the model takes, over what the table of models says. `contextWindowSize` sets the window, and `boundThinking`
   * binds thinking on Messages.
   */
  facts?: ModelFacts
  /** Refuses, as llama-server does for Mistral's chat templates, unless the user and plain answers take turns. Off by default. */
  template?: boolean
}

const BYTES_PER_TOKEN = 4
const TOKENS_PER_ATTACHMENT = 1000

const NOT_ALTERNATING: Refusal = {
  status: 500,
  message:
    'Jinja Exception: After the optional system message, conversation roles must alternate user and assistant roles except for tool calls and results.',
}

export function assertStrictOptions(options: StrictOptions): void {
  const unknown = Object.keys(options).find((name) => !['provider', 'facts', 'template'].includes(name))
  if (unknown) throw new TypeError(`strict has no option "${unknown}". It has provider, facts and template`)
  assertProvider(options.provider)
}

/** The provider whose own address this is, if any. */
export function providerAt(host: string, path: string): string | undefined {
  if (/generateContent$/i.test(path)) return path.includes('/publishers/') ? 'vertex' : 'gemini'
  return [...providers.values()].find(({ baseURL }) => baseURL?.split('/')[2] === host)?.name
}

export interface Verdict {
  refusals: Refusal[]
  stamps: Stamps
  /** The ids that the provider takes back, where it is particular. */
  callIds?: RegExp
  /** The size of the prompt, where the window was stated. */
  inputTokens?: number
}

/** `read` decodes the body. It is called only for one that breaks no rule. */
export function judge(
  protocol: Protocol,
  { body, headers }: { body: Wire; headers: Record<string, string> },
  read: () => ModelRequest,
  options: StrictOptions & { model: string },
): Verdict {
  const target = targetOf(protocol.rules, body, options)
  const refusals = findRefusals(protocol.rules, body, target)
  if (refusals.length > 0) return { refusals, stamps: {} }

  const request = read()
  const binding = protocol.rules === 'anthropic' && target.facts.boundThinking ? checkBinding(body, headers) : undefined
  refusals.push(...(binding?.problems ?? []).map((message) => ({ message })))
  if (options.template && !alternates(request.messages)) refusals.push(NOT_ALTERNATING)
  const tokens = countTokens(request)
  const overflow = protocol.overflow(tokens, request.params.maxTokens ?? 0, target.facts.contextWindowSize ?? Infinity)
  if (overflow) refusals.push(overflow)
  return {
    refusals,
    callIds: target.provider.callIds,
    stamps: { sign: binding?.sign, idSuffix: `_${request.messages.length}_${tokens}` },
    ...(options.facts?.contextWindowSize !== undefined && { inputTokens: tokens }),
  }
}

/** A take as this provider would give it: `call_1` becomes `call00001` where ids are nine letters and digits. */
export function fitTake(take: Take, { callIds, inputTokens = 0 }: Verdict): Take & { usage: Usage } {
  const fitId = (id: string): string =>
    id.replace(/^call_(\d+)$/, (_, count: string) => `call${count.padStart(5, '0')}`)
  const calls = take.calls.map((call) => (callIds?.test(call.id) === false ? { ...call, id: fitId(call.id) } : call))
  return { ...take, calls, usage: take.usage ?? { inputTokens, outputTokens: 0 } }
}

function alternates(messages: Message[]): boolean {
  return messages
    .filter((each) => each.role === 'user' || (each.role === 'assistant' && callsOf(each).length === 0))
    .every(({ role }, at) => role === (at % 2 === 0 ? 'user' : 'assistant'))
}

function countTokens({ messages, params: { system = '', tools } }: ModelRequest): number {
  const ofText = (text: string): number => Buffer.byteLength(text) / BYTES_PER_TOKEN
  const ofBlock = (block: Message['content'][number]): number => {
    if (block.type === 'tool_call') return ofText(block.name + JSON.stringify(block.input))
    if (block.type === 'tool_result') return ofContent(block.output)
    return block.text === undefined ? TOKENS_PER_ATTACHMENT : ofText(block.text)
  }
  const ofContent = (content: string | readonly Message['content'][number][]): number =>
    typeof content === 'string' ? ofText(content) : content.reduce((sum, block) => sum + ofBlock(block), 0)
  const contents = [system, tools ? JSON.stringify(tools) : '', ...messages.map(({ content }) => content)]
  return Math.ceil(contents.reduce((sum: number, content) => sum + ofContent(content), 0))
}
