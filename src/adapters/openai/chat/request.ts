import type { ModelFacts } from '../../../core/model-info.ts'
import type { ModelRequest } from '../../../core/request.ts'
import {
  textOf,
  type AssistantMessage,
  type ContentBlock,
  type MediaBlock,
  type ToolResultBlock,
} from '../../../frames/messages.ts'
import { DEFAULT_MAX_TOKENS, systemBlocks } from '../../../frames/params.ts'
import { urlOf, wordsOf } from '../../attachments.ts'
import { argumentsOf } from '../../digits.ts'
import type { Fields, Provider } from '../../provider.ts'
import { chatReasoning } from '../../providers.ts'
import { opaqueOf } from '../../reply.ts'
import { resultText, toFunction, toJsonFormat } from '../shared.ts'
import { thoughtFields } from './thoughts.ts'

export function toChatBody(
  { messages, params }: ModelRequest,
  { model, ...facts }: ModelFacts & { model: string },
  provider: Provider,
): Fields {
  const { tools, toolChoice, maxTokens, temperature, stopSequences, reasoning, outputSchema } = params
  const {
    cacheMarks = false,
    maxTokensField = 'max_completion_tokens',
    reasoning: toReasoning = chatReasoning,
  } = provider
  const system = systemBlocks(params.system)
  const wire: Fields[] = system.length > 0 ? [{ role: 'system', content: toContent(system, cacheMarks) }] : []
  for (const message of messages) {
    if (message.role === 'user') wire.push({ role: 'user', content: toContent(message.content, cacheMarks) })
    else if (message.role === 'tool') wire.push(...toResults(message.content, cacheMarks))
    else wire.push(...toAssistant(message, cacheMarks))
  }
  return {
    model,
    stream: true,
    stream_options: { include_usage: true },
    [maxTokensField]: maxTokens ?? DEFAULT_MAX_TOKENS,
    temperature,
    stop: stopSequences?.length ? stopSequences : undefined,
    tools: tools?.map((tool) => ({ type: 'function', function: toFunction(tool) })),
    tool_choice: typeof toolChoice === 'object' ? { type: 'function', function: toolChoice } : toolChoice,
    response_format: outputSchema && { type: 'json_schema', json_schema: toJsonFormat(outputSchema, facts) },
    ...(reasoning !== undefined && toReasoning(reasoning, model, facts)),
    messages: wire,
  }
}

/** A string where that loses nothing, since every server takes one. */
function toContent(blocks: ContentBlock[], cacheMarks: boolean): string | Fields[] {
  const isMarked = (block: ContentBlock): boolean => cacheMarks && block.cachePoint === true
  // Where marks count, blocks stay apart, so that a prompt reads the same once its mark has moved on.
  const needsParts =
    blocks.some((block) => block.text === undefined || isMarked(block)) || (cacheMarks && blocks.length > 1)
  if (!needsParts) return blocks.map(wordsOf).join('\n\n')
  return blocks.map((block) => ({
    ...toPart(block),
    cache_control: isMarked(block) ? { type: 'ephemeral' } : undefined,
  }))
}

function toPart(block: ContentBlock): Fields {
  if (block.type === 'text' || block.text !== undefined) return { type: 'text', text: wordsOf(block) }
  switch (block.type) {
    case 'image':
      return { type: 'image_url', image_url: { url: urlOf(block) } }
    case 'video':
      return { type: 'video_url', video_url: { url: urlOf(block) } }
    case 'audio':
      return { type: 'input_audio', input_audio: { data: block.data, format: audioFormat(block) } }
    case 'document':
      return { type: 'file', file: { filename: block.name ?? 'document.pdf', file_data: urlOf(block) } }
  }
}

function audioFormat({ mediaType = '' }: MediaBlock): string {
  return mediaType.replace(/^audio\/(x-)?/, '').replace('mpeg', 'mp3')
}

/** A tool message holds only text, so attachments follow in a user message. */
function toResults(results: ToolResultBlock[], cacheMarks: boolean): Fields[] {
  const attachments: ContentBlock[] = []
  const wire = results.map((result): Fields => {
    const { id, output } = result
    const blocks = typeof output === 'string' ? [] : output
    const media = blocks.filter((block) => block.text === undefined)
    if (media.length > 0) attachments.push({ type: 'text', text: `Attached to the result of call ${id}:` }, ...media)
    const text = resultText(result) || (media.length > 0 ? 'The result is attached below.' : '')
    const cachePoint =
      text !== '' && (result.cachePoint ?? blocks.some((block) => block.type === 'text' && block.cachePoint))
    return {
      role: 'tool',
      tool_call_id: id,
      content: cacheMarks ? toContent([{ type: 'text', text, cachePoint }], true) : text,
    }
  })
  return attachments.length > 0 ? [...wire, { role: 'user', content: toContent(attachments, cacheMarks) }] : wire
}

function toAssistant(message: AssistantMessage, cacheMarks: boolean): Fields[] {
  const calls: Fields[] = []
  message.content.forEach((block, at) => {
    if (block.type !== 'tool_call') return
    const next = message.content[at + 1]
    const call = { name: block.name, arguments: argumentsOf(block) }
    calls.push({ id: block.id, type: 'function', function: call, ...(next && opaqueOf(next).callFields) })
  })
  const text = textOf(message)
  if (calls.length === 0 && text.trim() === '') return []
  const cachePoint = message.content.some((block) => block.type === 'text' && block.cachePoint)
  return [
    {
      role: 'assistant',
      content: text ? toContent([{ type: 'text', text, cachePoint }], cacheMarks) : null,
      tool_calls: calls.length > 0 ? calls : undefined,
      ...thoughtFields(message),
    },
  ]
}
