/** The fields of a Responses stream that are read. */
import type { Fields } from '../../provider.ts'
import type { Annotation, WireLogprob } from '../extras.ts'
import type { Counts } from '../usage.ts'

interface Part {
  text?: string
  refusal?: string
  annotations?: Annotation[] | null
  logprobs?: WireLogprob[] | null
}

export interface Item extends Fields {
  type: string
  id?: string
  status?: string
  call_id?: string
  name?: string
  namespace?: string
  phase?: string | null
  content?: Part[] | null
  summary?: Part[] | null
}

export interface Outcome {
  id?: string
  status?: string
  model?: string
  output?: Item[] | null
  usage?: Counts | null
  error?: unknown
  incomplete_details?: { reason?: string } | null
}

export interface Event {
  type?: string
  output_index?: number
  content_index?: number
  item_id?: string
  item?: Item
  delta?: string
  arguments?: string
  annotation?: Annotation
  logprobs?: WireLogprob[] | null
  response?: Outcome
  error?: unknown
}
