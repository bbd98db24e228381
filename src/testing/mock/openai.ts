/** What the requests of OpenAI's two APIs have in common. */
import type { ContentBlock } from '../../frames/messages.ts'
import type { ToolSpec } from '../../frames/params.ts'
import { demand, demandToolNames, type Wire } from './protocol.ts'

export function toContent(content: string | Wire[] | null | undefined): ContentBlock[] {
  if (typeof content === 'string') return content === '' ? [] : [{ type: 'text', text: content }]
  return (content ?? []).map((part): ContentBlock => {
    const text = part.text ?? part.refusal
    if (typeof text === 'string') return { type: 'text', text }
    const fileId = part.file_id ?? part.file?.file_id
    if (fileId) return { type: part.type === 'input_image' ? 'image' : 'document', fileId }
    if (part.image_url) return { type: 'image', url: part.image_url.url ?? part.image_url }
    if (part.input_audio) return { type: 'audio', data: part.input_audio.data }
    demand(['file', 'input_file'].includes(part.type), `Invalid content part of type ${part.type}`)
    const file = part.file ?? part
    return { type: 'document', url: file.file_data ?? file.file_url }
  })
}

export function toSystem(blocks: ContentBlock[]): string | undefined {
  return blocks.map(({ text }) => text).join('\n\n') || undefined
}

export function toTools(functions: Wire[] | undefined): ToolSpec[] | undefined {
  const tools = functions?.map(({ name, description, parameters }) => ({ name, description, inputSchema: parameters }))
  demandToolNames(tools)
  return tools
}
