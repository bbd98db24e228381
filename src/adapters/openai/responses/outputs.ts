/** A user's content and tools' results, as the Responses API takes them. */
import type { ContentBlock, ToolResultBlock } from '../../../frames/messages.ts'
import { parseJson } from '../../../json/parse.ts'
import { formOf, type CallType } from '../../../wire/responses-calls.ts'
import { urlOf, wordsOf } from '../../attachments.ts'
import { failure } from '../../errors.ts'
import { isFields } from '../../fields.ts'
import type { Fields } from '../../provider.ts'
import { resultText, type Marker } from '../shared.ts'

export function toParts(blocks: ContentBlock[], mark: Marker | undefined): Fields[] {
  return mark ? blocks.map((block) => ({ ...toPart(block), ...mark(block) })) : blocks.map(toPart)
}

function toPart(block: ContentBlock): Fields {
  if (block.type === 'text' || block.text !== undefined) return { type: 'input_text', text: wordsOf(block) }
  const byId = block.fileId && { file_id: block.fileId }
  if (block.type === 'image') return { type: 'input_image', ...(byId || { image_url: urlOf(block) }), detail: 'auto' }
  if (block.type !== 'document') throw failure('invalid_request', `The Responses API takes no ${block.type}`)
  if (byId) return { type: 'input_file', ...byId }
  if (block.url !== undefined) return { type: 'input_file', file_url: block.url }
  return { type: 'input_file', filename: block.name ?? 'document.pdf', file_data: urlOf(block) }
}

export function toOutput(result: ToolResultBlock, call: Fields | undefined, mark: Marker | undefined): Fields {
  const { id, output, isError, cachePoint } = result
  const type = (call?.type ?? 'function_call') as CallType
  const head = { type: formOf(type).answer, call_id: id }
  const text = resultText(result)
  if (type === 'apply_patch_call') return { ...head, status: isError ? 'failed' : 'completed', output: text }
  if (type === 'shell_call') {
    const limit = (call!.action as Fields).max_output_length
    return { ...head, output: toShellOutput(result, text), max_output_length: limit ?? undefined }
  }
  if (type === 'tool_search_call') {
    const tools = parseJson(text)
    return { ...head, execution: 'client', status: 'completed', tools: Array.isArray(tools) ? tools : [] }
  }
  const hasMedia = typeof output !== 'string' && output.some((block) => block.text === undefined)
  if (!hasMedia && !mark) return { ...head, output: text }
  const flag: ContentBlock[] = isError ? [{ type: 'text', text: 'Error:' }] : []
  const blocks: ContentBlock[] = hasMedia ? [...flag, ...output] : [{ type: 'text', text }]
  return { ...head, output: toParts(cachePoint ? blocks.with(-1, { ...blocks.at(-1)!, cachePoint }) : blocks, mark) }
}

/** A tool gives `{ stdout, stderr, exitCode, timedOut }` for each command. Anything else is the output of one. */
function toShellOutput({ output, isError }: ToolResultBlock, text: string): Fields[] {
  const given = [typeof output === 'string' ? parseJson(output) : undefined].flat()
  const isRun = (each: unknown): each is Fields => isFields(each) && typeof each.stdout === 'string'
  const runs = given.length > 0 && given.every(isRun) ? given : [{ stdout: '', [isError ? 'stderr' : 'stdout']: text }]
  return runs.map(({ stdout, stderr, exitCode, timedOut }: Fields) => ({
    stdout,
    stderr: typeof stderr === 'string' ? stderr : '',
    outcome: timedOut
      ? { type: 'timeout' }
      : { type: 'exit', exit_code: Number.isInteger(exitCode) ? exitCode : Number(!!isError) },
  }))
}
