/** A reply as the server-sent events of each protocol, with the fields that the services send. */
import { MODELS, TOOL } from '../task.js'

const named = (event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`

export function* anthropic({ id, isCall, pieces }) {
  const usage = { input_tokens: 20, cache_creation_input_tokens: 0, cache_read_input_tokens: 0, output_tokens: 1 }
  const message = { id: `msg_${id}`, type: 'message', role: 'assistant', model: MODELS.anthropic, content: [] }
  const block = isCall
    ? { type: 'tool_use', id: `toolu_${id}`, name: TOOL.name, input: {} }
    : { type: 'text', text: '' }
  yield named({ type: 'message_start', message: { ...message, stop_reason: null, stop_sequence: null, usage } })
  yield named({ type: 'content_block_start', index: 0, content_block: block })
  for (const piece of pieces) {
    const delta = isCall ? { type: 'input_json_delta', partial_json: piece } : { type: 'text_delta', text: piece }
    yield named({ type: 'content_block_delta', index: 0, delta })
  }
  yield named({ type: 'content_block_stop', index: 0 })
  const delta = { stop_reason: isCall ? 'tool_use' : 'end_turn', stop_sequence: null }
  yield named({ type: 'message_delta', delta, usage: { output_tokens: 10 } })
  yield named({ type: 'message_stop' })
}

export function* chat({ id, isCall, pieces }) {
  const data = (choices, usage = null) =>
    `data: ${JSON.stringify({ id: `chatcmpl-${id}`, object: 'chat.completion.chunk', created: 1_800_000_000, model: MODELS.chat, choices, usage })}\n\n`
  const chunk = (delta, finish_reason = null) => data([{ index: 0, delta, logprobs: null, finish_reason }])
  const call = { index: 0, id: `call_${id}`, type: 'function', function: { name: TOOL.name, arguments: '' } }
  yield chunk(isCall ? { role: 'assistant', content: null, tool_calls: [call] } : { role: 'assistant', content: '' })
  for (const piece of pieces) {
    yield chunk(isCall ? { tool_calls: [{ index: 0, function: { arguments: piece } }] } : { content: piece })
  }
  yield chunk({}, isCall ? 'tool_calls' : 'stop')
  yield data([], { prompt_tokens: 20, completion_tokens: 10, total_tokens: 30 })
  yield 'data: [DONE]\n\n'
}
