import { parseExact } from '../../frames/json.ts'
import type { StopReason } from '../../frames/types.ts'
import type { Usage } from '../../frames/usage.ts'
import type { ToJson } from '../digits.ts'
import { failure, providerError } from '../errors.ts'
import type { EventHandler } from '../events.ts'
import { isFields } from '../fields.ts'
import type { Fields } from '../provider.ts'
import { toUsage, type OpenCall, type Reply } from '../reply.ts'
import { showBlock, showCitation, type WireCitation } from './extras.ts'

interface Counts {
  input_tokens?: number
  output_tokens?: number
  cache_read_input_tokens?: number
  cache_creation_input_tokens?: number
  output_tokens_details?: { thinking_tokens?: number }
  iterations?: Counts[]
}

interface Block extends Fields {
  type: string
  id?: string
  name?: string
  text?: string
  thinking?: string
  signature?: string
  citations?: WireCitation[] | null
  caller?: { type: string }
}

interface Outcome {
  stop_reason?: string | null
  stop_details?: { explanation?: string | null } | null
  container?: { id: string } | null
}

interface Event {
  type?: string
  index: number
  message?: Outcome & { id?: string; model?: string; content?: Block[]; usage?: Counts }
  content_block: Block
  delta: Outcome & Block & { partial_json?: string; citation: WireCitation }
  usage?: Counts
  error?: unknown
}

interface OpenBlock {
  block: Block
  /** The input of a server tool. */
  json: string
  toJson: ToJson
  /** Where in the reply's text it began. */
  base: number
}

const REASONS: Record<string, StopReason> = {
  tool_use: 'tool_use',
  max_tokens: 'max_tokens',
  model_context_window_exceeded: 'max_tokens',
  refusal: 'refusal',
  pause_turn: 'pause',
  compaction: 'pause',
}

export function readEvents(reply: Reply): EventHandler<Event> {
  const open = new Map<number, OpenBlock>()
  /** Kept past the end of their blocks, which some gateways announce too early. */
  const calls = new Map<number, OpenCall | undefined>()
  const counts: Counts = {}
  let container: string | undefined
  let endsInPlainText = false
  let messageId: unknown

  function start(index: number, block: Block, toJson: ToJson): void {
    stop(index)
    if (open.size === 0) reply.closeCalls()
    // The fold joins adjacent text, so a boundary that citations depend on needs a mark.
    if (block.type === 'text' && block.citations && endsInPlainText) reply.opaque({ blockFields: {} })
    endsInPlainText = false
    const call = block.type === 'tool_use' ? reply.openCall(block.id, block.name) : undefined
    if (call && block.caller && block.caller.type !== 'direct') call.opaque = { blockFields: { caller: block.caller } }
    const base = reply.extras.position()
    if (block.type === 'text') reply.text(block.text)
    if (block.type === 'thinking') reply.reasoning(block.thinking)
    calls.set(index, call)
    open.set(index, { block, json: '', toJson, base })
  }

  function extend({ index, delta }: Event): void {
    if (delta.type === 'text_delta') return reply.text(delta.text)
    if (delta.type === 'thinking_delta') return reply.reasoning(delta.thinking)
    const call = calls.get(index)
    if (call) return reply.input(call, delta.partial_json)
    const entry = open.get(index)
    if (!entry) return
    const { block } = entry
    if (delta.type === 'signature_delta') block.signature = (block.signature ?? '') + delta.signature
    else if (delta.type === 'citations_delta') (block.citations ??= []).push(delta.citation)
    else if (delta.type === 'compaction_delta') Object.assign(block, delta, { type: block.type })
    else entry.json += delta.partial_json ?? ''
  }

  function stop(index: number): void {
    const entry = open.get(index)
    if (!entry) return
    open.delete(index)
    const { block, json, toJson, base } = entry
    const call = calls.get(index)
    if (call) {
      const isGivenWhole = call.text === '' && isFields(block.input) && Object.keys(block.input).length > 0
      if (isGivenWhole) reply.input(call, toJson(block.input))
    } else if (block.type === 'text') {
      if (block.citations?.length) reply.opaque({ blockFields: { citations: block.citations } })
      else endsInPlainText = true
      for (const cited of block.citations ?? []) showCitation(reply.extras, cited, base)
    } else if (block.type === 'thinking') {
      reply.opaque({ block: { ...block, thinking: '', signature: block.signature ?? '' } })
    } else {
      let whole = block
      try {
        if (json) whole = { ...block, input: parseExact(json).value }
      } catch {
        return // A server tool whose input was cut off never ran.
      }
      reply.opaque({ block: whole })
      showBlock(reply.extras, whole)
    }
  }

  function conclude(outcome: Outcome | undefined, more: Counts | undefined): void {
    if (more) {
      Object.assign(counts, Object.fromEntries(Object.entries(more).filter(([, count]) => count !== null)))
      reply.usage = sumUsage(counts)
    }
    container = outcome?.container?.id ?? container
    const reason = outcome?.stop_reason
    if (reason === 'schema_enforcement_failed') throw failure('server', 'The reply did not match its schema')
    if (reason) reply.reason = REASONS[reason] ?? 'end'
    if (reason === 'refusal') reply.refusal = outcome?.stop_details?.explanation ?? undefined
  }

  function begin(message: NonNullable<Event['message']> & Fields, toJson: ToJson): void {
    if (messageId !== undefined && message.id !== messageId)
      throw failure('truncated', 'A new reply began in the middle of this one')
    if (messageId !== undefined) return
    messageId = message.id
    reply.model = message.model
    reply.extras.responseId = message.id
    message.content?.forEach((block, index) => (start(index, block, toJson), stop(index)))
    conclude(message, message.usage)
  }

  function complete(): void {
    for (const index of open.keys()) stop(index)
    if (container) reply.opaque({ container })
    reply.isComplete = true
  }

  return {
    // Some gateways end with [DONE] in place of message_stop.
    end(sawDone) {
      if (sawDone && reply.reason) complete()
    },
    event(event, name, toJson) {
      switch (event.type ?? name) {
        case 'content_block_delta':
          return extend(event)
        case 'content_block_start':
          return start(event.index, event.content_block, toJson)
        case 'content_block_stop':
          return stop(event.index)
        case 'message_start':
          return begin({ ...event.message }, toJson)
        case 'message_delta':
          return conclude(event.delta, event.usage)
        case 'message_stop':
          return complete()
        case 'error':
        case undefined:
          if (event.error) throw providerError(event)
      }
    },
  }
}

/** The top-level counts leave out compaction and advisor passes, which are billed too. */
function sumUsage(counts: Counts): Usage {
  const passes = counts.iterations?.length ? counts.iterations : [counts]
  function sum(pick: (pass: Counts) => number | undefined): number | undefined {
    const known = passes.map(pick).filter((count) => typeof count === 'number')
    return known.length > 0 ? known.reduce((a, b) => a + b) : pick(counts)
  }
  const cacheReadTokens = sum((pass) => pass.cache_read_input_tokens)
  const cacheWriteTokens = sum((pass) => pass.cache_creation_input_tokens)
  return toUsage({
    inputTokens: (sum((pass) => pass.input_tokens) ?? 0) + (cacheReadTokens ?? 0) + (cacheWriteTokens ?? 0),
    outputTokens: sum((pass) => pass.output_tokens),
    cacheReadTokens,
    cacheWriteTokens,
    reasoningTokens: counts.output_tokens_details?.thinking_tokens,
  })
}
