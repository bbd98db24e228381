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

/** Its last events repeat the whole text or arguments. */
export function responses(id, isCall, whole) {
  let sequence_number = 0
  const event = (fields) =>
    `event: ${fields.type}\ndata: ${JSON.stringify({ ...fields, sequence_number: sequence_number++ })}\n\n`
  const response = { id: `resp_${id}`, object: 'response', model: MODELS.responses, status: 'in_progress', output: [] }
  const part = (text) => ({ type: 'output_text', text, annotations: [] })
  const item = isCall
    ? { type: 'function_call', id: `fc_${id}`, call_id: `call_${id}`, name: TOOL.name, arguments: '' }
    : { type: 'message', id: `msg_${id}`, role: 'assistant', content: [] }
  const done = { ...item, status: 'completed', ...(isCall ? { arguments: whole } : { content: [part(whole)] }) }
  const place = { item_id: item.id, output_index: 0, ...(!isCall && { content_index: 0 }) }
  const usage = { input_tokens: 20, output_tokens: 10, total_tokens: 30 }
  return {
    opening: [
      event({ type: 'response.created', response }),
      event({ type: 'response.output_item.added', output_index: 0, item }),
      ...(isCall ? [] : [event({ type: 'response.content_part.added', ...place, part: part('') })]),
    ],
    eventOf: (delta) =>
      event({
        type: isCall ? 'response.function_call_arguments.delta' : 'response.output_text.delta',
        ...place,
        delta,
      }),
    get closing() {
      return [
        event({ type: 'response.output_item.done', output_index: 0, item: done }),
        event({ type: 'response.completed', response: { ...response, status: 'completed', output: [done], usage } }),
      ]
    },
  }
}

/** It sends a call whole. */
export function gemini(responseId, isCall, whole) {
  const usageMetadata = { promptTokenCount: 20, candidatesTokenCount: 10, totalTokenCount: 30 }
  function event(part, finishReason) {
    const candidates = [{ content: { role: 'model', parts: [part] }, finishReason, index: 0 }]
    return `data: ${JSON.stringify({ candidates, usageMetadata, modelVersion: MODELS.gemini, responseId })}\n\n`
  }
  return {
    opening: [],
    eventOf: (text) => (isCall ? '' : event({ text })),
    closing: [event(isCall ? { functionCall: { name: TOOL.name, args: JSON.parse(whole) } } : { text: '' }, 'STOP')],
  }
}
