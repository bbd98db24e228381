import type { StopReason } from '../../frames/types.ts'
import type { Usage } from '../../frames/usage.ts'
import { toBase64 } from '../../platform/bytes.ts'
import { failure, providerError } from '../errors.ts'
import { mergeFields } from '../fields.ts'
import type { Decoder } from '../model.ts'
import type { Fields } from '../provider.ts'
import { parseArguments } from '../../frames/json.ts'
import { toUsage, type OpenCall, type Reply } from '../reply.ts'

/** Flat numbers in version 2 of the specification, and objects after it. */
interface Counts {
  inputTokens?: number | { total?: number; cacheRead?: number; cacheWrite?: number }
  outputTokens?: number | { total?: number; reasoning?: number }
  cachedInputTokens?: number
  reasoningTokens?: number
}

interface Source {
  url?: string
  title?: string
}

/** Bytes or base64, which version 4 of the specification tags. */
type FileData = string | Uint8Array | { data?: string | Uint8Array; url?: URL }

export interface Part extends Source {
  mediaType?: string
  data: FileData
  citations?: { source: Source; startIndex?: number; endIndex?: number; citedText?: string }[]
  type: string
  id: string
  delta?: string
  toolCallId: string
  toolName: string
  input: string
  result?: unknown
  isError?: boolean
  preliminary?: boolean
  providerExecuted?: boolean
  providerMetadata?: Fields
  modelId?: string
  usage?: Counts
  finishReason?: string | { unified: string; raw?: string }
  error?: unknown
}

const REASONS: Record<string, StopReason> = {
  'tool-calls': 'tool_use',
  length: 'max_tokens',
  'content-filter': 'refusal',
  pause_turn: 'pause',
}

export function readParts(reply: Reply): Decoder<Part> {
  /** Calls whose arguments are still arriving. */
  const calls = new Map<string, OpenCall>()
  /** Signatures come as metadata on any piece of a text or a reasoning, and go back as its options. */
  const metadata: { text?: Fields; reasoning?: Fields } = {}

  const { extras } = reply
  /** The sources that were retrieved. They are cited as a whole, unless a text says which it rests on. */
  const retrieved: Source[] = []
  let hasCitations = false
  let textStart = 0

  function readPiece(kind: 'text' | 'reasoning', { type, delta, providerMetadata, citations }: Part): void {
    if (type === 'text-start') textStart = extras.position()
    if (type.endsWith('-start') && calls.size === 0) reply.closeCalls()
    if (providerMetadata) metadata[kind] = mergeFields(metadata[kind] ?? {}, providerMetadata)
    reply[kind](delta)
    if (!type.endsWith('-end')) return
    const options = toOptions(metadata[kind])
    metadata[kind] = undefined
    if (kind === 'reasoning') reply.opaque({ part: { type: kind, ...options } })
    else if (options) reply.opaque({ partFields: options })
    for (const { source, startIndex: start, endIndex: end, citedText: quote } of citations ?? []) {
      hasCitations = true
      const place = { base: textStart, start, end: end ?? start ?? extras.position() - textStart }
      extras.cite({ url: source.url, title: source.title, quote }, place)
    }
  }

  function readFile({ mediaType, data: given, providerMetadata }: Part): void {
    const { data, url } =
      typeof given === 'string' || given instanceof Uint8Array ? { data: given, url: undefined } : given
    const base64 = data instanceof Uint8Array ? toBase64(data) : data
    reply.size += base64?.length ?? 0
    const file = extras.file({ mediaType, data: base64, url: url?.toString() })
    reply.opaque({ part: { type: 'file', ...toOptions(providerMetadata) }, file })
  }

  function readCall({ toolCallId, toolName, input, providerExecuted, providerMetadata }: Part): void {
    const options = toOptions(providerMetadata)
    if (providerExecuted) {
      const part = { type: 'tool-call', toolCallId, toolName, input: parseArguments(input).input, providerExecuted }
      reply.opaque({ part: { ...part, ...options } })
      return extras.hostedCall(toolCallId, toolName, part.input)
    }
    const call = calls.get(toolCallId) ?? reply.openCall(toolCallId, toolName)
    calls.delete(toolCallId)
    reply.wholeInput(call, input)
    call.isCut = false
    call.mayBeRounded = true
    if (options) call.opaque = { partFields: options }
  }

  function readResult({ toolCallId, toolName, result, isError, preliminary, providerMetadata }: Part): void {
    if (preliminary) return
    const output = { type: isError ? 'error-json' : 'json', value: plain(result) }
    reply.opaque({ part: { type: 'tool-result', toolCallId, toolName, output, ...toOptions(providerMetadata) } })
    extras.hostedResult({ id: toolCallId, name: toolName, output: output.value, isError })
  }

  function finish({ usage, finishReason = 'unknown' }: Part): void {
    reply.usage = usage && readUsage(usage)
    const { unified, raw } =
      typeof finishReason === 'object' ? finishReason : { unified: finishReason, raw: finishReason }
    if (unified === 'error') throw failure('server', `The provider stopped with the reason "${raw ?? unified}"`)
    // Providers of the AI SDK also finish a stream that was cut short, but have no reason to give.
    if (unified === 'interrupted' || unified === 'unknown' || (unified === 'other' && raw === undefined)) return
    reply.reason = REASONS[raw ?? ''] ?? REASONS[unified] ?? 'end'
    for (const source of hasCitations ? [] : retrieved) extras.cite(source)
    reply.isComplete = true
  }

  function write(part: Part): void {
    switch (part.type) {
      case 'text-start':
      case 'text-delta':
      case 'text-end':
        return readPiece('text', part)
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end':
        return readPiece('reasoning', part)
      case 'tool-input-start':
        if (!part.providerExecuted)
          calls.set(part.id, Object.assign(reply.openCall(part.id, part.toolName), { isCut: true }))
        return
      case 'tool-input-delta':
        if (calls.has(part.id)) reply.input(calls.get(part.id)!, part.delta)
        return
      case 'tool-call':
        return readCall(part)
      case 'tool-result':
        return readResult(part)
      case 'source':
        return void retrieved.push({ url: part.url, title: part.title })
      case 'file':
        return readFile(part)
      case 'response-metadata':
        extras.responseId = part.id ?? extras.responseId
        reply.model = part.modelId ?? reply.model
        return
      case 'finish':
        return finish(part)
      case 'error':
        throw part.error instanceof Error ? part.error : providerError(part.error)
    }
  }

  return { write }
}

function toOptions(metadata: Fields | undefined): Fields | undefined {
  return metadata && { providerOptions: plain(metadata) }
}

/** Frames must survive a JSON round trip, which an `undefined` does not. */
function plain(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value ?? null))
}

function readUsage({ inputTokens, outputTokens, cachedInputTokens, reasoningTokens }: Counts): Usage | undefined {
  const input = typeof inputTokens === 'object' ? inputTokens : { total: inputTokens, cacheRead: cachedInputTokens }
  const output = typeof outputTokens === 'object' ? outputTokens : { total: outputTokens, reasoning: reasoningTokens }
  if (input.total === undefined && output.total === undefined) return undefined
  return toUsage({
    inputTokens: input.total,
    outputTokens: output.total,
    cacheReadTokens: input.cacheRead,
    cacheWriteTokens: input.cacheWrite,
    reasoningTokens: output.reasoning,
  })
}
