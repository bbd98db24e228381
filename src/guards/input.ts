import { assertFunction } from '../core/checks.ts'
import { mapInput } from '../core/map-input.ts'
import type { Layer } from '../core/types.ts'
import { textOf, type Message, type UserMessage } from '../frames/messages.ts'
import type { Params } from '../frames/params.ts'
import { consult, type Guard } from './verdict.ts'

export type InputGuard<Context = any> = Guard<{ message: UserMessage; params: Params; context: Context }>

/**
 * A layer around a run that checks each user message, steering included, before it is stored or sent.
 * A stop ends the run with the reason `'blocked'`, and with the guard's words as its `detail`.
 *
 * @example
 * agent({ model, layers: [guardInput((text) => (text.length > 4000 ? { stop: 'Too long.' } : undefined))] })
 */
export function guardInput<Context = any>(guard: InputGuard<Context>): Layer<Context> {
  assertFunction(guard, 'guardInput: the guard')

  return mapInput<Context>(async (input, { request: { params }, run }) => {
    const about = { params, context: run?.scope?.context as Context, signal: run?.signal }
    const messages: Message[] = []
    for (const message of input.messages) {
      if (message.role !== 'user') {
        messages.push(message)
        continue
      }
      const words = textOf(message)
      const text = await consult(guard, words, { ...about, message })
      if (typeof text !== 'string') return text
      const attachments = message.content.filter(({ type }) => type !== 'text')
      messages.push(text === words ? message : { ...message, content: [...attachments, { type: 'text', text }] })
    }
    return { ...input, messages }
  })
}
