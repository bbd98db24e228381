/** The `input` of a Responses request. */
import type { AssistantBlock, ContentBlock, TextBlock } from '../../frames/messages.ts'
import { formOf, isClientCall } from '../../wire/responses-calls.ts'
import { invalid, list, name, object, oneOf, optional, string, type Fields } from '../fields.ts'
import type { Memory } from '../memory.ts'
import { needsState, readArguments, readMedia, readParts, readText, systemTurn, toOutput } from './conversation.ts'
import type { Turn } from './conversation.ts'
import { readToolName, type ClientTools } from './responses-tools.ts'

const ITEM_TYPES = [
  'message',
  'function_call',
  'function_call_output',
  'custom_tool_call',
  'custom_tool_call_output',
  'apply_patch_call',
  'apply_patch_call_output',
  'shell_call',
  'shell_call_output',
  'tool_search_call',
  'tool_search_output',
  'web_search_call',
  'code_interpreter_call',
  'reasoning',
  'item_reference',
  'additional_tools',
] as const

export function readInput(input: unknown, tools: ClientTools, memory: Memory): Turn[] {
  if (typeof input === 'string') return [{ role: 'user', content: readText(input, 'input') }]
  if (!Array.isArray(input)) invalid('input', 'must be a string or an array of items')
  const turns: Turn[] = []

  /** The items of one model turn are one message. */
  function addOutput(content: AssistantBlock[]): void {
    const last = turns.at(-1)
    if (last?.role === 'assistant') content.forEach((block) => last.content.push(block))
    else turns.push({ role: 'assistant', content })
  }

  function addMessage(item: Fields, path: string): void {
    const role = oneOf(item.role, `${path}.role`, ['system', 'developer', 'user', 'assistant'])
    const at = `${path}.content`
    if (role === 'user') turns.push({ role, content: readParts(item.content, at, readPart) })
    else if (role === 'assistant') addOutput(readParts(item.content, at, readTextPart))
    else turns.push(systemTurn(readParts(item.content, at, readTextPart)))
  }

  function addItem(value: unknown, path: string): unknown {
    const item = object(value, path)
    const implied = item.role === undefined && item.id !== undefined ? 'item_reference' : 'message'
    const callId = (): string => name(item.call_id, `${path}.call_id`)
    const call = (): { type: 'tool_call'; id: string; name: string } => ({
      type: 'tool_call',
      id: callId(),
      name: readToolName(item, path),
    })
    const type = oneOf(item.type ?? implied, `${path}.type`, ITEM_TYPES)
    switch (type) {
      case 'message':
        return addMessage(item, path)
      case 'function_call':
        return addOutput([{ ...call(), ...readArguments(item.arguments, `${path}.arguments`) }])
      case 'custom_tool_call':
        return addOutput([{ ...call(), input: { input: string(item.input, `${path}.input`) } }])
      case 'function_call_output':
      case 'custom_tool_call_output':
        return turns.push({
          role: 'tool',
          id: callId(),
          output: toOutput(readParts(item.output, `${path}.output`, readPart)),
        })
      case 'apply_patch_call':
      case 'shell_call':
      case 'tool_search_call': {
        if (!isClientCall(item)) return
        const { tool, field } = formOf(type)
        return addOutput([
          { type: 'tool_call', id: callId(), name: tool, input: object(item[field], `${path}.${field}`) },
        ])
      }
      case 'apply_patch_call_output': {
        const output = optional(item.output, `${path}.output`, string) ?? ''
        return turns.push({ role: 'tool', id: callId(), output, isError: item.status === 'failed' })
      }
      case 'shell_call_output':
        return turns.push({
          role: 'tool',
          id: callId(),
          output: JSON.stringify(list(item.output, `${path}.output`, readRun)),
        })
      case 'tool_search_output':
        tools.declare(item.tools, `${path}.tools`, true)
        if (item.execution !== 'client') return
        return turns.push({ role: 'tool', id: callId(), output: 'The tools that were found are now available.' })
      case 'item_reference': {
        const kept = memory.get(name(item.id, `${path}.id`))
        const problem =
          'is an item_reference that this server does not hold: send the item itself, or set store to false'
        return addItem(JSON.parse(kept ?? invalid(path, problem)), path)
      }
      case 'additional_tools':
        return tools.declare(item.tools, `${path}.tools`)
      case 'web_search_call':
      case 'code_interpreter_call':
      case 'reasoning':
        return // The server sends none of these, so they are another model's.
    }
  }

  list(input, 'input', addItem)
  return turns
}

/** One command's output, as an `execute` of `openaiShell` gives it. */
function readRun(value: unknown, path: string): object {
  const { stdout, stderr, outcome } = object(value, path)
  const { type, exit_code: exitCode } = object(outcome, `${path}.outcome`)
  return {
    stdout: string(stdout, `${path}.stdout`),
    stderr,
    ...(type === 'timeout' ? { timedOut: true } : { exitCode }),
  }
}

function readTextPart(value: unknown, path: string): TextBlock[] {
  const part = object(value, path)
  const type = oneOf(part.type, `${path}.type`, ['input_text', 'output_text', 'refusal'])
  return type === 'refusal' ? readText(part.refusal, `${path}.refusal`) : readText(part.text, `${path}.text`)
}

function readPart(value: unknown, path: string): ContentBlock[] {
  const part = object(value, path)
  const type = oneOf(part.type, `${path}.type`, ['input_text', 'input_image', 'input_file'])
  if (type === 'input_text') return readText(part.text, `${path}.text`)
  if (part.file_id) needsState(`${path}.file_id`, 'send the file itself, or its URL')
  if (type === 'input_image') return [readMedia('image', part.image_url, `${path}.image_url`)]
  const key = part.file_url ? 'file_url' : 'file_data'
  const file = readMedia('document', part[key], `${path}.${key}`)
  return [{ ...file, name: optional(part.filename, `${path}.filename`, string) }]
}
