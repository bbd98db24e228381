/** OpenAI's Responses API, without stored responses. Fields that are not read here have no effect. */
import type { Params } from '../../frames/params.ts'
import type { Head } from '../../wire/reply.ts'
import { callItem, messageId, responsesEncoding, type ResponsesItem } from '../../wire/responses.ts'
import { count, fieldsOf, string, type Fields } from '../fields.ts'
import type { Memory } from '../memory.ts'
import { CLIENT_SETTINGS, readEffort, readFormat, readSampling } from '../settings.ts'
import { needsState, toRequest } from './conversation.ts'
import { modelCall, type Reply } from './model-reply.ts'
import type { CallContext, HttpCall } from './protocol.ts'
import { readInput } from './responses-input.ts'
import { createClientTools, type ClientTools } from './responses-tools.ts'

const STATEFUL_FIELDS = {
  previous_response_id: 'send the whole conversation in input',
  conversation: 'send the whole conversation in input',
  prompt: 'send the prompt as instructions',
  background: 'wait for the response, or stream it',
}

export function readResponsesCall(body: Fields, { allowedSettings, memory }: CallContext): HttpCall {
  for (const [key, remedy] of Object.entries(STATEFUL_FIELDS)) if (body[key]) needsState(key, remedy)
  const field = fieldsOf(body)
  const tools = createClientTools(allowedSettings)
  field('tools', (value, path) => tools.declare(value, path))
  const instructions = field('instructions', string)
  const turns = readInput(body.input, tools, memory)
  const { messages, params } = toRequest([{ role: 'system', text: instructions ?? '' }, ...turns], 'input')
  const settings: Params = {
    ...tools.choose(body.tool_choice ?? undefined, 'tool_choice'),
    maxTokens: field('max_output_tokens', count),
    temperature: field('temperature', CLIENT_SETTINGS.temperature),
    reasoning: fieldsOf(body.reasoning, 'reasoning')('effort', readEffort),
    outputSchema: fieldsOf(body.text, 'text')('format', readFormat),
    ...readSampling(field, allowedSettings),
  }
  const echo = {
    instructions: instructions ?? null,
    metadata: body.metadata ?? {},
    parallel_tool_calls: settings.parallelToolCalls ?? true,
    temperature: settings.temperature ?? null,
    top_p: settings.topP ?? null,
    tool_choice: body.tool_choice ?? 'auto',
    tools: body.tools ?? [],
    text: body.text ?? { format: { type: 'text' } },
    store: false,
  }
  const adapt = (reply: Reply, head: Head): Reply =>
    toItems(reply, head, tools, body.store === false ? undefined : memory)
  return modelCall(
    body,
    { messages, params: { ...params, ...settings } },
    { encoding: responsesEncoding, head: { echo }, adapt },
  )
}

/** Unless it is told `store: false`, the AI SDK sends an earlier item back as its id alone, so each is kept. */
async function* toItems(reply: Reply, head: Head, tools: ClientTools, memory: Memory | undefined): Reply {
  const items: { type: string; text: string; call?: ResponsesItem }[] = []
  for await (const piece of reply) {
    if (piece.type === 'end') {
      // The Agents SDK answers a response that has no output by sending the request again.
      if (items.length === 0) {
        items.push({ type: 'text', text: '' })
        yield { type: 'text', text: '' }
      }
      for (const [at, { text, call }] of items.entries()) {
        const item = call ?? { id: messageId(head, at), role: 'assistant', content: text }
        memory?.set(item.id!, JSON.stringify(item))
      }
      // Typed clients require these two counts.
      yield { ...piece, usage: { cacheReadTokens: 0, reasoningTokens: 0, ...piece.usage } }
    } else if (piece.type === 'call') {
      const call = tools.toWire(piece)
      items.push({ type: 'call', text: '', call: callItem(head, items.length, call) })
      yield call
    } else if (piece.type === 'citation') {
      if (!piece.source.url && !piece.source.fileId) continue
      if (items.at(-1)?.type !== 'text') items.push({ type: 'text', text: '' })
      yield piece
    } else {
      if (items.at(-1)?.type !== piece.type) items.push({ type: piece.type, text: '' })
      items.at(-1)!.text += piece.text
      yield piece
    }
  }
}
