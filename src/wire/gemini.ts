/** Replies of Google's Gemini API and of Vertex AI. */
import type { Usage } from '../frames/usage.ts'
import { byteLength } from '../platform/bytes.ts'
import { dataEvent, joinText, parseInput } from './reply.ts'
import type { Encoding, Ending, Head, Piece, StreamEncoder, WireFailure } from './reply.ts'

type Fields = Record<string, unknown>

/** One value of a call's arguments, or a piece of a string among them. Vertex can stream these. */
export interface PartialArg {
  jsonPath: string
  stringValue?: string
  numberValue?: number
  boolValue?: boolean
}

export interface GeminiPart extends Fields {
  text?: string
  thought?: boolean
  thoughtSignature?: string
  functionCall?: { id?: string; name?: string; args?: unknown; partialArgs?: PartialArg[]; willContinue?: boolean }
  inlineData?: { mimeType?: string; data?: string }
  fileData?: { mimeType?: string; fileUri?: string }
  executableCode?: Fields & { id?: string }
  codeExecutionResult?: { id?: string; outcome?: string; output?: string }
  toolCall?: { id?: string; toolType?: string; args?: unknown }
  toolResponse?: { id?: string; toolType?: string; response?: unknown }
}

/** Offsets count the bytes of the text in UTF-8. */
export interface Segment {
  startIndex?: number
  endIndex?: number
  text?: string
}

export interface Grounding {
  /** Each has one key for its kind, such as `web` or `retrievedContext`. */
  groundingChunks?: Record<string, { uri?: string; title?: string; text?: string }>[]
  groundingSupports?: { segment?: Segment; groundingChunkIndices?: number[] }[]
  webSearchQueries?: string[]
  searchEntryPoint?: Fields
}

interface Token {
  token?: string
  logProbability?: number
}

export interface Candidate {
  index?: number
  content?: { role?: string; parts?: GeminiPart[] }
  finishReason?: string
  finishMessage?: string
  groundingMetadata?: Grounding
  urlContextMetadata?: { urlMetadata?: { retrievedUrl?: string }[] }
  /** The Gemini API's name for the list, and Vertex's. */
  citationMetadata?: Partial<Record<'citationSources' | 'citations', (Segment & { uri?: string; title?: string })[]>>
  logprobsResult?: { chosenCandidates?: Token[]; topCandidates?: { candidates?: Token[] }[] }
}

export interface GeminiUsage {
  promptTokenCount?: number
  toolUsePromptTokenCount?: number
  cachedContentTokenCount?: number
  candidatesTokenCount?: number
  thoughtsTokenCount?: number
  totalTokenCount?: number
}

export interface GeminiChunk {
  candidates?: Candidate[]
  promptFeedback?: { blockReason?: string; blockReasonMessage?: string }
  usageMetadata?: GeminiUsage
  modelVersion?: string
  responseId?: string
  error?: unknown
}

const FINISH_REASONS = new Map([
  ['max_tokens', 'MAX_TOKENS'],
  ['refusal', 'SAFETY'],
])

const STATUSES = new Map([
  [401, 'UNAUTHENTICATED'],
  [403, 'PERMISSION_DENIED'],
  [404, 'NOT_FOUND'],
  [408, 'DEADLINE_EXCEEDED'],
  [429, 'RESOURCE_EXHAUSTED'],
  [503, 'UNAVAILABLE'],
  [529, 'UNAVAILABLE'],
])

function error({ status: code, message }: WireFailure): object {
  return { error: { code, message, status: STATUSES.get(code) ?? (code >= 500 ? 'INTERNAL' : 'INVALID_ARGUMENT') } }
}

function toUsage({ inputTokens, outputTokens, cacheReadTokens, reasoningTokens }: Usage): GeminiUsage {
  return {
    promptTokenCount: inputTokens,
    cachedContentTokenCount: cacheReadTokens,
    candidatesTokenCount: outputTokens - (reasoningTokens ?? 0),
    thoughtsTokenCount: reasoningTokens,
    totalTokenCount: inputTokens + outputTokens,
  }
}

/** Of a reply's calls, only the first is signed. */
function toParts(head: Head, piece: Piece, earlier: Piece[]): GeminiPart[] {
  if (piece.type === 'citation') return []
  if (piece.type !== 'call') return [{ text: piece.text, ...(piece.type === 'reasoning' && { thought: true }) }]
  const functionCall = { id: piece.id, name: piece.name, args: parseInput(piece.fragments.join('')) }
  return [{ functionCall, thoughtSignature: earlier.some(({ type }) => type === 'call') ? undefined : head.sign?.('') }]
}

function toGrounding(pieces: Piece[]): Grounding | undefined {
  const sources = pieces.flatMap((piece) => (piece.type === 'citation' ? piece.source : []))
  if (sources.length === 0) return undefined
  const said = joinText(pieces, 'text')
  const bytesTo = (index: number | undefined): number => byteLength(said.slice(0, index))
  return {
    groundingChunks: sources.map(({ url, title }) => ({ web: { uri: url, title } })),
    groundingSupports: sources.flatMap(({ text, start, end }, at) =>
      text
        ? { segment: { startIndex: bytesTo(start), endIndex: bytesTo(end), text }, groundingChunkIndices: [at] }
        : [],
    ),
  }
}

function toChunk({ id, model }: Head, parts: GeminiPart[], pieces: Piece[] = [], ending?: Ending): GeminiChunk {
  const finishReason = ending && (FINISH_REASONS.get(ending.reason) ?? 'STOP')
  return {
    candidates: [{ index: 0, content: { role: 'model', parts }, finishReason, groundingMetadata: toGrounding(pieces) }],
    usageMetadata: ending && toUsage(ending.usage),
    modelVersion: model,
    responseId: id,
  }
}

function stream(head: Head): StreamEncoder {
  const pieces: Piece[] = []
  return {
    start: () => [],
    add(piece) {
      const parts = toParts(head, piece, pieces)
      pieces.push(piece)
      return parts.length > 0 ? [dataEvent(toChunk(head, parts))] : []
    },
    flush: () => [],
    end: (ending) => [dataEvent(toChunk(head, [{ text: '' }], pieces, ending))],
    fail: (failure) => [dataEvent(error(failure))],
  }
}

function json(head: Head, pieces: Piece[], ending: Ending): object {
  const parts = pieces.flatMap((piece, at) => toParts(head, piece, piece.type === 'call' ? pieces.slice(0, at) : []))
  return toChunk(head, parts, pieces, ending)
}

export const geminiEncoding: Encoding = { stream, json, error }
