/** A reply from the answering side, before a protocol gives it a shape. The server and the mock provider make these. */
import type { Citation } from '../frames/extras.ts'
import { parseExact } from '../frames/json.ts'
import type { ErrorKind, StopReason } from '../frames/types.ts'
import type { Usage } from '../frames/usage.ts'
import { Verbatim } from '../frames/verbatim.ts'
import type { CallType } from './responses-calls.ts'

export interface CallPiece {
  type: 'call'
  id: string
  name: string
  /** The arguments as JSON, in the fragments that a stream sends. */
  fragments: string[]
  /** Responses only: the group that the tool belongs to. */
  namespace?: string
  /** Responses only: the type of its item, if it is not a function's. */
  callType?: CallType
}

/** Adjacent pieces of one type of text join into one block. */
export interface TextPiece {
  type: 'text' | 'refusal' | 'reasoning'
  text: string
}

/** It follows its words. Its offsets are into all the reply's text. */
export interface CitationPiece {
  type: 'citation'
  source: Citation
}

export type Piece = TextPiece | CallPiece | CitationPiece

export interface Ending {
  type: 'end'
  /** `end`, `tool_use`, `max_tokens` and `refusal` exist in every protocol. */
  reason: StopReason
  usage: Usage
}

export interface Head {
  /** Unique to the reply. Each protocol adds its own prefix. */
  id: string
  model: string
  /** In seconds since 1970. */
  created: number
  /** The input's usage, if it is known before the reply begins. */
  usage?: Usage
  /** Gives the signature, or the encrypted form, of a whole block of reasoning. */
  sign?(reasoning: string): string
  /** Chat only: the request asked for usage in the stream. */
  includeUsage?: boolean
  /** Responses only: the settings that a response repeats. */
  echo?: object
}

export interface WireFailure {
  message: string
  status: number
  kind?: ErrorKind
  /** The field of the request that is at fault. */
  param?: string
  /** OpenAI's code, where it is not the one that goes with the kind. */
  code?: string
}

/** Encodes one stream. Each function gives server-sent events, one to a string. */
export interface StreamEncoder {
  start(): string[]
  add(piece: Piece): string[]
  /** Says in advance what will be cited, for a protocol in which cited words are a block of their own. */
  expect?(sources: Citation[]): void
  /** Closes the open block, as `end` and a piece of another type do. */
  flush(): string[]
  end(ending: Ending): string[]
  /** Ends the stream at any point, even before `start`. */
  fail(failure: WireFailure): string[]
}

/** How one protocol writes replies and errors. */
export interface Encoding {
  stream(head: Head): StreamEncoder
  json(head: Head, pieces: Piece[], ending: Ending): object
  error(failure: WireFailure): object
}

export const DONE_EVENT = 'data: [DONE]\n\n'

export function dataEvent(value: object): string {
  return `data: ${JSON.stringify(value)}\n\n`
}

/** A server-sent event that is named after its type. */
export function namedEvent(type: string, fields: object = {}): string {
  return `event: ${type}\n${dataEvent({ type, ...fields })}`
}

export function joinText(pieces: Piece[], type: TextPiece['type']): string {
  return pieces.map((piece) => (piece.type === type ? piece.text : '')).join('')
}

/** For a protocol whose arguments must be an object. What is not JSON is wrapped, as Anthropic advises for such text. */
export function parseInput(written: string): unknown {
  try {
    const { value, inexact } = parseExact(written)
    return inexact.length > 0 ? new Verbatim(written) : value
  } catch {
    return { INVALID_JSON: written }
  }
}
