/** How each protocol asks for a run, and how it shows a chat. */
import { toFrames } from '../../core/compose.ts'
import { toolResult } from '../../frames/factories.ts'
import type { Frames } from '../../frames/types.ts'
import { isEmpty } from '../../sessions/conversation.ts'
import { agUiEvents, type AgUiEvent } from '../ag-ui/events.ts'
import { agUiMessages } from '../ag-ui/messages.ts'
import { readAgUiInput } from '../ag-ui/read.ts'
import { refuse } from '../errors.ts'
import { invalid, list, object, oneOf, type Fields } from '../fields.ts'
import { notWaiting } from '../replies.ts'
import { confineToolChoice } from '../settings.ts'
import { uiChunks } from '../ui/chunks.ts'
import { foldChunks } from '../ui/fold.ts'
import { toUserParts } from '../ui/parts.ts'
import { readReplies, readUserParts } from '../ui/read.ts'
import { UI_HEADERS } from '../ui/stream.ts'
import type { UIMessage } from '../ui/types.ts'
import type { OpenChat } from './chats.ts'
import { terminalOf, type Exchange } from './log.ts'
import { readId } from './names.ts'
import type { Sent } from './plan.ts'
import { withoutBlanks } from './questions.ts'

/** The chat, and the frames of its last run, which a page follows. */
export interface Following extends OpenChat {
  id: string
  frames: Frames
  aiSdk: 6 | 7
}

export interface ChatProtocol {
  read(body: Fields): { chat: string; sent: Sent; respond(chat: Following, isNew: boolean): AsyncIterable<object> }
  /** The last answer from its start, which takes the place of whatever the page has of it. */
  replay(chat: Following): AsyncIterable<object>
  history(exchanges: Exchange[]): Promise<object[]>
  sse: { headers?: Record<string, string>; done?: boolean }
}

const NOT_RUN = 'The call was not run: a new message came first.'

/** Where the user went on instead of answering, the calls that waited are closed, as they are for the model. */
function settled({ runs, ...exchange }: Exchange): Exchange {
  const last = runs.at(-1)!
  const terminal = terminalOf(last)
  if (terminal?.type !== 'END' || !terminal.content?.pending) return { ...exchange, runs }
  const closed = terminal.content.pending.map((call) => toolResult(call, NOT_RUN, { isError: true }))
  const frames = [...closed, { type: 'END', content: { reason: 'end' } } as const]
  return { ...exchange, runs: [...runs, { id: `${last.id}-closed`, createdAt: last.createdAt, frames }] }
}

const allSettled = (exchanges: Exchange[]): Exchange[] => [
  ...exchanges.slice(0, -1).map(settled),
  ...exchanges.slice(-1),
]

function userMessage(id: unknown, parts: unknown, metadata: unknown, path: string): UIMessage {
  const content = readUserParts(parts, `${path}.parts`)
  if (isEmpty({ role: 'user', content })) invalid(path, 'must not be empty')
  return { id: readId(id, `${path}.id`), role: 'user', parts, ...(metadata != null && { metadata }) } as UIMessage
}

function followAnswer({ exchanges, frames, aiSdk }: Following, isContinued = false): AsyncIterable<object> {
  const { id: messageId, runs } = exchanges.at(-1)!
  const followed = [...runs.slice(0, -1), { ...runs.at(-1)!, frames }]
  return uiChunks(followed, { aiSdk, messageId, createdAt: runs[0]!.createdAt, isContinued, canAttach: true })
}

const ui: ChatProtocol = {
  sse: { headers: UI_HEADERS, done: true },
  replay: followAnswer,

  read(body) {
    // A page need not send what the server has, so `message` may stand for the last of `messages`.
    const given =
      body.message === undefined ? list(body.messages, 'messages', object) : [object(body.message, 'message')]
    const pathOf = (at: number): string => (body.message === undefined ? `messages[${at}]` : 'message')
    const last = given.at(-1) ?? invalid('messages', 'must not be empty')
    const isContinued = oneOf(last.role, `${pathOf(given.length - 1)}.role`, ['user', 'assistant']) === 'assistant'
    const from = given.findLastIndex(({ role }) => role !== 'user') + 1
    const sent: Sent = {
      messages: given
        .slice(from)
        .map(({ id, parts, metadata }, at) => userMessage(id, parts, metadata, pathOf(from + at))),
      regenerates: body.trigger === 'regenerate-message' || body.messageId === last.id,
      replies: readReplies(isContinued ? last.parts : [], `${pathOf(given.length - 1)}.parts`),
      answers: isContinued ? readId(last.id, `${pathOf(given.length - 1)}.id`) : undefined,
    }
    function respond(chat: Following, isNew: boolean): AsyncIterable<object> {
      if (!isNew && isContinued) notWaiting()
      if (!isNew && chat.exchanges.at(-1)!.messages.at(-1)!.id !== last.id) {
        refuse(409, 'conflict', 'This message has been answered, and the chat has gone on.')
      }
      return followAnswer(chat, isContinued)
    }
    return { chat: readId(body.id, 'id'), sent, respond }
  },

  async history(exchanges) {
    const shown = allSettled(exchanges).map(async ({ id: messageId, messages, runs }) => [
      ...messages.map(withoutBlanks),
      await foldChunks(uiChunks(runs, { aiSdk: 7, messageId, createdAt: runs[0]!.createdAt })),
    ])
    return (await Promise.all(shown)).flat()
  },
}

/** AG-UI cannot take a message back, so a replay begins with the thread as it was before the run. */
async function* agUiReplay({ id: threadId, exchanges, frames }: Following, runId?: string): AsyncGenerator<AgUiEvent> {
  const last = exchanges.at(-1)
  const run = last?.runs.at(-1)
  const before = last
    ? [...exchanges.slice(0, -1), { ...last, runs: [...last.runs.slice(0, -1), { ...run!, frames: [] }] }]
    : []
  for await (const event of agUiEvents(frames, { threadId, runId }, run?.id)) {
    yield event
    if (event.type === 'RUN_STARTED') yield { type: 'MESSAGES_SNAPSHOT', messages: await agUi.history(before) }
  }
}

const agUi: ChatProtocol = {
  sse: {},
  replay: agUiReplay,

  read(body) {
    const { ids, turns, context, tools, replies } = readAgUiInput(body)
    const from = turns.findLastIndex((turn) => turn?.role === 'assistant' || turn?.role === 'tool') + 1
    const messages = turns.flatMap((turn, at) => {
      if (at < from || turn?.role !== 'user') return []
      return [userMessage((body.messages as Fields[])[at]!.id, toUserParts(turn.content), undefined, `messages[${at}]`)]
    })
    const regenerates = (Object(body.forwardedProps) as Fields).regenerate === true
    const settings = { ...confineToolChoice({ tools }), systemSuffix: context.join('\n\n') }
    return {
      chat: readId(body.threadId, 'threadId'),
      sent: { messages, regenerates, replies, settings, isLooking: turns.length === 0 },
      respond: (chat, isNew) =>
        isNew ? agUiEvents(chat.frames, ids, chat.exchanges.at(-1)!.runs.at(-1)!.id) : agUiReplay(chat, ids.runId),
    }
  },

  async history(exchanges) {
    const shown = allSettled(exchanges).map(({ messages, runs }) =>
      agUiMessages(
        messages.map(withoutBlanks),
        runs.map((run) => ({ ...run, frames: toFrames(run.frames) })),
      ),
    )
    return (await Promise.all(shown)).flat()
  },
}

export const PROTOCOLS = { ui, 'ag-ui': agUi }
