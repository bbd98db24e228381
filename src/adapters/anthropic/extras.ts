/** What a reader is shown of citations and of the blocks of server tools. The blocks themselves go back as they came. */
import type { Extras } from '../extras.ts'
import { isFields } from '../fields.ts'
import type { Fields } from '../provider.ts'

export interface WireCitation {
  url?: string
  source?: string
  title?: string | null
  document_title?: string | null
  cited_text?: string
  file_id?: string | null
}

/** A citation belongs to the whole of its text block, which began at `base` and has just ended. */
export function showCitation(extras: Extras, cited: WireCitation, base: number): void {
  const { url, source, title, document_title, cited_text: quote, file_id: fileId } = cited
  const place = { base, end: extras.position() - base }
  extras.cite({ url: url ?? source, title: title ?? document_title, quote, fileId }, place)
}

export function showBlock(extras: Extras, { type, id, name, input, tool_use_id, content, is_error }: Fields): void {
  if (typeof type !== 'string') return
  if (type.endsWith('_tool_use')) return extras.hostedCall(String(id), String(name), input)
  if (!type.endsWith('_tool_result')) return
  const inner = isFields(content) ? content : {}
  extras.hostedResult({
    id: String(tool_use_id),
    name: type.replace(/_tool_result$/, ''),
    output: withoutCiphertext(content),
    isError: is_error === true || String(inner.type).endsWith('_error'),
  })
  for (const made of Array.isArray(inner.content) ? inner.content : []) {
    if (isFields(made) && typeof made.file_id === 'string') extras.file({ fileId: made.file_id })
  }
}

function withoutCiphertext(content: unknown): unknown {
  return JSON.parse(JSON.stringify(content ?? null, (key, value) => (key.startsWith('encrypted_') ? undefined : value)))
}
