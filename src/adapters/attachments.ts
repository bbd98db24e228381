import type { ContentBlock, MediaBlock } from '../frames/messages.ts'
import { fromBase64, fromUtf8 } from '../platform/bytes.ts'
import type { MediaRules } from './provider.ts'

/** How the base64 of common files starts. */
const SIGNATURES = Object.entries({
  iVBORw0KGg: 'image/png',
  '/9j/': 'image/jpeg',
  R0lGOD: 'image/gif',
  JVBERi: 'application/pdf',
})

const TEXT_TYPES = /^text\/|^application\/(json|xml|x?-?yaml)$/

/** The block in the form that the provider takes, or the reason why there is none. */
export function admit(given: MediaBlock, rules: MediaRules): ContentBlock | string {
  if (!['image', 'document', 'audio', 'video'].includes(given.type)) return 'there is no such type of block'
  const sources = [given.data, given.url, given.text, given.fileId].filter((source) => source !== undefined)
  if (sources.length !== 1 || typeof sources[0] !== 'string' || sources[0] === '') {
    return 'it needs exactly one of data (base64), url and text, as a string that is not empty, or a fileId'
  }
  if (given.fileId !== undefined) return rules[given.type]?.fileId ? given : `the provider takes no ${given.type} by id`
  if (given.text !== undefined) return given.type === 'document' ? given : 'only a document can be given as text'

  const block = unpackDataURL(given)
  const rule = rules[block.type]
  if (block.url !== undefined) {
    if (!rule) return `the provider takes no ${block.type}`
    if (!rule.url) return `the provider takes no ${block.type} by URL, only as base64`
    return /^https?:\/\//i.test(block.url) ? block : 'its URL must start with http:// or https://'
  }

  const data = block.data!.includes('\n') ? block.data!.replace(/\s/g, '') : block.data!
  if (/[^A-Za-z0-9+/=]/.test(data)) return 'its data is not base64'
  // Providers refuse a file whose stated type is wrong, so its own first bytes come first.
  const mediaType = SIGNATURES.find(([start]) => data.startsWith(start))?.[1] ?? block.mediaType?.split(';')[0]
  if (!mediaType) return 'it needs a mediaType'
  if (block.type === 'document' && TEXT_TYPES.test(mediaType)) {
    return { ...block, data: undefined, text: fromUtf8(fromBase64(data)) }
  }
  if (!rule) return `the provider takes no ${block.type}`
  if (!rule.types.test(mediaType)) return `the provider takes no ${block.type} of the type ${mediaType}`
  if (data.length * 0.75 > (rule.maxBytes ?? Infinity))
    return `it is over the provider's limit of ${rule.maxBytes} bytes`
  return { ...block, data, mediaType }
}

function unpackDataURL(block: MediaBlock): MediaBlock {
  const held = splitDataURL(block.url ?? block.data!)
  return held ? { ...block, url: undefined, ...held } : block
}

export function splitDataURL(url: string): Pick<MediaBlock, 'mediaType' | 'data'> | undefined {
  const head = /^data:([^;,]+)[^,]{0,200};base64,/.exec(url)
  return head ? { mediaType: head[1], data: url.slice(head[0].length) } : undefined
}

export function urlOf({ url, mediaType, data }: MediaBlock): string {
  return url ?? `data:${mediaType};base64,${data}`
}

/** The words of a text block, or of a text document where a protocol has no place for one. */
export function wordsOf(block: ContentBlock): string | undefined {
  return block.type === 'text' || block.text === undefined || !block.name ? block.text : `${block.name}:\n${block.text}`
}

const ANY = { types: /./, url: true, fileId: true }

export const ANY_MEDIA: MediaRules = { image: ANY, document: ANY, audio: ANY, video: ANY }
