/** What refusals have taught, and the request that follows from it. */
import type { ModelInfo } from '../../core/model-info.ts'
import type { ModelRequest } from '../../core/request.ts'
import { DEFAULT_MAX_TOKENS } from '../../frames/params.ts'
import { byteLength } from '../../platform/bytes.ts'
import { attachmentsIn, leaveOut, sizeOf } from './blocks.ts'
import { takeTurns } from './turns.ts'

/** Fewer than most text has, so that a size is too high rather than too low. */
const BYTES_PER_TOKEN = 3
const USEFUL_CAP = 1024

/** They hold for every conversation with the model. */
export interface ModelLessons {
  /** The user and the assistant must take turns. */
  alternates?: boolean
  maxTokens?: number
  /** For the prompt and the output cap together. */
  totalTokens?: number
  maxAttachments?: number
}

/** They name blocks of one conversation, by their keys. */
export interface ConversationLessons {
  /** Reasoning and attachments, which another model may take. */
  blocks?: string[]
  words?: string[]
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

export function applyLessons(given: ModelRequest, lessons: Lessons, info: ModelInfo | undefined): ModelRequest {
  const { alternates, blocks = [], words = [], maxAttachments, stopsThinking } = lessons
  let { messages, params } = given
  if (blocks.length + words.length > 0) messages = leaveOut(messages, new Set([...blocks, ...words]))
  if (maxAttachments) messages = leaveOut(messages, new Set(overLimit({ messages, params }, maxAttachments)))
  if (alternates) messages = takeTurns(messages)
  if (stopsThinking) params = { ...params, reasoning: false }
  const maxTokens = highestCap({ messages, params }, lessons)
  return { messages, params: maxTokens < capOf(given, info) ? { ...params, maxTokens } : params }
}

/** The oldest go a quarter of the limit at a time, so that the start of the prompt seldom changes. */
function overLimit({ messages }: ModelRequest, limit: number): string[] {
  const keys = attachmentsIn(messages).map(({ key }) => key)
  const step = Math.ceil(limit / 4)
  return keys.slice(0, Math.ceil(Math.max(0, keys.length - limit) / step) * step)
}

function highestCap(request: ModelRequest, { maxTokens, totalTokens, affordableTokens }: Lessons): number {
  const cap = Math.min(maxTokens ?? Infinity, affordableTokens ?? Infinity)
  if (!totalTokens) return cap
  // A prompt that leaves almost no room is better refused, and so compacted, than answered with a few words.
  const room = Math.max(totalTokens - promptTokens(request), Math.min(USEFUL_CAP, totalTokens / 8))
  return Math.ceil(Math.min(cap, room, totalTokens / 2))
}
