import type { ModelRequest } from '../../core/request.ts'
import type { AssistantMessage, ContentBlock, MediaBlock, ToolResultBlock } from '../../frames/messages.ts'
import { DEFAULT_MAX_TOKENS, systemBlocks, type JsonSchema, type ToolSpec } from '../../frames/params.ts'
import { wordsOf } from '../attachments.ts'
import { toExactValue } from '../../frames/verbatim.ts'
import { failure } from '../errors.ts'
import type { Fields } from '../provider.ts'
import { effortOf } from '../reasoning.ts'
import { opaqueOf } from '../reply.ts'
import { strictForOpenAI } from '../schemas/strict.ts'
import { hasType, mapChildren, nodesOf, propertiesOf, requiredOf } from '../../json/schema-walk.ts'

/** How a version of the specification writes a file (in a message, and in a tool's result) and a tool. */
interface Version {
  data(block: MediaBlock, provider: string): unknown
  result(block: MediaBlock, provider: string): Fields
  providerTool: string
  toStrict?(schema: JsonSchema): object | undefined
}

function bare({ data, url, fileId }: MediaBlock): unknown {
  if (fileId) throw failure('invalid_request', 'Only a model of specification v4 takes a file by its id')
  return data ?? new URL(url!)
}

function tagged({ data, url, fileId }: MediaBlock, provider: string): unknown {
  if (fileId) return { type: 'reference', reference: { [provider]: fileId } }
  return url ? { type: 'url', url: new URL(url) } : { type: 'data', data }
}

/** Any provider may be behind the model, so a strict schema keeps the tightest rules, which are OpenAI's. */
function toStrict(schema: JsonSchema): object | undefined {
  const isFull = (node: JsonSchema): boolean =>
    Object.keys(propertiesOf(node)).every((name) => requiredOf(node).includes(name))
  const close = (node: JsonSchema): JsonSchema =>
    mapChildren(hasType(node, 'object') ? { ...node, additionalProperties: false } : node, close)
  return nodesOf(schema).every(({ node }) => isFull(node)) ? strictForOpenAI(schema, close) : undefined
}

export const VERSIONS: Record<string, Version> = {
  v2: {
    data: bare,
    providerTool: 'provider-defined',
    result: (block) =>
      block.url ? { type: 'text', text: block.url } : { type: 'media', data: bare(block), mediaType: block.mediaType },
  },
  v3: {
    data: bare,
    providerTool: 'provider',
    toStrict,
    result({ type, data, url, mediaType, fileId }) {
      const kind = type === 'image' ? type : 'file'
      if (fileId) return { type: type === 'image' ? 'image-file-id' : 'file-id', fileId }
      return { type: `${kind}-${url ? 'url' : 'data'}`, data, url, mediaType }
    },
  },
  v4: {
    data: tagged,
    providerTool: 'provider',
    toStrict,
    result: (block, provider) => toFile(block, tagged(block, provider)),
  },
}

export function toCallOptions({ messages, params }: ModelRequest, version: Version, provider: string): Fields {
  const file = (block: MediaBlock): Fields => toFile(block, version.data(block, provider))
  const attached = (block: MediaBlock): Fields => version.result(block, provider)
  const { tools, toolChoice, temperature, topP, topK, seed, presencePenalty, frequencyPenalty } = params
  const { stopSequences, reasoning, outputSchema } = params
  const system = systemBlocks(params.system).map(({ text }) => ({ role: 'system', content: text }))
  const turns = messages.map((message) => {
    const { role } = message
    if (role === 'assistant') return { role, content: toAssistantParts(message, file) }
    if (role === 'tool') return { role, content: message.content.map((result) => toResult(result, attached)) }
    return { role, content: message.content.map((block) => toPart(block, file)) }
  })
  return {
    prompt: [...system, ...turns.filter(({ content }) => content.length > 0)],
    maxOutputTokens: params.maxTokens ?? DEFAULT_MAX_TOKENS,
    temperature,
    topP,
    topK,
    seed,
    presencePenalty,
    frequencyPenalty,
    stopSequences,
    tools: tools?.map((tool) => toTool(tool, version)),
    toolChoice:
      typeof toolChoice === 'object' ? { type: 'tool', toolName: toolChoice.name } : toolChoice && { type: toolChoice },
    responseFormat: outputSchema && { type: 'json', ...outputSchema },
    reasoning: reasoning === false ? 'none' : reasoning && effortOf(reasoning),
    providerOptions: params.providerOptions,
  }
}

function toTool({ name, description, inputSchema, strict, native }: ToolSpec, version: Version): Fields {
  if (native) return { type: version.providerTool, name, args: {}, ...native.aiSdk }
  return { type: 'function', name, description, inputSchema, ...(strict && { strict }) }
}

function toPart(block: ContentBlock, file: (block: MediaBlock) => Fields): Fields {
  return block.type === 'text' || block.text !== undefined ? { type: 'text', text: wordsOf(block) } : file(block)
}

function toFile(block: MediaBlock, data: unknown): Fields {
  const mediaType = block.mediaType ?? (block.type === 'document' ? 'application/pdf' : `${block.type}/*`)
  return { type: 'file', data, mediaType, filename: block.name }
}

function toResult({ id, name, output, isError }: ToolResultBlock, file: (block: MediaBlock) => Fields): Fields {
  const flag: ContentBlock[] = isError ? [{ type: 'text', text: 'Error:' }] : []
  const result =
    typeof output === 'string'
      ? { type: isError ? 'error-text' : 'text', value: output }
      : { type: 'content', value: [...flag, ...output].map((block) => toPart(block, file)) }
  return { type: 'tool-result', toolCallId: id, toolName: name, output: result }
}

function toAssistantParts(
  { content: blocks, files }: AssistantMessage,
  toFilePart: (block: MediaBlock) => Fields,
): Fields[] {
  return blocks.flatMap((block, at): Fields[] => {
    const fields = blocks[at + 1] && opaqueOf(blocks[at + 1]!).partFields
    if (block.type === 'text') return [{ type: 'text', text: block.text, ...fields }]
    if (block.type === 'tool_call') {
      const input = block.malformed === undefined ? block.input : toExactValue(block.malformed)
      return [{ type: 'tool-call', toolCallId: block.id, toolName: block.name, input, ...fields }]
    }
    const { part, file } = opaqueOf(block)
    if (!part) return []
    if (file !== undefined) return files?.[file] ? [{ ...toFilePart(files[file]), ...part }] : []
    return [part.type === 'reasoning' ? { ...part, text: block.text } : part]
  })
}
