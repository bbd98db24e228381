import type { AssistantMessage, ContentBlock, MediaBlock, Message, ToolResultBlock } from '../../frames/messages.ts'
import type { GeminiPart } from '../../wire/gemini.ts'
import { wordsOf } from '../attachments.ts'
import { inputOf } from '../digits.ts'
import { NO_SIGNATURE } from '../providers.ts'
import { opaqueOf } from '../reply.ts'

interface Content {
  role: 'user' | 'model'
  parts: GeminiPart[]
}

interface Flags {
  /** Calls and results have ids. Without them they pair by their order. */
  hasIds: boolean
  /** A reply's first call needs a signature. */
  signs: boolean
}

/** A file that is given by its address must name a type too. */
const USUAL_TYPES = { image: 'image/jpeg', document: 'application/pdf', audio: 'audio/mpeg', video: 'video/mp4' }
const EXTENSION = /^[^?#]*\.(png|webp|heic|heif|wav|flac|ogg|aac|webm|mov)(?:$|[?#])/

export function toContents(messages: Message[], flags: Flags, earlier?: object[]): object[] {
  const contents: Content[] = []
  for (const content of messages.flatMap((message) => toContent(message, flags))) {
    const last = contents.at(-1)
    // A call must follow a user's turn, so the replies in a row are one.
    if (last?.role === 'model' && content.role === 'model') {
      contents[contents.length - 1] = { ...last, parts: [...last.parts, ...content.parts] }
    } else if (content.parts.length > 0) contents.push(content)
  }
  if (earlier) return [...earlier, ...contents]
  const startsWithCall = contents[0]?.parts.some(({ functionCall }) => functionCall)
  return startsWithCall ? [{ role: 'user', parts: [{ text: 'Go on.' }] }, ...contents] : contents
}

function toContent(message: Message, flags: Flags): Content[] {
  if (message.role === 'user') return [{ role: 'user', parts: message.content.map(toPart) }]
  if (message.role === 'assistant') return [{ role: 'model', parts: toModelParts(message, flags) }]
  // The turn of the results must have as many parts as there were calls, so attachments follow it.
  return [
    { role: 'user', parts: message.content.map((result) => toResponse(result, flags)) },
    { role: 'user', parts: message.content.flatMap(toAttachments) },
  ]
}

function toPart(block: ContentBlock): GeminiPart {
  if (block.type === 'text' || block.text !== undefined) return { text: wordsOf(block) }
  if (block.data !== undefined) return { inlineData: { mimeType: block.mediaType, data: block.data } }
  return { fileData: { mimeType: block.mediaType ?? guessType(block), fileUri: block.fileId ?? block.url } }
}

function guessType({ type, fileId, url = fileId }: MediaBlock): string {
  const extension = EXTENSION.exec(url!.toLowerCase())?.[1]
  return extension && type !== 'document' ? `${type}/${extension}` : USUAL_TYPES[type]
}

function toResponse({ id, name, output, isError }: ToolResultBlock, { hasIds }: Flags): GeminiPart {
  const words = typeof output === 'string' ? output : output.flatMap((block) => wordsOf(block) ?? []).join('\n')
  return {
    functionResponse: { id: hasIds ? id : undefined, name, response: { [isError ? 'error' : 'output']: words } },
  }
}

function toAttachments({ name, output }: ToolResultBlock): GeminiPart[] {
  const media = typeof output === 'string' ? [] : output.filter((block) => block.text === undefined)
  return media.length > 0 ? [{ text: `Attached to the result of ${name}:` }, ...media.map(toPart)] : []
}

function toModelParts({ content, files }: AssistantMessage, { hasIds, signs }: Flags): GeminiPart[] {
  const parts: GeminiPart[] = []
  for (const [at, block] of content.entries()) {
    if (block.type === 'text') parts.push({ text: block.text })
    else if (block.type === 'tool_call') {
      parts.push({ functionCall: { id: hasIds ? block.id : undefined, name: block.name, args: inputOf(block) } })
    } else {
      const { geminiPart: part, geminiFields: fields, file } = opaqueOf(block)
      const made = file === undefined ? undefined : files?.[file]
      const follows = at > 0 && content[at - 1]!.type !== 'reasoning'
      if (fields && follows) Object.assign(parts.at(-1)!, fields)
      else if (fields) parts.push({ text: '', ...fields })
      else if (made) parts.push({ ...toPart(made), ...part })
      else if (part && file === undefined) parts.push(part.thought ? { ...part, text: block.text } : part)
    }
  }
  const firstCall = parts.find(({ functionCall }) => functionCall)
  if (firstCall && signs) firstCall.thoughtSignature ??= NO_SIGNATURE
  return parts.some(({ thought, text }) => !thought && text !== '') ? parts : []
}
