/** Google's Gemini API and Vertex AI. */
import type { ModelRequest } from '../../core/request.ts'
import { callsOf, mediaKind, type AssistantBlock, type ContentBlock, type Message } from '../../frames/messages.ts'
import { geminiEncoding } from '../../wire/gemini.ts'
import { inCamelCase } from '../requests/gemini.ts'
import { addResult, definedParams, demand, type Protocol, type Wire } from './protocol.ts'

function toContent({ text, inlineData, fileData }: Wire): ContentBlock {
  if (typeof text === 'string') return { type: 'text', text }
  demand(inlineData ?? fileData, 'A part of a user needs text, inlineData, fileData or a functionResponse')
  const { mimeType: mediaType = '', data, fileUri: url } = inlineData ?? fileData
  return { type: mediaKind(mediaType), mediaType, ...(url ? { url } : { data }) }
}

function toAssistantBlock({ text, thought, functionCall }: Wire, id: string): AssistantBlock {
  if (!functionCall) return text && !thought ? { type: 'text', text } : { type: 'reasoning', text: text ?? '' }
  return { type: 'tool_call', id: functionCall.id ?? id, name: functionCall.name, input: functionCall.args ?? {} }
}

function addContent(messages: Message[], { role, parts }: Wire, index: number): void {
  demand(Array.isArray(parts) && parts.length > 0, 'contents.parts must not be empty.')
  if (role === 'model') {
    const content = parts.map((part, at) => toAssistantBlock(part, `unnamed_${index}_${at}`))
    return void messages.push({ role: 'assistant', content })
  }
  // Results that have no ids answer the calls in their order.
  const caller = messages.at(-1)
  const calls = caller?.role === 'assistant' ? callsOf(caller) : []
  for (const [at, { id, response }] of parts.flatMap((part) => part.functionResponse ?? []).entries()) {
    const output = response?.output ?? response?.error ?? response
    const text = typeof output === 'string' ? output : JSON.stringify(output ?? {})
    addResult(messages, id ?? calls[at]?.id, [{ type: 'text', text }], response?.error !== undefined)
  }
  const content = parts.filter((part) => !part.functionResponse).map(toContent)
  if (content.length > 0) messages.push({ role: 'user', content })
}

function decode(given: Wire): ModelRequest {
  const { contents, systemInstruction, tools, generationConfig: config = {} }: Wire = inCamelCase(given)
  demand(Array.isArray(contents), 'contents is not specified')
  const messages: Message[] = []
  contents.forEach((content, index) => addContent(messages, content, index))
  const functions = (tools as Wire[] | undefined)?.flatMap((tool): Wire[] => tool.functionDeclarations ?? [])
  const params = definedParams({
    system: systemInstruction?.parts?.map(({ text }: Wire) => text).join('\n\n'),
    tools: functions?.map(({ name, description, parameters, parametersJsonSchema }) => ({
      name,
      description,
      inputSchema: parametersJsonSchema ?? parameters,
    })),
    maxTokens: config.maxOutputTokens,
    temperature: config.temperature,
    stopSequences: config.stopSequences,
  })
  return { messages, params }
}

export const geminiProtocol: Protocol = {
  name: 'gemini',
  path: /\/(?<model>[^/]+):(?:streamGenerateContent|(?<whole>generateContent))$/,
  rules: 'gemini',
  decode,
  overflow(prompt, _, window) {
    const message = `The input token count (${prompt}) exceeds the maximum number of tokens allowed (${window}).`
    return prompt > window ? { message } : undefined
  },
  encoding: geminiEncoding,
}
