/**
 * The user's words. A guard may stop or change them, so the log takes them only once the agent has stored them, and
 * only as far as it has. Until then a logged message has a blank for each text and file, and the runner has the words.
 */
import { textOf, type ContentBlock, type UserMessage } from '../../frames/messages.ts'
import { isDeepEqual } from '../../platform/equal.ts'
import { readTranscript } from '../../sessions/read-session.ts'
import type { History } from '../../sessions/store.ts'
import { toUserParts } from '../ui/parts.ts'
import { readUserParts } from '../ui/read.ts'
import type { UIMessage, UIPart } from '../ui/types.ts'
import { terminalOf, type ChatLog, type Exchange } from './log.ts'
import type { Runner } from './runners.ts'

const NOT_KEPT: UIPart = { type: 'text', text: '[This message was not kept.]' }

/** The id, in the agent's session, of the user message that began an exchange. */
export const questionId = (exchange: string): string => `${exchange}-question`

const isSaid = (part: UIPart): boolean => part.type === 'file' || (part.type === 'text' && part.text !== '')
const isBlank = (part: UIPart): boolean => isSaid(part) && !(part.type === 'text' ? 'text' in part : 'url' in part)
const hasBlank = ({ parts }: UIMessage): boolean => parts.some(isBlank)

export function blanked(message: UIMessage): UIMessage {
  const blank = ({ text: _, url: __, filename: ___, ...rest }: Record<string, unknown>): UIPart => rest as UIPart
  return { ...message, parts: message.parts.map((part) => (isSaid(part) ? blank(part) : part)) }
}

/** For the page, where the words are lost. */
export function withoutBlanks(message: UIMessage): UIMessage {
  return hasBlank(message) ? withWords(message, [NOT_KEPT]) : message
}

function withWords(message: UIMessage, words: UIPart[]): UIMessage {
  return { ...message, parts: [...words, ...message.parts.filter((part) => !isSaid(part))] }
}

/** The one message that the agent gets for these. */
export function toQuestion(messages: readonly UIMessage[]): UserMessage {
  const parts = messages.flatMap((message) => message.parts.filter((part) => !isBlank(part)))
  return { role: 'user', content: readUserParts(parts, 'parts') }
}

/**
 * An exchange, after those before it that were stopped before the agent had stored them. They are still on the page,
 * so they are asked with it. One that a guard refused must not follow.
 */
export function askedTogether(exchanges: Exchange[], at: number, stored: Pick<Set<string>, 'has'>): Exchange[] {
  const isUnheard = ({ id, runs }: Exchange): boolean =>
    !stored.has(questionId(id)) && terminalOf(runs[0])?.type === 'ABORT'
  return exchanges.slice(exchanges.slice(0, at).findLastIndex((each) => !isUnheard(each)) + 1, at + 1)
}

/** Fills the blanks whose words can be found. It gives the exchanges that the agent has stored, and the log now may. */
export async function fillBlanks(
  { exchanges }: ChatLog,
  session: string,
  { store, runner }: { store: Pick<History, 'read'>; runner: Runner },
): Promise<Exchange[]> {
  const isWanted = ({ messages }: Exchange): boolean => messages.some(hasBlank)
  if (!exchanges.some(isWanted)) return []
  const questions = new Map((await readTranscript(store, session)).messages.map(({ id, message }) => [id, message]))
  const kept: Exchange[] = []
  for (const [at, exchange] of [...exchanges.entries()].reverse()) {
    const stored = questions.get(questionId(exchange.id)) as UserMessage | undefined
    if (!isWanted(exchange) || (!stored && wasBlocked(exchange))) continue
    const sent = await runner.question(exchange.id)
    // What a layer has only added to a question is not the user's to see.
    const question = sent && (!stored || holdsAll(stored, sent)) ? sent : stored
    const filled = question ? fill(askedTogether(exchanges, at, questions), question.content) : []
    if (stored) kept.push(...filled)
  }
  return kept
}

function wasBlocked({ runs }: Exchange): boolean {
  const terminal = terminalOf(runs.at(-1))
  return terminal?.type === 'END' && terminal.content?.reason === 'blocked'
}

function holdsAll(stored: UserMessage, sent: UserMessage): boolean {
  return sent.content.every((block) =>
    block.type === 'text'
      ? textOf(stored).includes(block.text)
      : stored.content.some((each) => isDeepEqual(toUserParts([each]), toUserParts([block]))),
  )
}

/** Gives the exchanges that it has filled. If a guard has changed the question's shape, its last message gets all of it. */
function fill(together: Exchange[], content: ContentBlock[]): Exchange[] {
  const words = toUserParts(content)
  const places = together.flatMap(({ messages }) => messages.flatMap(({ parts }) => parts.filter(isSaid)))
  if (places.length === words.length && places.every(({ type }, at) => type === words[at]!.type)) {
    const next = (part: UIPart): UIPart => (isSaid(part) ? ({ ...part, ...words.shift() } as UIPart) : part)
    for (const each of together) each.messages = each.messages.map((old) => ({ ...old, parts: old.parts.map(next) }))
    return together
  }
  const last = together.at(-1)!
  last.messages = [...last.messages.slice(0, -1).map(withoutBlanks), withWords(last.messages.at(-1)!, words)]
  return [last]
}
