/** A server's result as a tool's output. Nothing in it is dropped without a word. */
import { isUtf8 } from 'node:buffer'
import { isDeepStrictEqual } from 'node:util'
import { findNodeAtLocation, parseTree, type JSONPath, type Node } from 'jsonc-parser'
import type { ContentBlock } from '../../frames/messages.ts'
import { isObject } from '../../json/parse.ts'

type Fields = Record<string, unknown>
/** The JSON text of a part of the result. */
type Quote = (...path: JSONPath) => string

/** A longer run of base64 is taken for binary data, which a model cannot read as text. */
const BINARY = /"[A-Za-z0-9+/]{1024}[A-Za-z0-9+/]*={0,2}"/g

const textBlock = (text: string): ContentBlock => ({ type: 'text', text })
const isText = (value: unknown): value is string => typeof value === 'string'

/** From the response to `tools/call`. Text alone is a string, and anything with attachments is blocks. */
export function readCallResult(response: string): { output: string | ContentBlock[]; isError: boolean } {
  const { result, quote } = readResponse(response)
  const { content, structuredContent, isError, resultType: _, _meta, ...others } = result
  const items: unknown[] = Array.isArray(content) ? content : []
  const blocks = items.map((item, at) => toBlock(item) ?? unknownBlock(quote('content', at)))
  if (content !== undefined && content !== null && !Array.isArray(content)) {
    blocks.push(isText(content) ? textBlock(content) : unknownBlock(quote('content')))
  }
  if (structuredContent !== undefined && !(structuredContent === null && blocks.length > 0)) {
    if (!repeats(structuredContent, items)) blocks.push(textBlock(quote('structuredContent')))
  } else if (blocks.length === 0 && Object.keys(others).length > 0) blocks.push(unknownBlock(quote()))
  return { output: toOutput(blocks), isError: isError === true }
}

/** From the response to `resources/read`. */
export function readContents(response: string): string | ContentBlock[] {
  const { result, quote } = readResponse(response)
  if (!Array.isArray(result.contents)) throw new Error('The answer to resources/read has no contents.')
  return toOutput(result.contents.map((item, at) => resourceBlock(item) ?? unknownBlock(quote('contents', at))))
}

/** A part is quoted from the response's text, so that each number stands as the server wrote it. */
function readResponse(response: string): { result: Fields; quote: Quote } {
  let tree: Node | undefined
  function print({ type, offset, length, value, children = [] }: Node): string {
    if (type === 'number') return response.slice(offset, offset + length)
    if (type === 'property') return children.map(print).join(':')
    if (type === 'array') return `[${children.map(print).join()}]`
    return type === 'object' ? `{${children.map(print).join()}}` : JSON.stringify(value)
  }
  return {
    result: (JSON.parse(response) as { result: Fields }).result,
    quote: (...path) => print(findNodeAtLocation((tree ??= parseTree(response)!), ['result', ...path])!),
  }
}

function toOutput(blocks: ContentBlock[]): string | ContentBlock[] {
  return blocks.every(({ type }) => type === 'text') ? blocks.map(({ text }) => text).join('\n') : blocks
}

/** A server is meant to repeat its structured content as text, but may give only a summary there. */
function repeats(structured: unknown, items: unknown[]): boolean {
  const texts = items
    .filter(isObject)
    .map(({ text }) => text)
    .filter(isText)
  const values = texts.map(parsedOrSame)
  // Frameworks wrap a plain value in an object with one field.
  const { result, content, ...others } = Object(structured) as Fields
  const wrapped = Object.keys(others).length === 0 && (result === undefined) !== (content === undefined)
  const forms = wrapped ? [structured, result ?? content] : [structured]
  const shown = items.length > 0 ? [...texts, ...values, items, ...(texts.length > 0 ? [texts, values] : [])] : []
  return forms.some((form) => shown.some((each) => isDeepStrictEqual(form, each)))
}

function parsedOrSame(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return text
  }
}

function unknownBlock(json: string): ContentBlock {
  const readable = json.replace(BINARY, ({ length }) => `"[${length - 2} characters of binary data, left out]"`)
  return textBlock(`[Content of a kind that cannot be shown, as JSON]\n${readable}`)
}

function toBlock(item: unknown): ContentBlock | undefined {
  if (!isObject(item)) return undefined
  const { type, text, data, mimeType, uri, name, description } = item
  if (type === 'text' && isText(text)) return textBlock(text)
  if ((type === 'image' || type === 'audio') && isText(data) && isText(mimeType)) {
    return isBase64(data) ? { type, mediaType: mimeType, data } : undefined
  }
  if (type === 'resource_link' && isText(uri) && isText(name)) {
    return textBlock(`[Resource ${name}: ${uri}] ${isText(description) ? description : ''}`.trim())
  }
  return type === 'resource' ? resourceBlock(item.resource) : undefined
}

/** A provider refuses every request whose history holds an attachment that is not base64. */
const isBase64 = (data: string): boolean => data !== '' && !/[^A-Za-z0-9+/=\s]/.test(data)

function resourceBlock(resource: unknown): ContentBlock | undefined {
  const { uri, text, blob: data, mimeType } = Object(resource) as Fields
  if (!isText(uri)) return undefined
  if (isText(text)) return textBlock(`[Resource ${uri}]\n${text}`)
  if (!isText(data) || !isBase64(data)) return undefined
  const mediaType = isText(mimeType) ? mimeType : 'application/octet-stream'
  if (mediaType === 'application/pdf') return { type: 'document', mediaType, data }
  if (/^image\/(?!svg)/.test(mediaType)) return { type: 'image', mediaType, data }
  if (mediaType.startsWith('audio/')) return { type: 'audio', mediaType, data }
  const bytes = Buffer.from(data, 'base64')
  const isReadable = isUtf8(bytes) && !bytes.includes(0)
  const words = isReadable ? bytes.toString() : `Binary data, left out: ${bytes.length} bytes of ${mediaType}`
  return textBlock(`[Resource ${uri}]\n${words}`)
}
