/** Where lessons are kept: in the run, in its session, and in the layer for conversations that have no session. */
import type { ModelInfo } from '../../core/model-info.ts'
import type { ModelRequest } from '../../core/request.ts'
import { scopeKey } from '../../core/scope.ts'
import type { Run } from '../../core/types.ts'
import { digestOf } from '../../frames/digest.ts'
import type { Message } from '../../frames/messages.ts'
import { notesFor } from '../../parts/scope-keys.ts'
import { createPrefixes, type Prefix } from '../prefixes.ts'
import { leaveOut } from './blocks.ts'
import type { ConversationLessons, Lessons, ModelLessons } from './lessons.ts'

const NOTE = 'recovery'
const VERSION = 1
const MAX_REFUSED = 1000

interface Note extends ModelLessons, ConversationLessons {
  version: number
  model: string
}

export interface Memory {
  recall(request: ModelRequest, run: Run | undefined): Promise<Lessons>
  /** `source` is who refused. One that is not the layer's model, such as a fallback, teaches this run alone. */
  learn(lessons: Lessons, source: string, request: ModelRequest, run: Run | undefined): Promise<void>
  /** Notes the messages of a request that stayed refused. */
  giveUp(request: ModelRequest, run: Run | undefined): void
  /** The indexes of the messages that an earlier run left without an answer. */
  unanswered(request: ModelRequest, run: Run | undefined): Set<number>
}

/** The later lessons go over the earlier, and their lists add up. */
export function mergeLessons(...all: (Lessons | undefined)[]): Lessons {
  const union = (name: keyof ConversationLessons): string[] => [...new Set(all.flatMap((each) => each?.[name] ?? []))]
  const entries = all.flatMap((each) => Object.entries(each ?? {})).filter(([, value]) => value !== undefined)
  return { ...Object.fromEntries(entries), blocks: union('blocks'), words: union('words') }
}

/** A stored conversation without what its provider has refused. */
export function withoutRefused(messages: Message[], notes: Record<string, unknown>): Message[] {
  const { blocks = [], words = [] } = (notes[NOTE] ?? {}) as Partial<Note>
  return leaveOut(messages, new Set([...blocks, ...words]))
}

export function createMemory(info: ModelInfo | undefined): Memory {
  const model = info ? `${info.provider}/${info.model}` : ''
  const ofRuns = scopeKey<{ lessons?: Lessons }>('lessons of refusals')
  const ofConversations = createPrefixes<Prefix & { lessons: ConversationLessons }>(digestOf)
  let ofModel: ModelLessons | undefined
  /** The run in which each message was refused, the oldest first. */
  const refused = new Map<string, string | undefined>()

  const ofRun = (run: Run | undefined): { lessons?: Lessons } => ofRuns.state(run, () => ({})) ?? {}

  function readNote(data: unknown): Lessons | undefined {
    if (!data) return undefined
    const { version, model: taughtBy, ...lessons } = data as Note
    if (version > VERSION) throw new Error(`The session's recovery note has format version ${version}, which is newer`)
    return taughtBy === model ? lessons : { words: lessons.words }
  }

  return {
    async recall(request, run) {
      const notes = notesFor(request, run)
      const stored = notes ? readNote(notes.get(NOTE)) : (await ofConversations.find(request.messages))?.lessons
      const own = ofRun(run).lessons
      return (ofModel ?? stored ?? own) ? mergeLessons(ofModel, stored, own) : {}
    },

    async learn(lessons, source, request, run) {
      ofRun(run).lessons = lessons
      const { blocks, words, alternates, maxTokens, totalTokens, maxAttachments } = lessons
      ofModel = !info || source === info.provider ? { alternates, maxTokens, totalTokens, maxAttachments } : ofModel
      const notes = notesFor(request, run)
      if (notes) return notes.set(NOTE, { version: VERSION, model, ...mergeLessons(ofModel, { blocks, words }) })
      if (!blocks?.length && !words?.length) return
      const { length } = request.messages
      const digest = await ofConversations.digestOf(request.messages, length)
      ofConversations.keep({ length, digest, lessons: { blocks, words } })
    },

    giveUp({ messages }, run) {
      for (const message of messages.slice(firstUnanswered(messages))) refused.set(digestOf(message), run?.scope?.id)
      for (const oldest of refused.keys()) if (refused.size > MAX_REFUSED) refused.delete(oldest)
    },

    unanswered(request, run) {
      const { messages } = request
      const last = messages.at(-1)
      const wasRefused = (message: Message): boolean =>
        refused.has(digestOf(message)) && (!run?.scope || refused.get(digestOf(message)) !== run.scope.id)
      // Where the very same request comes again, its earlier messages are as much its question as the last one.
      const isRepeat = last?.role === 'user' && wasRefused(last)
      const start = firstUnanswered(messages)
      const found = new Set(
        isRepeat ? [] : messages.slice(start).flatMap((each, at) => (wasRefused(each) ? start + at : [])),
      )
      let before = last?.role === 'user' ? messages.length - 1 : messages.length
      for (const stored of notesFor(request, run)?.unanswered?.().toReversed() ?? []) {
        const at = messages.findLastIndex((each, index) => index < before && digestOf(each) === digestOf(stored))
        // An earlier message with the same words has had its answer, unless the request itself brought that answer.
        if (at >= 0 && (at >= start || found.has(at + 1) || stored.role === 'assistant')) found.add((before = at))
      }
      return found
    },
  }
}

function firstUnanswered(messages: readonly Message[]): number {
  return messages.findLastIndex(({ role }) => role === 'assistant') + 1
}
