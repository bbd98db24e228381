/** The part of the protocol that is read. Services differ, so any field may be missing. */
import type { Usage } from 'it-harness'

export type ClientEvent = { type: string; [field: string]: unknown }

export interface WireItem {
  id?: string
  type?: string
  status?: string
  call_id?: string
  name?: string
  arguments?: string
}

interface WireUsage {
  input_tokens?: number
  output_tokens?: number
  input_token_details?: { cached_tokens?: number }
  output_token_details?: { reasoning_tokens?: number }
}

export interface ServerEvent {
  type: string
  response_id?: string
  item_id?: string
  delta?: string
  transcript?: string
  status?: string
  item?: WireItem
  usage?: WireUsage
  error?: { code?: string; message?: string; event_id?: string }
  response?: {
    id?: string
    status?: string
    status_details?: { reason?: string; error?: unknown }
    output?: WireItem[]
    usage?: WireUsage
  }
}

/** xAI puts the counts beside an empty `response.usage`. */
export function usageIn(done: ServerEvent): Usage | undefined {
  const counts = [done.response?.usage, done.usage].find((each) => each?.input_tokens !== undefined)
  if (!counts) return undefined
  const cacheReadTokens = counts.input_token_details?.cached_tokens
  const reasoningTokens = counts.output_token_details?.reasoning_tokens
  return {
    inputTokens: counts.input_tokens!,
    outputTokens: counts.output_tokens ?? 0,
    ...(typeof cacheReadTokens === 'number' && { cacheReadTokens }),
    ...(typeof reasoningTokens === 'number' && { reasoningTokens }),
  }
}

/** What an event is for. It begins the event's id, which an error gives back. */
export type Purpose = 'session' | 'item' | 'commit' | 'create' | 'tidy'

/** An id of at most the 32 characters that an item's may have. */
export function newId(purpose: Purpose): string {
  return `ih_${purpose}_${crypto.randomUUID().replaceAll('-', '').slice(0, 20)}`
}

export function isOurs(id: string | undefined, purpose: Purpose): boolean {
  return id?.startsWith(`ih_${purpose}_`) === true
}
