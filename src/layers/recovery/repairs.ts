/** What to try after a refusal, beginning with what loses least. */
import type { ModelInfo } from '../../core/model-info.ts'
import type { ModelRequest } from '../../core/request.ts'
import type { ErrorContent } from '../../frames/types.ts'
import { partsOf, type Part } from './blocks.ts'
import { capOf, promptTokens, type Lessons } from './lessons.ts'

/** A change to try, and how an EVENT tells of it. */
export interface Repair {
  kind: 'turns' | 'output_cap' | 'reasoning' | 'attachments' | 'words'
  message: string
  lessons: Lessons
}

export interface Situation {
  failure: ErrorContent
  /** As the layer got it, and as it was refused. */
  given: ModelRequest
  sent: ModelRequest
  info: ModelInfo | undefined
  /** The indexes of the messages that an earlier run left without an answer. */
  unanswered: ReadonlySet<number>
  /** Keys that were left out already. */
  gone: ReadonlySet<string>
  /** A layer around will shorten a request that is too long. */
  isCompacted: boolean
}

export function isRefusal({ kind, refusal }: ErrorContent): boolean {
  return refusal !== undefined || kind === 'invalid_request' || kind === 'context_overflow'
}

const TURNS: Repair = {
  kind: 'turns',
  message: 'Messages were joined or bridged, so that the user and the assistant take turns',
  lessons: { alternates: true },
}

const NO_THINKING: Repair = {
  kind: 'reasoning',
  message: 'Thinking is off for the rest of the run, since the provider wants reasoning back that it cannot be given',
  lessons: { stopsThinking: true },
}

/** Each try is made by itself, so that only what cured the refusal is kept. */
export function repairsFor(situation: Situation): Repair[][] {
  const { failure, given, unanswered, gone, isCompacted } = situation
  const { cause = failure.kind === 'context_overflow' ? 'context' : undefined, limit } = failure.refusal ?? {}
  if (cause === 'output_cap' || cause === 'allowance') return lowerCaps(situation).map((repair) => [repair])
  if (cause === 'context' && isCompacted) return []

  const parts = partsOf(given.messages).filter(({ key }) => !gone.has(key))
  const of = (kind: Part['kind']): Part[] => parts.filter((part) => part.kind === kind)
  const isUnanswered = ({ at }: Part): boolean => unanswered.has(at)
  const turnStart = given.messages.findLastIndex(({ role }) => role === 'user')
  const [reasoning, attachments] = [of('reasoning'), of('attachment')]
  const older = attachments.filter(({ at }) => at < given.messages.length - 1)
  const suspects = attachments.filter(isUnanswered)
  const words = of('words').filter(isUnanswered)
  const ofUser = ({ at }: Part): boolean => given.messages[at]!.role !== 'tool'

  const staleReasoning = [reasoning.filter(({ at }) => at < turnStart), reasoning].map(leaveOut)
  const oldestFirst = [older.slice(0, Math.ceil(older.length / 2)), older].map(leaveOut)
  const anyAttachment = [
    leaveOut(suspects),
    ...oldestFirst,
    leaveOut(attachments.slice(older.length)),
    leaveOut(attachments),
  ]
  const lastResort = [
    [...leaveOut(suspects), ...leaveOut(words.filter((part) => !ofUser(part)))],
    [...leaveOut(suspects), ...leaveOut(words.filter(ofUser))],
    [...leaveOut(cause === 'context' ? suspects : attachments), ...leaveOut(words)],
  ]

  switch (cause) {
    case undefined:
      // With no status the refusal is not a service's, so no other shape would help.
      return [...(failure.status ? [[TURNS], leaveOut(reasoning)] : []), ...anyAttachment, ...lastResort]
    case 'turn_order':
    case 'tool_pairing':
    case 'template':
      return [[TURNS], ...lastResort]
    case 'reasoning':
      return [...staleReasoning, [NO_THINKING], [NO_THINKING, ...leaveOut(reasoning)]]
    case 'attachment_count':
      return [limit ? [atMost(limit)] : [], ...oldestFirst, ...lastResort]
    case 'attachment':
      return [...anyAttachment, ...lastResort]
    case 'request_size':
      return [leaveOut(suspects), ...oldestFirst, ...(isCompacted ? [] : lastResort)]
    default:
      return [leaveOut(suspects), ...lastResort]
  }
}

function leaveOut(parts: Part[]): Repair[] {
  const keys = parts.map(({ key }) => key)
  const some = (one: string, many: string): string => (keys.length === 1 ? `${one} was` : `${keys.length} ${many} were`)
  const why = 'left out, since the provider refused the request'
  switch (parts[0]?.kind) {
    case 'reasoning':
      return [{ kind: 'reasoning', message: `Earlier reasoning was ${why}`, lessons: { blocks: keys } }]
    case 'attachment':
      return [
        { kind: 'attachments', message: `${some('An attachment', 'attachments')} ${why}`, lessons: { blocks: keys } },
      ]
    case 'words': {
      const message = `${some('An unanswered text or result', 'unanswered texts or results')} ${why}`
      return [{ kind: 'words', message, lessons: { words: keys } }]
    }
    default:
      return []
  }
}

function atMost(limit: number): Repair {
  const message = `The oldest attachments are left out, since the provider takes at most ${limit}`
  return { kind: 'attachments', message, lessons: { maxAttachments: limit } }
}

function lowerCaps({ failure: { kind, refusal }, sent, info }: Situation): Repair[] {
  const { cause, limit } = refusal!
  const cap = Math.min(capOf(sent, info), info?.maxOutputTokens ?? Infinity)
  const guesses = [cap / 4, cap / 16].map(Math.floor).filter((guess) => guess >= 256)
  let tries: Lessons[]
  if (kind === 'quota') tries = limit ? [{ affordableTokens: limit }] : []
  else if (kind === 'context_overflow') tries = limit ? [{ totalTokens: limit + promptTokens(sent) }] : []
  else if (cause === 'allowance' && limit) tries = promptTokens(sent) * 0.6 < limit ? [{ totalTokens: limit }] : []
  else tries = (limit ? [limit] : guesses).map((maxTokens) => ({ maxTokens }))
  return tries.map((lessons) => ({
    kind: 'output_cap',
    message: 'The cap on the output was lowered to what the provider allows',
    lessons,
  }))
}
