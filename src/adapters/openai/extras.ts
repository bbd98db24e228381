/** Annotations and log probabilities, which Chat Completions and Responses write alike. */
import type { Reply } from '../reply.ts'
import { wantsLogprobs } from './shared.ts'

export interface Annotation {
  type?: string
  url?: string
  title?: string
  /** Gateways add the source's words, under either name. */
  content?: string
  summary?: string
  file_id?: string
  filename?: string
  start_index?: number
  end_index?: number
  url_citation?: Annotation
}

export interface WireLogprob {
  token: string
  logprob: number
  top_logprobs?: WireLogprob[] | null
}

/** `base` is where the annotated text begins in the reply. */
export function readAnnotation({ extras }: Reply, given: Annotation, base: number): void {
  const {
    url,
    title,
    content,
    summary,
    file_id: fileId,
    filename,
    start_index,
    end_index,
  } = given.url_citation ?? given
  if (!url && !fileId) return
  // These two name a file that the model's code wrote.
  if (given.type === 'container_file_citation' || given.type === 'file_path') extras.file({ fileId, name: filename })
  if (given.type === 'file_path') return
  const place = { base, start: start_index ?? 0, end: end_index ?? 0, unit: 'characters' as const }
  extras.cite({ url, title: title ?? filename, quote: content ?? summary, fileId }, place)
}

export function readLogprobs({ extras, params }: Reply, tokens: WireLogprob[] | null | undefined): void {
  if (!tokens?.length || !wantsLogprobs(params)) return
  for (const { token, logprob, top_logprobs } of tokens) {
    const top = top_logprobs?.map((each) => ({ token: each.token, logprob: each.logprob }))
    ;(extras.logprobs ??= []).push({ token, logprob, ...(top?.length && { top }) })
  }
}
