/** What OpenAI's two APIs have in common. */
import type { ContentBlock } from '../../frames/messages.ts'
import type { ToolSpec } from '../../frames/params.ts'
import type { Usage } from '../../frames/usage.ts'
import type { Refusal } from '../requests/rule.ts'
import type { Failure } from '../script.ts'
import { demand, demandToolNames, type Wire } from './protocol.ts'

const ERRORS: Record<string, [type: string, code: string]> = {
  auth: ['invalid_request_error', 'invalid_api_key'],
  not_found: ['invalid_request_error', 'model_not_found'],
  context_overflow: ['invalid_request_error', 'context_length_exceeded'],
  rate_limit: ['requests', 'rate_limit_exceeded'],
  quota: ['insufficient_quota', 'insufficient_quota'],
  overloaded: ['overloaded_error', 'server_is_overloaded'],
}

export function errorBody({ kind = '', message, retryable, ...given }: Failure & Refusal): Wire {
  const [type, code] = ERRORS[kind] ?? (retryable ? ['server_error', 'server_error'] : ['invalid_request_error', null])
  return { error: { message, type, param: given.param ?? null, code: given.code ?? code } }
}

export function toContent(content: string | Wire[] | null | undefined): ContentBlock[] {
  if (typeof content === 'string') return content === '' ? [] : [{ type: 'text', text: content }]
  return (content ?? []).map((part): ContentBlock => {
    const text = part.text ?? part.refusal
    if (typeof text === 'string') return { type: 'text', text }
    if (part.image_url) return { type: 'image', url: part.image_url.url ?? part.image_url }
    if (part.input_audio) return { type: 'audio', data: part.input_audio.data }
    demand(['file', 'input_file'].includes(part.type), `Invalid content part of type ${part.type}`)
    const file = part.file ?? part
    return { type: 'document', url: file.file_data ?? file.file_url }
  })
}

export function toSystem(blocks: ContentBlock[]): string | undefined {
  return blocks.map(({ text }) => text).join('\n\n') || undefined
}

export function toTools(functions: Wire[] | undefined): ToolSpec[] | undefined {
  const tools = functions?.map(({ name, description, parameters }) => ({ name, description, inputSchema: parameters }))
  demandToolNames(tools)
  return tools
}

/** The two APIs differ only in what they call input and output. */
export function toUsage(usage: Usage, input: string, output: string): Wire {
  return {
    [`${input}_tokens`]: usage.inputTokens,
    [`${input}_tokens_details`]: { cached_tokens: usage.cacheReadTokens, cache_write_tokens: usage.cacheWriteTokens },
    [`${output}_tokens`]: usage.outputTokens,
    [`${output}_tokens_details`]: { reasoning_tokens: usage.reasoningTokens },
    total_tokens: usage.inputTokens + usage.outputTokens,
  }
}
