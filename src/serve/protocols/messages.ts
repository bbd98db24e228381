/** Anthropic's Messages API. Fields that are not read here have no effect. */
import type { Params } from '../../frames/params.ts'
import { messagesEncoding, NO_THREAD } from '../../wire/messages.ts'
import { refuse } from '../errors.ts'
import { boolean, count, fieldsOf, invalid, list, name, object, oneOf, optional, type Fields } from '../fields.ts'
import { CLIENT_SETTINGS, readEffort, readSampling } from '../settings.ts'
import { needsState, toRequest } from './conversation.ts'
import { readMessage, readSystem } from './messages-content.ts'
import { readMessagesTool } from './messages-tools.ts'
import { modelCall } from './model-reply.ts'
import type { CallContext, HttpCall } from './protocol.ts'

export function readMessagesCall(body: Fields, { allowedSettings }: CallContext): HttpCall {
  const field = fieldsOf(body)
  if (body.container) needsState('container', 'leave it out')
  if (fieldsOf(body.thread, 'thread')('type', name) === 'continue') {
    refuse(404, NO_THREAD, 'thread needs stored state, and this server keeps none: send the whole conversation.')
  }
  if (field('mcp_servers', (servers, path) => list(servers, path, object))?.length) {
    invalid('mcp_servers', 'is not supported: this server runs no tools but those of its agents')
  }
  const turns = list(body.messages, 'messages', readMessage).flat()
  const { messages, params } = toRequest([readSystem(body.system ?? '', 'system'), ...turns])
  const config = fieldsOf(body.output_config, 'output_config')
  const isSerial = fieldsOf(body.tool_choice, 'tool_choice')('disable_parallel_tool_use', boolean)
  const settings: Params = {
    tools: field('tools', (tools, path) =>
      list(tools, path, (tool, at) => readMessagesTool(tool, at, allowedSettings)).flat(),
    ),
    toolChoice: field('tool_choice', readChoice),
    maxTokens: field('max_tokens', count),
    temperature: field('temperature', CLIENT_SETTINGS.temperature),
    stopSequences: field('stop_sequences', CLIENT_SETTINGS.stopSequences),
    reasoning: readThinking(optional(body.thinking, 'thinking', object), config('effort', readEffort)),
    outputSchema: config('format', readFormat) ?? field('output_format', readFormat),
    ...readSampling(field, allowedSettings),
    ...(isSerial !== undefined && { parallelToolCalls: !isSerial }),
  }
  return modelCall(body, { messages, params: { ...params, ...settings } }, { encoding: messagesEncoding })
}

function readChoice(value: unknown, path: string): Params['toolChoice'] {
  const choice = object(value, path)
  const type = oneOf(choice.type, `${path}.type`, ['auto', 'any', 'tool', 'none'])
  if (type === 'tool') return { name: name(choice.name, `${path}.name`) }
  return type === 'any' ? 'required' : type
}

function readThinking(thinking: Fields | undefined, effort: Params['reasoning']): Params['reasoning'] {
  if (!thinking) return effort
  const type = oneOf(thinking.type, 'thinking.type', ['enabled', 'adaptive', 'between_tools', 'disabled'])
  if (type === 'disabled') return false
  return {
    ...effort,
    ...(type === 'enabled' && { budgetTokens: count(thinking.budget_tokens, 'thinking.budget_tokens') }),
  }
}

function readFormat(value: unknown, path: string): Params['outputSchema'] {
  const format = object(value, path)
  oneOf(format.type, `${path}.type`, ['json_schema'])
  return { name: 'answer', schema: object(format.schema, `${path}.schema`) }
}
