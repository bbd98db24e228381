/** The same conversation in the shape that the strictest chat templates take. No word of it is lost. */
import type { ModelRequest } from '../../core/request.ts'
import { callsOf, closeAbandonedCalls, textOf, type ContentBlock, type Message } from '../../frames/messages.ts'
import { systemBlocks } from '../../frames/params.ts'

const says = (role: 'user' | 'assistant', text: string): Message => ({ role, content: [{ type: 'text', text }] })

const ASSISTANT_BRIDGE = says('assistant', 'I have the results.')
const USER_BRIDGE = says('user', 'Go on.')

/**
 * It begins with the user, ends with the user or with results, and in between the user and the assistant take turns.
 * Messages of one role in a row are joined, and a few words stand in for a turn that is missing.
 */
export function takeTurns(messages: readonly Message[]): Message[] {
  const turns: Message[] = []
  for (const message of closeAbandonedCalls(messages, 'The call was not run.').flatMap(split)) {
    const last = turns.at(-1)
    if (!last && message.role === 'assistant') turns.push(USER_BRIDGE)
    if (last?.role === 'tool' && message.role === 'user') turns.push(ASSISTANT_BRIDGE)
    if (last?.role !== message.role) turns.push(message)
    else turns[turns.length - 1] = { role: last.role, content: [...sent(last), ...sent(message)] } as Message
  }
  const last = turns.at(-1)
  return last?.role === 'assistant' && callsOf(last).length === 0 ? [...turns, USER_BRIDGE] : turns
}

/** The system prompt at the start of the user's first message, for a model that has no other place for it. */
export function systemAsUser(request: ModelRequest): ModelRequest {
  const { system, ...params } = request.params
  const content: ContentBlock[] = systemBlocks(system).map(({ text }) => ({ type: 'text', text: `${text}\n\n` }))
  if (content.length === 0) return request
  const [first, ...later] = request.messages
  return first?.role === 'user'
    ? { messages: [{ ...first, content: [...content, ...first.content] }, ...later], params }
    : { messages: [{ role: 'user', content }, ...request.messages], params }
}

function sent(message: Message): Message['content'][number][] {
  const isInterrupted = message.role === 'assistant' && message.interrupted
  return isInterrupted ? message.content.filter(({ type }) => type === 'text') : message.content
}

/** An adapter drops a message that says nothing, and some send a result's attachments as a turn of the user's. */
function split(message: Message): Message[] {
  if (message.role !== 'tool') {
    const saysSomething = sent(message).some(({ type }) => type !== 'text' && type !== 'reasoning')
    return saysSomething || /\S/.test(textOf(message)) ? [message] : []
  }
  const attached: ContentBlock[] = []
  const content = message.content.map((result) => {
    if (typeof result.output === 'string' || result.output.every(({ text }) => text !== undefined)) return result
    const heading: ContentBlock = { type: 'text', text: `Attached to the result of ${result.name}:` }
    attached.push(heading, ...result.output.filter(({ text }) => text === undefined))
    const words = result.output.filter(({ text }) => text !== undefined)
    return { ...result, output: words.length > 0 ? words : 'The result is attached below.' }
  })
  return attached.length === 0
    ? [message]
    : [
        { role: 'tool', content },
        { role: 'user', content: attached },
      ]
}
