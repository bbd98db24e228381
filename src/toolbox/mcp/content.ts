import type { CallToolResult } from '@modelcontextprotocol/client'
import type { ContentBlock } from '../../frames/messages.ts'

/** A server's result as a tool's output: text alone is a string, and anything with attachments is blocks. */
export function toOutput({ content, structuredContent }: CallToolResult): string | ContentBlock[] {
  const blocks = content.map(toBlock)
  // A server that gives structured content is meant to repeat it as text, but need not.
  if (structuredContent !== undefined && !content.some(({ type }) => type === 'text')) {
    blocks.unshift({ type: 'text', text: JSON.stringify(structuredContent) })
  }
  return blocks.every(({ type }) => type === 'text') ? blocks.map(({ text }) => text).join('\n') : blocks
}

function toBlock(item: CallToolResult['content'][number]): ContentBlock {
  switch (item.type) {
    case 'text':
      return { type: 'text', text: item.text }
    case 'image':
    case 'audio':
      return { type: item.type, mediaType: item.mimeType, data: item.data }
    case 'resource_link':
      return { type: 'text', text: `[Resource ${item.name}: ${item.uri}] ${item.description ?? ''}`.trim() }
    case 'resource': {
      const { resource } = item
      if ('text' in resource) return { type: 'text', text: `[Resource ${resource.uri}]\n${resource.text}` }
      const { uri, blob: data, mimeType: mediaType = 'application/octet-stream' } = resource
      if (mediaType.startsWith('image/')) return { type: 'image', mediaType, data }
      if (mediaType === 'application/pdf') return { type: 'document', mediaType, data }
      const words = mediaType.startsWith('text/') ? Buffer.from(data, 'base64').toString() : `Binary data: ${mediaType}`
      return { type: 'text', text: `[Resource ${uri}]\n${words}` }
    }
  }
}
