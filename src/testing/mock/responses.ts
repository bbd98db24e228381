/** OpenAI's Responses API. */
import type { ModelRequest } from '../../core/request.ts'
import type { AssistantBlock, Message, TextBlock } from '../../frames/messages.ts'
import { responsesEncoding } from '../../wire/responses.ts'
import { argumentsIn, formOf, isAnswer, isClientCall } from '../../wire/responses-calls.ts'
import { toContent, toSystem, toTools } from './openai.ts'
import { addResult, definedParams, demand, toCall, type Protocol, type Wire } from './protocol.ts'

function decode(body: Wire): ModelRequest {
  const items: Wire[] = typeof body.input === 'string' ? [{ role: 'user', content: body.input }] : body.input
  demand(Array.isArray(items), "Missing required parameter: 'input'")
  const messages: Message[] = []
  const system = toContent(body.instructions)

  /** The items of one model turn are one message. */
  function addOutput(...content: AssistantBlock[]): void {
    const last = messages.at(-1)
    if (last?.role === 'assistant') last.content.push(...content)
    else messages.push({ role: 'assistant', content })
  }

  for (const [index, item] of items.entries()) {
    const { type = 'message', role, content } = item
    if (isClientCall(item)) {
      const { tool, isNamed } = formOf(item.type)
      addOutput(toCall(item.call_id, isNamed ? item.name : tool, argumentsIn(item)!))
    } else if (isAnswer(item) && item.call_id) {
      const isParts = type !== 'shell_call_output' && type !== 'tool_search_output'
      const content = toContent(isParts ? item.output : JSON.stringify(item.output ?? item.tools))
      addResult(messages, item.call_id, content, item.status === 'failed')
    } else if (type === 'reasoning') {
      const next = items[index + 1]
      demand(next && (next.role ?? 'assistant') === 'assistant', 'A reasoning item needs the item that followed it')
      demand(body.store !== false || item.encrypted_content, `Item ${item.id} was not stored, since store is false`)
      demand(Array.isArray(item.summary), "Missing required parameter: 'summary'")
      addOutput({ type: 'reasoning', text: toSystem(toContent(item.summary)) ?? '' })
    } else if (type === 'message') {
      const wrong = role === 'assistant' ? 'input_text' : 'output_text'
      const isRight = typeof content === 'string' || content.every((part: Wire) => ![wrong, 'text'].includes(part.type))
      demand(isRight, `Invalid type of text part in a message of the ${role}`)
      if (role === 'assistant') addOutput(...(toContent(content) as TextBlock[]))
      else if (role === 'user') messages.push({ role, content: toContent(content) })
      else {
        demand(role === 'system' || role === 'developer', `Invalid role "${role}"`)
        system.push(...toContent(content))
      }
    }
  }
  const params = definedParams({
    system: toSystem(system),
    tools: toTools(body.tools?.filter(({ type }: Wire) => type === 'function')),
    maxTokens: body.max_output_tokens,
    temperature: body.temperature,
  })
  return { messages, params }
}

export const responsesProtocol: Protocol = {
  name: 'responses',
  path: /\/responses$/,
  rules: 'responses',
  decode,
  overflow(prompt, _, window) {
    const message = 'Your input exceeds the context window of this model. Please adjust your input and try again.'
    return prompt > window ? { message, code: 'context_length_exceeded', param: 'input' } : undefined
  },
  encoding: responsesEncoding,
}
