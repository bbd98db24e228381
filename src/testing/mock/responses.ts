/** OpenAI's Responses API. */
import type { ModelRequest } from '../../core/request.ts'
import type { AssistantBlock, Message, TextBlock } from '../../frames/messages.ts'
import { argumentsOf } from '../script.ts'
import { errorBody, toContent, toSystem, toTools, toUsage } from './openai.ts'
import { addResult, definedParams, demand, halves, named, toCall, type Protocol, type Wire } from './protocol.ts'

const INCOMPLETE: Record<string, string> = { max_tokens: 'max_output_tokens', refusal: 'content_filter' }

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
    if (type === 'function_call') addOutput(toCall(item.call_id, item.name, item.arguments))
    else if (type === 'function_call_output') addResult(messages, item.call_id, toContent(item.output))
    else if (type === 'reasoning') {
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

/** The two kinds of item that hold text, and what their events are called. */
const TEXT_ITEMS = {
  reasoning: {
    item: { id: 'rs_mock', type: 'reasoning', encrypted_content: 'bW9jaw==' },
    part: { type: 'summary_text' },
    list: 'summary',
    partEvent: 'reasoning_summary_part',
    textEvent: 'reasoning_summary_text',
  },
  text: {
    item: { id: 'msg_mock', type: 'message', role: 'assistant' },
    part: { type: 'output_text', annotations: [] },
    list: 'content',
    partEvent: 'content_part',
    textEvent: 'output_text',
  },
}

export const responsesProtocol: Protocol = {
  name: 'responses',
  path: '/responses',
  rules: 'responses',
  decode,
  overflow(prompt, _, window) {
    const message = 'Your input exceeds the context window of this model. Please adjust your input and try again.'
    return prompt > window ? { message, code: 'context_length_exceeded', param: 'input' } : undefined
  },
  stream(take, { model }, { idSuffix = '' }) {
    const items: Wire[] = []
    const head = { id: 'resp_mock', object: 'response', created_at: 0, model, error: null }
    let sequence = 0
    const emit = (type: string, data: Wire): string =>
      named(`response.${type}`, { sequence_number: sequence++, ...data })
    const open = (item: Wire): string =>
      emit('output_item.added', { output_index: items.length, item: { ...item, status: 'in_progress' } })
    const close = (item: Wire): string =>
      emit('output_item.done', { output_index: items.push({ ...item, status: 'completed' }) - 1, item: items.at(-1) })

    function* textItem(kind: keyof typeof TEXT_ITEMS): Generator<string> {
      const { item: plain, part, list, partEvent, textEvent } = TEXT_ITEMS[kind]
      const item = { ...plain, id: plain.id + idSuffix }
      const at = { item_id: item.id, output_index: items.length, [`${list}_index`]: 0 }
      let text: string | undefined
      for (const delta of take[kind]) {
        if (text === undefined) {
          yield open({ ...item, [list]: [] })
          yield emit(`${partEvent}.added`, { ...at, part: { ...part, text: '' } })
        }
        text = (text ?? '') + delta
        yield emit(`${textEvent}.delta`, { ...at, delta })
      }
      if (text === undefined) return
      yield emit(`${textEvent}.done`, { ...at, text })
      yield emit(`${partEvent}.done`, { ...at, part: { ...part, text } })
      yield close({ ...item, [list]: [{ ...part, text }] })
    }

    function* output(): Generator<string> {
      yield emit('created', { response: { ...head, status: 'in_progress', output: [] } })
      yield* textItem('reasoning')
      yield* textItem('text')
      for (const call of take.calls) {
        const item = { id: `fc_${call.id}${idSuffix}`, type: 'function_call', call_id: call.id, name: call.name }
        const at = { item_id: item.id, output_index: items.length }
        const whole = argumentsOf(call)
        yield open({ ...item, arguments: '' })
        for (const delta of halves(whole)) yield emit('function_call_arguments.delta', { ...at, delta })
        yield emit('function_call_arguments.done', { ...at, name: call.name, arguments: whole })
        yield close({ ...item, arguments: whole })
      }
    }

    function* ending(): Generator<string> {
      const reason = INCOMPLETE[take.reason]
      const status = reason ? 'incomplete' : 'completed'
      const usage = toUsage(take.usage, 'input', 'output')
      const response = { ...head, status, output: items, usage, incomplete_details: reason ? { reason } : null }
      yield emit(status, { response })
    }

    return { output: output(), ending }
  },
  errorBody,
  errorEvent: (failure) =>
    named('response.failed', { response: { id: 'resp_mock', status: 'failed', output: [], ...errorBody(failure) } }),
}
