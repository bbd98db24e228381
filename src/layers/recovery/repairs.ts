/** What to try after a refusal, beginning with what loses least. */
import type { ErrorContent } from '../../frames/types.ts'
import { attachmentsIn, partsOf, sizeOfBlocks, type Part } from './blocks.ts'
import { lowerCaps } from './caps.ts'
import type { Lessons } from './lessons.ts'
import type { Repair, Situation, Try } from './situation.ts'

export function isRefusal({ kind, refusal }: ErrorContent): boolean {
  return refusal !== undefined || kind === 'invalid_request' || kind === 'context_overflow'
}

const TURNS: Repair = {
  kind: 'turns',
  message: 'Messages were joined or bridged, so that the user and the assistant take turns',
  lessons: { alternates: true },
}

const NO_SYSTEM: Repair = {
  kind: 'system_prompt',
  message: "The system prompt is sent in the user's first message, since the model takes none",
  lessons: { hasNoSystem: true },
}

const NO_THINKING: Repair = {
  kind: 'reasoning',
  message: 'Thinking is off for the rest of the run, since the provider wants reasoning back that it cannot be given',
  lessons: { stopsThinking: true },
}

const together = (...repairs: Repair[][]): Try => ({ repairs: repairs.flat() })
const narrow = (...repairs: Repair[][]): Try => ({ repairs: repairs.flat(), isNarrow: true })

/** Each try is made by itself, so that only what cured the refusal is kept. The last is the most thorough. */
export function repairsFor(situation: Situation): Try[] {
  const { failure, given, unanswered, gone, isCompacted } = situation
  const { cause = failure.kind === 'context_overflow' ? 'context' : undefined, limit } = failure.refusal ?? {}
  const all = partsOf(given.messages)
  const of = (kind: Part['kind']): Part[] => all.filter((part) => part.kind === kind && !gone.has(part.key))
  const isUnanswered = ({ at }: Part): boolean => unanswered.has(at)
  const [reasoning, attachments] = [of('reasoning'), of('attachment')]
  const older = attachments.filter(({ at }) => at < given.messages.length - 1)
  const suspects = leaveOut(attachments.filter(isUnanswered))
  const words = of('words').filter((part) => isUnanswered(part) && !('reminder' in part.block))
  const results = words.filter(({ block }) => block.type === 'tool_result')
  const texts = words.filter(({ block }) => block.type === 'text')
  // An exchange that a request brought with it makes no sense in part.
  const isExchange = texts.some(({ at }) => given.messages[at]!.role === 'assistant')
  const oneText = isExchange ? [] : [texts.slice(-1), texts.slice(0, 1)]
  const largest = results.toSorted((a, b) => sizeOfBlocks([b.block]) - sizeOfBlocks([a.block])).slice(0, 1)

  const oldestFirst = [narrow(leaveOut(older.slice(0, Math.ceil(older.length / 2)))), narrow(leaveOut(older))]
  const anyAttachment = [
    together(suspects),
    ...oldestFirst,
    narrow(leaveOut(attachments.slice(older.length))),
    together(leaveOut(attachments)),
  ]
  const someWords = [
    ...[largest, results, ...oneText, texts].map((each) => narrow(leaveOut(each))),
    together(suspects, leaveOut(words)),
  ]
  const lastResort = [...someWords, together(leaveOut(attachments), leaveOut(words))]
  const tooLong = isCompacted ? [] : [together(suspects), ...someWords]

  switch (cause) {
    case 'output_cap':
    case 'allowance': {
      const mayBePrompt = failure.kind === 'context_overflow' || cause === 'allowance' || !limit
      return [...lowerCaps(situation).map((repair) => together([repair])), ...(mayBePrompt ? tooLong : [])]
    }
    case 'context':
      return [...lowerCaps(situation).map((repair) => together([repair])), ...tooLong]
    case 'system_prompt':
      return [together([NO_SYSTEM])]
    case 'turn_order':
    case 'tool_pairing':
      return [together([TURNS]), ...lastResort]
    case 'reasoning': {
      const turnStart = given.messages.findLastIndex(({ role }) => role === 'user')
      const earlier = reasoning.filter(({ at }) => at < turnStart)
      const isAgain = all.some(({ kind, key }) => kind === 'reasoning' && gone.has(key))
      const stale = (parts: Part[], dropsReasoning: Lessons['dropsReasoning']): Try =>
        together(leaveOut(parts).map((each) => (isAgain ? { ...each, lessons: { dropsReasoning } } : each)))
      const noThinking = [together([NO_THINKING]), together([NO_THINKING], leaveOut(reasoning))]
      return [stale(earlier, 'earlier'), stale(reasoning, 'all'), ...noThinking]
    }
    case 'attachment_count':
      return [together(limit ? [atMost(limit, situation)] : []), ...oldestFirst, ...lastResort]
    case 'request_size':
      return [together(suspects), ...oldestFirst, ...(isCompacted ? [] : lastResort)]
    case 'attachment':
      if (attachmentsIn(given.messages).length > 0) return [...anyAttachment, ...lastResort]
      break // Its words were misread.
    case 'setting':
      return [together(leaveOut(reasoning)), together(suspects), ...lastResort]
    case 'template':
    case undefined:
      break
    default:
      return [together(suspects), ...lastResort]
  }

  // The service has not yet taken the model's last reply as input, so that may be what an earlier run failed on.
  const replyAt = unanswered.size > 0 ? given.messages.findLastIndex(({ role }) => role === 'assistant') : -1
  const withReply = leaveOut([...new Set([...words, ...of('words').filter(({ at }) => at === replyAt)])])
  const reply = leaveOut(of('words').filter(({ at }) => at === replyAt))
  // With no status the refusal is not a service's, so no other shape would help.
  const shapes = failure.status || cause ? [[TURNS], leaveOut(reasoning)] : []
  return [
    ...shapes.map((repairs) => together(repairs)),
    ...anyAttachment,
    narrow(...shapes, leaveOut(attachments)),
    ...someWords,
    narrow(reply),
    narrow(leaveOut(attachments), leaveOut(words)),
    together(...shapes, leaveOut(attachments), withReply),
  ]
}

/** The first that leaves a call for each broad try after it. With too few for those, the last call is the most thorough. */
export function chooseTry(tries: Try[], callsLeft: number): Try | undefined {
  if (callsLeft <= 1) return callsLeft === 1 ? tries.at(-1) : undefined
  const broad = tries.filter(({ isNarrow }) => !isNarrow)
  return broad.length < callsLeft ? tries[0] : broad[0]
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

/** A limit that the pictures alone exceed says nothing of documents. */
function atMost(limit: number, { sent }: Situation): Repair {
  const types = ['image', 'document', 'audio', 'video']
  const limitedType = types.find((type) => attachmentsIn(sent.messages, type).length > limit) ?? 'all'
  const message = `The oldest attachments are left out, since the provider takes at most ${limit}`
  return { kind: 'attachments', message, lessons: { maxAttachments: limit, limitedType } }
}
