/** Content blocks and citations as the parts of a UI message. */
import type { Citation } from '../../frames/extras.ts'
import type { ContentBlock, MediaBlock } from '../../frames/messages.ts'
import { toBase64, toUtf8 } from '../../platform/bytes.ts'
import type { UIFilePart, UIPart, UISourcePart } from './types.ts'

/** A block that is only a provider's file id has nothing that a page could show. */
export function toFilePart({ type, mediaType: given, data, url, text, name }: MediaBlock): UIFilePart[] {
  const mediaType = given ?? (text !== undefined ? 'text/plain' : type === 'document' ? 'application/pdf' : `${type}/*`)
  const base64 = text === undefined ? data : toBase64(toUtf8(text))
  const address = base64 === undefined ? url : `data:${mediaType};base64,${base64}`
  return address === undefined ? [] : [{ type: 'file', mediaType, url: address, ...(name && { filename: name }) }]
}

export function toUserParts(content: readonly ContentBlock[]): UIPart[] {
  return content.flatMap((block): UIPart[] =>
    block.type === 'text' ? [{ type: 'text', text: block.text }] : toFilePart(block),
  )
}

/** A URL is the model's text, and a page will put it in a link, so only http(s) passes as one. */
export function toSourcePart({ url, title, fileId }: Citation): UISourcePart {
  if (url && /^https?:\/\//i.test(url)) return { type: 'source-url', sourceId: url, url, ...(title && { title }) }
  const name = title ?? url ?? fileId ?? 'Document'
  return { type: 'source-document', sourceId: fileId ?? url ?? name, mediaType: 'text/plain', title: name }
}
