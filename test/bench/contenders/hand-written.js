/** The least that a tool loop can be: no validation, deadline, cancel or repair. */
import { MAX_TOKENS, MODELS, SYSTEM, TOOL } from '../task.js'

const { name, description, schema } = TOOL

export function anthropic(stream, save) {
  const tools = [{ name, description, input_schema: schema }]
  const settings = { model: MODELS.anthropic, max_tokens: MAX_TOKENS, system: SYSTEM, tools, stream: true }
  return async (prompt, onText) => {
    const messages = [{ role: 'user', content: prompt }]
    for (;;) {
      const content = []
      let json = ''
      await stream({ ...settings, messages }, (event) => {
        const block = content[event.index]
        if (event.type === 'content_block_start') content[event.index] = event.content_block
        else if (event.type === 'content_block_stop' && block.type === 'tool_use') {
          block.input = JSON.parse(json)
          json = ''
        } else if (event.delta?.type === 'input_json_delta') json += event.delta.partial_json
        else if (event.delta?.type === 'text_delta') {
          block.text += event.delta.text
          onText(event.delta.text)
        }
      })
      messages.push({ role: 'assistant', content })
      const calls = content.filter(({ type }) => type === 'tool_use')
      if (calls.length === 0) return
      const results = calls.map(({ id, input }) => ({ type: 'tool_result', tool_use_id: id, content: save(input) }))
      messages.push({ role: 'user', content: results })
    }
  }
}

export function chat(stream, save) {
  const tools = [{ type: 'function', function: { name, description, parameters: schema } }]
  const settings = { model: MODELS.chat, tools, stream: true, stream_options: { include_usage: true } }
  return async (prompt, onText) => {
    const messages = [
      { role: 'system', content: SYSTEM },
      { role: 'user', content: prompt },
    ]
    for (;;) {
      const calls = []
      let content = ''
      await stream({ ...settings, messages }, ({ choices }) => {
        const delta = choices[0]?.delta
        if (delta?.content) {
          content += delta.content
          onText(delta.content)
        }
        for (const { index, id, function: piece } of delta?.tool_calls ?? []) {
          calls[index] ??= { id, type: 'function', function: { name: piece.name, arguments: '' } }
          calls[index].function.arguments += piece.arguments
        }
      })
      messages.push({ role: 'assistant', content, tool_calls: calls })
      if (calls.length === 0) return
      for (const call of calls) {
        messages.push({ role: 'tool', tool_call_id: call.id, content: save(JSON.parse(call.function.arguments)) })
      }
    }
  }
}
