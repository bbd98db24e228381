import type { ModelFacts } from '../../../core/model-info.ts'
import {
  textOf,
  type AssistantMessage,
  type ContentBlock,
  type MediaBlock,
  type ToolResultBlock,
} from '../../../frames/messages.ts'
import { DEFAULT_MAX_TOKENS, systemBlocks } from '../../../frames/params.ts'
import { urlOf, wordsOf } from '../../attachments.ts'
import { cacheControl } from '../../cache-marks.ts'
import { argumentsOf } from '../../digits.ts'
import { failure } from '../../errors.ts'
import type { Fields, Provider, WireRequest } from '../../provider.ts'
import { chatReasoning } from '../../providers.ts'
import { opaqueOf } from '../../reply.ts'
import {
  breakpoint,
  resultText,
  toFunction,
  toJsonFormat,
  toSharedSettings,
  wantsLogprobs,
  type Marker,
} from '../shared.ts'
import { thoughtFields } from './thoughts.ts'

export function toChatBody(
  { earlier, messages, params }: WireRequest,
  { model, ...facts }: ModelFacts & { model: string },
  provider: Provider,
): Fields {
  const { toolChoice, maxTokens, stopSequences, reasoning, outputSchema, cacheTtl, cacheBreakpoints } = params
  const {
    cacheMarks = false,
    maxTokensField = 'max_completion_tokens',
    reasoning: toReasoning = chatReasoning,
  } = provider
  const mark: Marker | undefined = cacheMarks
    ? (block) => (block.cachePoint ? { cache_control: cacheControl(block, cacheTtl) } : undefined)
    : cacheBreakpoints
      ? breakpoint
      : undefined
  // A hosted tool is no entry of `tools` here, but fields of the body.
  const hosted = params.tools?.filter(({ native }) => native && toolChoice !== 'none') ?? []
  const functions = params.tools?.filter(({ native }) => !native) ?? []
  if (typeof toolChoice === 'object' && hosted.some(({ name }) => name === toolChoice.name)) {
    throw failure('invalid_request', `Chat Completions cannot force the use of ${toolChoice.name}`)
  }
  const system = systemBlocks(params.system)
  const wire: object[] = system.length > 0 ? [{ role: 'system', content: toContent(system, mark) }] : []
  wire.push(...(earlier?.items ?? []))
  for (const message of messages) {
    if (message.role === 'user') wire.push({ role: 'user', content: toContent(message.content, mark) })
    else if (message.role === 'tool') wire.push(...toResults(message.content, mark))
    else wire.push(...toAssistant(message, mark))
  }
  return {
    model,
    stream: true,
    stream_options: { include_usage: true },
    [maxTokensField]: maxTokens ?? DEFAULT_MAX_TOKENS,
    ...toSharedSettings(cacheMarks ? { ...params, cacheTtl: undefined, cacheBreakpoints: undefined } : params),
    top_k: params.topK,
    seed: params.seed,
    presence_penalty: params.presencePenalty,
    frequency_penalty: params.frequencyPenalty,
    logprobs: wantsLogprobs(params) || undefined,
    stop: stopSequences?.length ? stopSequences : undefined,
    ...Object.assign({}, ...hosted.map(({ native }) => native!.chat)),
    ...(functions.length > 0
      ? {
          tools: functions.map((tool) => ({ type: 'function', function: toFunction(tool) })),
          tool_choice: typeof toolChoice === 'object' ? { type: 'function', function: toolChoice } : toolChoice,
        }
      : { parallel_tool_calls: undefined }),
    response_format: outputSchema && { type: 'json_schema', json_schema: toJsonFormat(outputSchema, facts) },
    ...(reasoning !== undefined && toReasoning(reasoning, model, facts)),
    messages: wire,
  }
}

/** A string where that loses nothing, since every server takes one. */
function toContent(blocks: ContentBlock[], mark: Marker | undefined): string | Fields[] {
  // Where marks count, blocks stay apart, so that a prompt reads the same once its mark has moved on.
  const needsParts = blocks.some((block) => block.text === undefined || mark?.(block)) || (mark && blocks.length > 1)
  if (!needsParts) return blocks.map(wordsOf).join('\n\n')
  return blocks.map((block) => ({ ...toPart(block), ...mark?.(block) }))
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
      if (block.fileId) return { type: 'file', file: { file_id: block.fileId } }
      return { type: 'file', file: { filename: block.name ?? 'document.pdf', file_data: urlOf(block) } }
  }
}

function audioFormat({ mediaType = '' }: MediaBlock): string {
  return mediaType.replace(/^audio\/(x-)?/, '').replace('mpeg', 'mp3')
}

/** A tool message holds only text, so attachments follow in a user message. */
function toResults(results: ToolResultBlock[], mark: Marker | undefined): Fields[] {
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
      content: mark ? toContent([{ type: 'text', text, cachePoint }], mark) : text,
    }
  })
  return attachments.length > 0 ? [...wire, { role: 'user', content: toContent(attachments, mark) }] : wire
}

function toAssistant(message: AssistantMessage, mark: Marker | undefined): Fields[] {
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
      content: text ? toContent([{ type: 'text', text, cachePoint }], mark) : null,
      tool_calls: calls.length > 0 ? calls : undefined,
      ...thoughtFields(message),
    },
  ]
}
