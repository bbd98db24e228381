import type { ModelFacts } from '../../../core/model-info.ts'
import type { ModelRequest } from '../../../core/request.ts'
import type { AssistantBlock, ContentBlock, ToolResultBlock } from '../../../frames/messages.ts'
import { DEFAULT_MAX_TOKENS, systemBlocks } from '../../../frames/params.ts'
import { urlOf, wordsOf } from '../../attachments.ts'
import { argumentsOf } from '../../digits.ts'
import { failure } from '../../errors.ts'
import type { Fields } from '../../provider.ts'
import { openaiEffort } from '../../reasoning.ts'
import { opaqueOf } from '../../reply.ts'
import { resultText, toFunction, toJsonFormat } from '../shared.ts'

const MIN_OUTPUT_TOKENS = 16

export function toResponsesBody(
  { messages, params }: ModelRequest,
  { model, ...facts }: ModelFacts & { model: string },
): Fields {
  const { tools, toolChoice, maxTokens = DEFAULT_MAX_TOKENS, temperature, reasoning, outputSchema } = params
  if (params.stopSequences?.length) throw failure('invalid_request', 'The Responses API takes no stop sequences')
  const effort = reasoning === undefined ? undefined : openaiEffort(reasoning, facts)
  return {
    model,
    stream: true,
    store: false,
    // A model that never reasons refuses to be asked for its reasoning.
    include: facts.thinking === 'never' ? undefined : ['reasoning.encrypted_content'],
    instructions: systemBlocks(params.system).map(wordsOf).join('\n\n') || undefined,
    max_output_tokens: Math.max(maxTokens, MIN_OUTPUT_TOKENS),
    temperature,
    tools: tools?.map((tool) => ({ type: 'function', ...toFunction(tool), strict: false })),
    tool_choice: typeof toolChoice === 'object' ? { type: 'function', ...toolChoice } : toolChoice,
    reasoning: effort && { effort },
    text: outputSchema && { format: { type: 'json_schema', ...toJsonFormat(outputSchema, facts) } },
    input: messages.flatMap((message) => {
      if (message.role === 'user') return { role: 'user', content: message.content.map(toPart) }
      return message.role === 'tool' ? message.content.map(toOutput) : toItems(message.content)
    }),
  }
}

function toPart(block: ContentBlock): Fields {
  if (block.type === 'text' || block.text !== undefined) return { type: 'input_text', text: wordsOf(block) }
  if (block.type === 'image') return { type: 'input_image', image_url: urlOf(block), detail: 'auto' }
  if (block.type !== 'document') throw failure('invalid_request', `The Responses API takes no ${block.type}`)
  if (block.url !== undefined) return { type: 'input_file', file_url: block.url }
  return { type: 'input_file', filename: block.name ?? 'document.pdf', file_data: urlOf(block) }
}

function toOutput(result: ToolResultBlock): Fields {
  const { id, output, isError } = result
  const hasMedia = typeof output !== 'string' && output.some((block) => block.text === undefined)
  const flag: ContentBlock[] = isError ? [{ type: 'text', text: 'Error:' }] : []
  return {
    type: 'function_call_output',
    call_id: id,
    output: hasMedia ? [...flag, ...output].map(toPart) : resultText(result),
  }
}

function toItems(blocks: AssistantBlock[]): Fields[] {
  const items: Fields[] = []
  /** Where the message's own text and calls begin. */
  let answerAt: number | undefined
  blocks.forEach((block, at) => {
    if (block.type === 'reasoning') {
      const { item, late } = opaqueOf(block)
      if (item) items.splice(late && answerAt !== undefined ? answerAt++ : items.length, 0, item)
      return
    }
    answerAt ??= items.length
    const fields = blocks[at + 1] && opaqueOf(blocks[at + 1]!).itemFields
    if (block.type === 'text') {
      const content = [{ type: 'output_text', text: block.text, annotations: [] }]
      items.push({ type: 'message', role: 'assistant', content, status: 'completed', ...fields })
    } else {
      items.push({
        type: 'function_call',
        call_id: block.id,
        name: block.name,
        arguments: argumentsOf(block),
        ...fields,
      })
    }
  })
  return sendable(items, answerAt === undefined || blocks.some((block) => opaqueOf(block).unfinished))
}

/** Leaves out what a stateless server refuses. */
function sendable(items: Fields[], isUnfinished: boolean): Fields[] {
  const kept = items.filter((item) => {
    // An id alone names something that the server did not store.
    if (item.type === 'reasoning') return item.encrypted_content || (item.content as unknown[] | undefined)?.length
    return !awaitsClient(item, items)
  })
  // Reasoning must be followed by what it led to, and an item with an id must follow its reasoning.
  while (isUnfinished && kept.at(-1)?.type === 'reasoning') kept.pop()
  if (kept.length === items.length) return kept
  return kept.map((item) =>
    item.type === 'message' || item.type === 'function_call' ? { ...item, id: undefined } : item,
  )
}

/** A call that is not a function call and that the server did not answer itself. No tool can answer it. */
function awaitsClient(item: Fields, items: Fields[]): boolean {
  if (item.type === 'mcp_approval_request') return true
  if (item.type === 'function_call' || !item.call_id) return false
  return !items.some((other) => other !== item && other.call_id === item.call_id)
}
