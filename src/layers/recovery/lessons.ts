/** What refusals have taught, and the request that follows from it. */
import type { ModelInfo } from '../../core/model-info.ts'
import type { ModelRequest } from '../../core/request.ts'
import { digest, digestOf } from '../../frames/digest.ts'
import type { Message } from '../../frames/messages.ts'
import { DEFAULT_MAX_TOKENS } from '../../frames/params.ts'
import { byteLength } from '../../platform/bytes.ts'
import { attachmentsIn, leaveOut, partsOf, sizeOf } from './blocks.ts'
import { systemAsUser, takeTurns } from './turns.ts'

/** Fewer than most text has, so that a size is too high rather than too low. */
const BYTES_PER_TOKEN = 3
const USEFUL_CAP = 1024

/** They hold for every conversation with the model. */
export interface ModelLessons {
  /** The user and the assistant must take turns. */
  alternates?: boolean
  /** It takes no system prompt. */
  hasNoSystem?: boolean
  maxTokens?: number
  /** For the prompt and the output cap together. */
  totalTokens?: number
  maxAttachments?: number
  /** The type of attachment that the limit counts, or `'all'`. */
  limitedType?: string
}

/** They name blocks of one conversation, by their keys. */
export interface ConversationLessons {
  /** Reasoning and attachments, which another model may take. */
  blocks?: string[]
  words?: string[]
  /** Reasoning that was refused again after a repair is no longer sent: that of earlier turns, or all. */
  dropsReasoning?: 'earlier' | 'all'
  room?: Room
}

/** What one prompt leaves of the window. It holds while the conversation still begins with the same `length` messages. */
export interface Room {
  /** For the prompt, as `promptTokens` counts it, and the output cap together. */
  tokens: number
  leastCap: number
  length: number
  digest: string
}

/** They hold until the run ends. */
export interface RunLessons {
  affordableTokens?: number
  stopsThinking?: boolean
}

export type Lessons = ModelLessons & ConversationLessons & RunLessons

export function promptTokens({ messages, params }: ModelRequest): number {
  const fixed = byteLength(JSON.stringify([params.system, params.tools]))
  return Math.ceil(messages.reduce((sum, message) => sum + sizeOf(message), fixed) / BYTES_PER_TOKEN)
}

export function capOf({ params }: ModelRequest, info: ModelInfo | undefined): number {
  return params.maxTokens ?? info?.settings?.maxTokens ?? DEFAULT_MAX_TOKENS
}

/** A prompt that leaves almost no room is better refused, and so compacted, than answered with a few words. */
export function leastCapIn(window: number): number {
  return Math.min(USEFUL_CAP, window / 8)
}

/** Compaction changes the first message or the place of the last. */
export function endsOf(messages: readonly Message[], length: number): string {
  return digest([messages[0], messages[length - 1]].map((message) => message && digestOf(message)))
}

export function applyLessons(given: ModelRequest, lessons: Lessons, info: ModelInfo | undefined): ModelRequest {
  const { alternates, blocks = [], words = [], dropsReasoning, maxAttachments, stopsThinking, room } = lessons
  let { messages, params } = given
  const unwanted = [...blocks, ...words, ...(dropsReasoning ? reasoningIn(messages, dropsReasoning) : [])]
  if (unwanted.length > 0) messages = leaveOut(messages, new Set(unwanted))
  if (maxAttachments) messages = leaveOut(messages, new Set(overLimit(messages, maxAttachments, lessons.limitedType)))
  if (alternates) messages = takeTurns(messages)
  if (lessons.hasNoSystem) ({ messages, params } = systemAsUser({ messages, params }))
  if (stopsThinking) params = { ...params, reasoning: false }
  const isSameStart = room && room.digest === endsOf(given.messages, room.length)
  const maxTokens = highestCap({ messages, params }, lessons, isSameStart ? room : undefined)
  return { messages, params: maxTokens < capOf(given, info) ? { ...params, maxTokens } : params }
}

function reasoningIn(messages: Message[], which: 'earlier' | 'all'): string[] {
  const end = which === 'all' ? messages.length : messages.findLastIndex(({ role }) => role === 'user')
  return partsOf(messages).flatMap(({ kind, at, key }) => (kind === 'reasoning' && at < end ? key : []))
}

/** The oldest go a quarter of the limit at a time, so that the start of the prompt seldom changes. */
function overLimit(messages: Message[], limit: number, type: string | undefined): string[] {
  const keys = attachmentsIn(messages, type).map(({ key }) => key)
  const step = Math.ceil(limit / 4)
  return keys.slice(0, Math.ceil(Math.max(0, keys.length - limit) / step) * step)
}

function highestCap(request: ModelRequest, lessons: Lessons, room: Room | undefined): number {
  const { maxTokens = Infinity, affordableTokens = Infinity, totalTokens } = lessons
  const left = (tokens: number, least: number): number => Math.max(tokens - promptTokens(request), least)
  const inWindow = totalTokens ? Math.min(left(totalTokens, leastCapIn(totalTokens)), totalTokens / 2) : Infinity
  return Math.ceil(Math.min(maxTokens, affordableTokens, inWindow, room ? left(room.tokens, room.leastCap) : Infinity))
}
