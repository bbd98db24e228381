/** A reply, which is one tool call or one text, as the server-sent events of each protocol. */
import { MODELS, TOOL } from '../task.js'

export function anthropic(id, isCall) {
  const event = (fields) => `event: ${fields.type}\ndata: ${JSON.stringify(fields)}\n\n`
  const usage = { input_tokens: 20, cache_creation_input_tokens: 0, cache_read_input_tokens: 0, output_tokens: 1 }
  const message = { id: `msg_${id}`, type: 'message', role: 'assistant', model: MODELS.anthropic, content: [] }
  const block = isCall
    ? { type: 'tool_use', id: `toolu_${id}`, name: TOOL.name, input: {} }
    : { type: 'text', text: '' }
  const outcome = { stop_reason: isCall ? 'tool_use' : 'end_turn', stop_sequence: null }
  return {
    opening: [
      event({ type: 'message_start', message: { ...message, stop_reason: null, stop_sequence: null, usage } }),
      event({ type: 'content_block_start', index: 0, content_block: block }),
    ],
    eventOf(piece) {
      const delta = isCall ? { type: 'input_json_delta', partial_json: piece } : { type: 'text_delta', text: piece }
      return event({ type: 'content_block_delta', index: 0, delta })
    },
    closing: [
      event({ type: 'content_block_stop', index: 0 }),
      event({ type: 'message_delta', delta: outcome, usage: { output_tokens: 10 } }),
      event({ type: 'message_stop' }),
    ],
  }
}

export function chat(id, isCall) {
  const [object, created, model] = ['chat.completion.chunk', 1_800_000_000, MODELS.chat]
  const event = (choices, usage = null) =>
    `data: ${JSON.stringify({ id: `chatcmpl-${id}`, object, created, model, choices, usage })}\n\n`
  const chunk = (delta, finish_reason = null) => event([{ index: 0, delta, logprobs: null, finish_reason }])
  const call = { index: 0, id: `call_${id}`, type: 'function', function: { name: TOOL.name, arguments: '' } }
  return {
    opening: [chunk({ role: 'assistant', ...(isCall ? { content: null, tool_calls: [call] } : { content: '' }) })],
    eventOf: (piece) =>
      chunk(isCall ? { tool_calls: [{ index: 0, function: { arguments: piece } }] } : { content: piece }),
    closing: [
      chunk({}, isCall ? 'tool_calls' : 'stop'),
      event([], { prompt_tokens: 20, completion_tokens: 10, total_tokens: 30 }),
      'data: [DONE]\n\n',
    ],
  }
}
