/** OpenAI's Chat Completions API. */
import type { ModelRequest } from '../../core/request.ts'
import type { ContentBlock, Message, TextBlock } from '../../frames/messages.ts'
import { chatEncoding } from '../../wire/chat.ts'
import { toContent, toSystem, toTools } from './openai.ts'
import { addResult, definedParams, demand, toCall, type Protocol, type Wire } from './protocol.ts'

function decode(body: Wire): ModelRequest {
  demand(Array.isArray(body.messages), "Missing required parameter: 'messages'")
  demand(body.tools?.length !== 0, "Invalid 'tools': empty array")
  demand(body.tools || !body.tool_choice, "'tool_choice' is only allowed when 'tools' are specified")
  const messages: Message[] = []
  const system: ContentBlock[] = []
  for (const { role, content, tool_calls: calls, tool_call_id: id } of body.messages as Wire[]) {
    const blocks = toContent(content)
    if (role === 'system' || role === 'developer') system.push(...blocks)
    else if (role === 'user') messages.push({ role, content: blocks })
    else {
      demand(role === 'assistant' || role === 'tool', `Invalid role "${role}"`)
      demand(
        blocks.every(({ type }) => type === 'text'),
        'Only a user message may hold an attachment',
      )
      demand(calls?.length !== 0, "Invalid 'tool_calls': empty array")
      const made = ((calls ?? []) as Wire[]).map((call) =>
        toCall(call.id, call.function?.name, call.function?.arguments),
      )
      if (role === 'tool') addResult(messages, id, blocks)
      else messages.push({ role, content: [...(blocks as TextBlock[]), ...made] })
    }
  }
  const params = definedParams({
    system: toSystem(system),
    tools: toTools(body.tools?.map((tool: Wire) => tool.function ?? {})),
    maxTokens: body.max_completion_tokens ?? body.max_tokens,
    temperature: body.temperature,
    stopSequences: body.stop && [body.stop].flat(),
  })
  return { messages, params }
}

export const chatProtocol: Protocol = {
  name: 'chat',
  path: /\/chat\/completions$/,
  rules: 'chat',
  decode,
  overflow(prompt, cap, window) {
    if (prompt + cap <= window) return undefined
    const message = `This model's maximum context length is ${window} tokens. However, you requested ${prompt + cap} tokens (${prompt} in the messages, ${cap} in the completion). Please reduce the length of the messages or completion.`
    return { message, code: 'context_length_exceeded', param: 'messages' }
  },
  encoding: chatEncoding,
}
