/** Text and attachments, to and from the protocol's blocks. */
import type * as acp from '@agentclientprotocol/sdk'
import type { ContentBlock, MediaBlock } from 'it-harness'

export const EVERY_KIND: acp.PromptCapabilities = { image: true, audio: true, embeddedContext: true }

/** Nothing for an attachment that the other side does not take. */
export function toAcpBlock(block: ContentBlock, takes: acp.PromptCapabilities): acp.ContentBlock | undefined {
  if (block.type === 'text') return { type: 'text', text: block.text }
  const { type, name = type, text, url } = block
  const [head = '', inlineType] = /^data:([^;,]*);base64,/.exec(url ?? '') ?? []
  const data = head ? url!.slice(head.length) : block.data
  const mimeType = inlineType ?? block.mediaType
  const uri = URL.canParse(name) ? name : `attachment:${encodeURIComponent(name)}`

  if (text !== undefined) {
    if (!takes.embeddedContext) return { type: 'text', text: `${name}:\n${text}` }
    return { type: 'resource', resource: { uri, mimeType, text } }
  }
  if (data === undefined) return url === undefined ? undefined : { type: 'resource_link', uri: url, name, mimeType }
  if (type === 'image' || type === 'audio') return takes[type] && mimeType ? { type, data, mimeType } : undefined
  return takes.embeddedContext ? { type: 'resource', resource: { uri, mimeType, blob: data } } : undefined
}

/** A link stays a link. Reading it is the work of a tool, under that tool's permissions. */
export function fromAcpBlock(block: acp.ContentBlock): ContentBlock {
  if (block.type === 'text') return { type: 'text', text: block.text }
  if (block.type === 'resource_link') return { type: 'text', text: `[${block.name}](${block.uri})` }
  if (block.type !== 'resource') return { type: block.type, mediaType: block.mimeType, data: block.data }
  const { resource } = block
  if ('text' in resource) {
    return resource.text === ''
      ? { type: 'text', text: `${resource.uri} is empty.` }
      : { type: 'document', name: resource.uri, text: resource.text }
  }
  const mediaType = resource.mimeType ?? 'application/octet-stream'
  const type = (/^(image|audio|video)\//.exec(mediaType)?.[1] ?? 'document') as MediaBlock['type']
  return { type, name: resource.uri, mediaType, data: resource.blob }
}
