import type { ModelRequest } from '../../core/request.ts'
import type { AssistantBlock, ContentBlock, MediaBlock, ToolResultBlock } from '../../frames/messages.ts'
import { DEFAULT_MAX_TOKENS, systemBlocks } from '../../frames/params.ts'
import { wordsOf } from '../attachments.ts'
import type { Fields } from '../provider.ts'
import { effortOf } from '../reasoning.ts'
import { opaqueOf } from '../reply.ts'

/** How a version of the specification writes a file: in a message, and in a tool's result. */
interface Version {
  data(block: MediaBlock): unknown
  result(block: MediaBlock): Fields
}

const bare = ({ data, url }: MediaBlock): unknown => data ?? new URL(url!)
const tagged = ({ data, url }: MediaBlock): unknown =>
  url ? { type: 'url', url: new URL(url) } : { type: 'data', data }

export const VERSIONS: Record<string, Version> = {
  v2: {
    data: bare,
    result: ({ data, url, mediaType }) => (url ? { type: 'text', text: url } : { type: 'media', data, mediaType }),
  },
  v3: {
    data: bare,
    result: ({ type, data, url, mediaType }) => ({
      type: `${type === 'image' ? type : 'file'}-${url ? 'url' : 'data'}`,
      data,
      url,
      mediaType,
    }),
  },
  v4: { data: tagged, result: (block) => toFile(block, tagged) },
}

export function toCallOptions({ messages, params }: ModelRequest, version: Version): Fields {
  const { tools, toolChoice, temperature, stopSequences, reasoning, outputSchema } = params
  const system = systemBlocks(params.system).map(({ text }) => ({ role: 'system', content: text }))
  const turns = messages.map(({ role, content }) => {
    if (role === 'assistant') return { role, content: toAssistantParts(content) }
    if (role === 'tool') return { role, content: content.map((result) => toResult(result, version)) }
    return { role, content: content.map((block) => toPart(block, (file) => toFile(file, version.data))) }
  })
  return {
    prompt: [...system, ...turns.filter(({ content }) => content.length > 0)],
    maxOutputTokens: params.maxTokens ?? DEFAULT_MAX_TOKENS,
    temperature,
    stopSequences,
    tools: tools?.map(({ name, description, inputSchema }) => ({ type: 'function', name, description, inputSchema })),
    toolChoice:
      typeof toolChoice === 'object' ? { type: 'tool', toolName: toolChoice.name } : toolChoice && { type: toolChoice },
    responseFormat: outputSchema && { type: 'json', ...outputSchema },
    reasoning: reasoning === false ? 'none' : reasoning && effortOf(reasoning),
    providerOptions: params.providerOptions,
  }
}

function toPart(block: ContentBlock, file: (block: MediaBlock) => Fields): Fields {
  return block.type === 'text' || block.text !== undefined ? { type: 'text', text: wordsOf(block) } : file(block)
}

function toFile(block: MediaBlock, data: Version['data']): Fields {
  const mediaType = block.mediaType ?? (block.type === 'document' ? 'application/pdf' : `${block.type}/*`)
  return { type: 'file', data: data(block), mediaType, filename: block.name }
}

function toResult({ id, name, output, isError }: ToolResultBlock, version: Version): Fields {
  const flag: ContentBlock[] = isError ? [{ type: 'text', text: 'Error:' }] : []
  const result =
    typeof output === 'string'
      ? { type: isError ? 'error-text' : 'text', value: output }
      : { type: 'content', value: [...flag, ...output].map((block) => toPart(block, version.result)) }
  return { type: 'tool-result', toolCallId: id, toolName: name, output: result }
}

function toAssistantParts(blocks: AssistantBlock[]): Fields[] {
  return blocks.flatMap((block, at): Fields[] => {
    const fields = blocks[at + 1] && opaqueOf(blocks[at + 1]!).partFields
    if (block.type === 'text') return [{ type: 'text', text: block.text, ...fields }]
    if (block.type === 'tool_call') {
      return [{ type: 'tool-call', toolCallId: block.id, toolName: block.name, input: block.input, ...fields }]
    }
    const { part } = opaqueOf(block)
    if (!part) return []
    return [part.type === 'reasoning' ? { ...part, text: block.text } : part]
  })
}
