/** Span attributes by OpenTelemetry's GenAI conventions. */
import type { Attributes } from '@opentelemetry/api'
import type { Message } from '../../frames/messages.ts'
import { systemBlocks } from '../../frames/params.ts'
import type { Usage } from '../../frames/usage.ts'
import type { ObservedEvent } from '../events.ts'

/** The providers that the conventions know by another name. */
const PROVIDER_NAMES = new Map([
  ['google', 'gcp.gemini'],
  ['mistral', 'mistral_ai'],
  ['xai', 'x_ai'],
])

export function providerName(provider: string): string {
  return PROVIDER_NAMES.get(provider) ?? provider
}

export function usageAttributes(usage: Usage): Attributes {
  return {
    'gen_ai.usage.input_tokens': usage.inputTokens,
    'gen_ai.usage.output_tokens': usage.outputTokens,
    'gen_ai.usage.cache_read.input_tokens': usage.cacheReadTokens,
    'gen_ai.usage.cache_creation.input_tokens': usage.cacheWriteTokens,
    'gen_ai.usage.reasoning.output_tokens': usage.reasoningTokens,
  }
}

export function requestAttributes(event: ObservedEvent<'llm.request'>): Attributes {
  const { model, provider, session, label, messages, system, tools } = event
  return {
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': providerName(provider),
    'gen_ai.request.model': model,
    'gen_ai.conversation.id': session,
    'it_harness.label': label,
    'gen_ai.input.messages': asJson(messages?.map(({ role, content }) => ({ role, parts: content.map(toPart) }))),
    'gen_ai.system_instructions': system ? asJson(systemBlocks(system).map(toPart)) : undefined,
    'gen_ai.tool.definitions': asJson(
      tools?.map(({ inputSchema, ...rest }) => ({ type: 'function', ...rest, parameters: inputSchema })),
    ),
  }
}

export function responseAttributes(event: ObservedEvent<'llm.response'>): Attributes {
  const { model, provider, reason, responseId, firstTokenMs, text, reasoning, toolCalls } = event
  const parts = toolCalls && [
    ...(reasoning ? [toPart({ type: 'reasoning', text: reasoning })] : []),
    ...(text ? [toPart({ type: 'text', text })] : []),
    ...toolCalls.map((call) => toPart({ type: 'tool_call', ...call })),
  ]
  return {
    'gen_ai.provider.name': providerName(provider),
    'gen_ai.response.model': model,
    'gen_ai.response.id': responseId,
    'gen_ai.response.finish_reasons': [reason],
    'gen_ai.response.time_to_first_chunk': firstTokenMs === undefined ? undefined : firstTokenMs / 1000,
    'gen_ai.output.messages': asJson(parts && [{ role: 'assistant', parts, finish_reason: reason }]),
  }
}

/** The bytes and addresses of attachments are left out, and so is a provider's opaque data. */
function toPart(block: Message['content'][number]): object {
  switch (block.type) {
    case 'text':
    case 'reasoning':
      return { type: block.type, content: block.text }
    case 'tool_call':
      return { type: 'tool_call', id: block.id, name: block.name, arguments: block.input }
    case 'tool_result': {
      const { id, output } = block
      return { type: 'tool_call_response', id, response: typeof output === 'string' ? output : output.map(toPart) }
    }
    default:
      return { type: block.type, mime_type: block.mediaType }
  }
}

/** Nothing for what is absent or is not JSON. */
export function asJson(value: unknown): string | undefined {
  try {
    return typeof value === 'string' ? value : JSON.stringify(value)
  } catch {
    return undefined
  }
}
