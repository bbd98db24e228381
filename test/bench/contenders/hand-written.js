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

export function responses(stream, save) {
  const tools = [{ type: 'function', name, description, parameters: schema }]
  const settings = { model: MODELS.responses, instructions: SYSTEM, tools, stream: true, store: false }
  return async (prompt, onText) => {
    const input = [{ role: 'user', content: prompt }]
    for (;;) {
      const items = []
      await stream({ ...settings, input }, (event) => {
        if (event.type === 'response.output_text.delta') onText(event.delta)
        else if (event.type === 'response.output_item.done') items.push(event.item)
      })
      input.push(...items)
      const calls = items.filter(({ type }) => type === 'function_call')
      if (calls.length === 0) return
      for (const call of calls) {
        input.push({ type: 'function_call_output', call_id: call.call_id, output: save(JSON.parse(call.arguments)) })
      }
    }
  }
}

export function gemini(stream, save) {
  const tools = [{ functionDeclarations: [{ name, description, parametersJsonSchema: schema }] }]
  const settings = { systemInstruction: { parts: [{ text: SYSTEM }] }, tools }
  return async (prompt, onText) => {
    const contents = [{ role: 'user', parts: [{ text: prompt }] }]
    for (;;) {
      const calls = []
      await stream({ ...settings, contents }, ({ candidates }) => {
        for (const part of candidates[0].content.parts) {
          if (part.functionCall) calls.push(part)
          else if (part.text) onText(part.text)
        }
      })
      if (calls.length === 0) return
      const parts = calls.map(({ functionCall }) => ({
        functionResponse: { name, response: { output: save(functionCall.args) } },
      }))
      contents.push({ role: 'model', parts: calls }, { role: 'user', parts })
    }
  }
}
