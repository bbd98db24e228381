/** Images and PDFs, which a model gets as attachments. */
import type { ContentBlock } from '../../frames/messages.ts'
import { isText } from './workspace.ts'

const MIB = 1024 * 1024

/** The formats that the providers share, by the bytes that they start with. */
const FORMATS = [
  { type: 'image', mediaType: 'image/png', start: /^\x89PNG\r\n/, maxBytes: 5 * MIB },
  { type: 'image', mediaType: 'image/jpeg', start: /^\xff\xd8\xff/, maxBytes: 5 * MIB },
  { type: 'image', mediaType: 'image/gif', start: /^GIF8[79]a/, maxBytes: 5 * MIB },
  { type: 'image', mediaType: 'image/webp', start: /^RIFF.{4}WEBP/s, maxBytes: 5 * MIB },
  { type: 'document', mediaType: 'application/pdf', start: /^%PDF-/, maxBytes: 20 * MIB },
] as const

/** Gives undefined for any other file. It goes by the content, since a provider refuses a wrong media type. */
export function toAttachment(path: string, bytes: Uint8Array): ContentBlock[] | undefined {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
  const format = FORMATS.find(({ start }) => start.test(buffer.toString('latin1', 0, 12)))
  // A PDF may be all ASCII. Other text may start with the same letters by chance.
  if (!format || (isText(bytes) && !/\.pdf$/i.test(path))) return undefined
  const { type, mediaType, maxBytes } = format
  if (bytes.length > maxBytes) {
    throw new Error(`${path} has ${bytes.length} bytes, and the largest ${type} that is attached has ${maxBytes}.`)
  }
  return [
    { type: 'text', text: `${path} is attached: ${mediaType}, ${bytes.length} bytes.` },
    { type, mediaType, data: buffer.toString('base64'), name: path.slice(path.lastIndexOf('/') + 1) },
  ]
}
