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

/** Lessons are applied at the place where they were learnt, so each place has its own note. */
const NOTES = { model: 'recovery', loop: 'recovery.loop' }
const VERSION = 1

/** What the layer stands around. */
export type Place = keyof typeof NOTES

interface Note extends ModelLessons, ConversationLessons {
  version: number
  model: string
}

export interface Memory {
  recall(request: ModelRequest, run: Run | undefined): Promise<Lessons>
  /**
   * Adds `news` to what was `known`, and gives both. `source` is who refused: one that is not the layer's model, such as
   * a fallback, teaches nothing about the model.
   */
  learn(known: Lessons, news: Lessons, source: string, request: ModelRequest, run: Run | undefined): Promise<Lessons>
  /** Takes the caps out of the session's note, since an account or a server may allow more by its next process. */
  doubtCaps(request: ModelRequest, run: Run | undefined): void
}

/** The later lessons go over the earlier, and their lists add up. */
export function mergeLessons(...all: (Lessons | undefined)[]): Lessons {
  const union = (name: 'blocks' | 'words'): string[] => [...new Set(all.flatMap((each) => each?.[name] ?? []))]
  const entries = all.flatMap((each) => Object.entries(each ?? {})).filter(([, value]) => value !== undefined)
  return { ...Object.fromEntries(entries), blocks: union('blocks'), words: union('words') }
}

/** A stored conversation without what its provider has refused. */
export function withoutRefused(messages: Message[], notes: Record<string, unknown>): Message[] {
  const { blocks = [], words = [] } = mergeLessons(
    ...Object.values(NOTES).map((name) => notes[name] as Note | undefined),
  )
  return leaveOut(messages, new Set([...blocks, ...words]))
}

export function createMemory(info: ModelInfo | undefined, place: Place): Memory {
  const name = NOTES[place]
  const model = info ? `${info.provider}/${info.model}` : ''
  const ofRuns = scopeKey<{ lessons?: Lessons }>('lessons of refusals')
  const ofConversations = createPrefixes<Prefix & { lessons: ConversationLessons }>(digestOf)
  let ofModel: ModelLessons | undefined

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
      const stored = notes ? readNote(notes.get(name)) : (await ofConversations.find(request.messages))?.lessons
      const own = ofRun(run).lessons
      return (ofModel ?? stored ?? own) ? mergeLessons(ofModel, stored, own) : {}
    },

    async learn(known, news, source, request, run) {
      const lessons = (ofRun(run).lessons = mergeLessons(known, news))
      const { alternates, hasNoSystem, maxTokens, totalTokens, maxAttachments, limitedType } = news
      if (!info || source === info.provider) {
        ofModel = mergeLessons(ofModel, {
          alternates,
          hasNoSystem,
          maxTokens,
          totalTokens,
          maxAttachments,
          limitedType,
        })
      }
      const { blocks, words, dropsReasoning, room } = lessons
      const own = { blocks, words, dropsReasoning, room }
      const notes = notesFor(request, run)
      if (notes) notes.set(name, { version: VERSION, model, ...mergeLessons(readNote(notes.get(name)), ofModel, own) })
      else if (blocks?.length || words?.length || dropsReasoning || room) {
        const { length } = request.messages
        ofConversations.keep({ length, digest: await ofConversations.digestOf(request.messages, length), lessons: own })
      }
      return lessons
    },

    doubtCaps(request, run) {
      const notes = notesFor(request, run)
      const { maxTokens, totalTokens, room, ...rest } = (notes?.get(name) ?? {}) as Partial<Note>
      if (maxTokens ?? totalTokens ?? room) notes!.set(name, rest)
    },
  }
}
