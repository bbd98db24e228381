import type { ModelRequest } from '../core/request.ts'
import { event } from '../frames/factories.ts'
import type { Result } from '../frames/fold.ts'
import type { Frame, FrameContent, StopReason } from '../frames/types.ts'
import type { Usage } from '../frames/usage.ts'

/** The data of a `diagnostic` EVENT: all that is known of a model call whose reply could not be used. */
export interface Diagnostic {
  problem: string
  attempt: number
  label?: string
  provider?: string
  model?: string
  /** Why the model stopped. */
  reason: StopReason
  /** For reading only: the same tokens are counted by a RESET or by the terminal. */
  usage: Usage
  /** Without the bytes and addresses of attachments, or the opaque data of providers. */
  request: ModelRequest
  response: Pick<Result, 'text' | 'reasoning' | 'toolCalls'>
}

/** Any other setting, such as `providerOptions` or `metadata`, may hold a key. */
export const SHOWN_PARAMS = new Set([
  'system',
  'tools',
  'toolChoice',
  'maxTokens',
  'temperature',
  'stopSequences',
  'reasoning',
  'outputSchema',
])

export function diagnostic(
  facts: Pick<Diagnostic, 'problem' | 'attempt'>,
  { messages, params }: ModelRequest,
  { text, reasoning, toolCalls, reason, usage }: Result,
  { provider, model }: Partial<FrameContent['STEP']> = {},
): Frame<'EVENT'> {
  const request = {
    messages: messages.map((each) => ({ ...each, content: each.content.map(shownBlock) })),
    params: Object.fromEntries(Object.entries(params).filter(([key]) => SHOWN_PARAMS.has(key))),
  }
  const response = { text, reasoning, toolCalls }
  const data = { ...facts, label: params.label, provider, model, reason, usage, request, response }
  return event('diagnostic', JSON.parse(JSON.stringify(data)))
}

function shownBlock(block: object): object {
  const { data: _data, url: _url, opaque: _opaque, ...shown } = block as Record<string, unknown>
  return Array.isArray(shown.output) ? { ...shown, output: shown.output.map(shownBlock) } : shown
}
