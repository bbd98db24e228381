import type { Extension } from '../../parts/extension.ts'
import { describeError } from '../../frames/errors.ts'
import { event } from '../../frames/factories.ts'
import type { ContentBlock } from '../../frames/messages.ts'
import { MAX_RESULT_BYTES, renderOutput } from '../../frames/tool-output.ts'
import { compilePattern, formatMatch, matchesOf, withMatcher } from '../files/matcher.ts'
import {
  LINE_RANGE,
  MAX_PAGE_ITEMS,
  OFFSET,
  PAGE_BYTES,
  pageOfItems,
  pageOfText,
  type LineRange,
} from '../files/paging.ts'
import { object, PATTERN } from '../files/schemas.ts'
import type { Tool, ToolLayer } from '../../parts/tool.ts'
import { tool } from '../../tools/tool.ts'
import { createShelf, digest, type Shelf, type ShelfOptions } from './shelf.ts'

export interface ResultBufferOptions extends ShelfOptions {
  /** A larger result is kept aside: 64 KiB by default. Keep it at or below the agent's `maxResultBytes`. */
  maxResultBytes?: number
}

const READ_RESULT = 'read_result'
const PREVIEW_BYTES = 4096
/** Room for the notices around a page. */
const NOTICE_BYTES = 512

/** Keeps oversized tool results aside, and gives the model a tool to page and search them. */
export function resultBuffer(
  options: ResultBufferOptions = {},
): Extension & { tools: Tool[]; toolLayers: ToolLayer[] } {
  const { maxResultBytes = MAX_RESULT_BYTES } = options
  if (!(maxResultBytes >= 2 * NOTICE_BYTES)) {
    throw new RangeError(`resultBuffer: maxResultBytes must be at least ${2 * NOTICE_BYTES}, not ${maxResultBytes}`)
  }
  const pageBytes = Math.min(PAGE_BYTES, maxResultBytes - NOTICE_BYTES)
  const shelf = createShelf(options)

  async function setAside(output: unknown): Promise<unknown> {
    const { text, attachments } = separate(output)
    if (Buffer.byteLength(text) <= maxResultBytes) return output
    const isJson = typeof output === 'object' && typeof renderOutput(output) === 'string'
    const whole = isJson ? JSON.stringify(JSON.parse(text), null, 1) : text
    // Only a conversation that got this result knows its id, so one buffer can serve many users.
    const id = digest(whole)
    await shelf.set(`${id}.txt`, whole)
    const notice = `[This result has ${Buffer.byteLength(whole)} bytes. To page or search it, call ${READ_RESULT} with id=${id}.]`
    const preview = `${notice}\n${pageOfText(whole, {}, Math.min(PREVIEW_BYTES, pageBytes))}`
    return attachments.length > 0 ? [{ type: 'text', text: preview }, ...attachments] : preview
  }

  const layer: ToolLayer = (next) => async (call, context) => {
    const result = await next(call, context)
    if (result.pending || call.name === READ_RESULT) return result
    try {
      return { ...result, output: await setAside(result.output) }
    } catch (thrown) {
      // The tool has run, so the model must still get its result, though cut short.
      await context.emit(event('result_not_kept', { id: call.id, message: describeError(thrown) }))
      return result
    }
  }

  return { name: 'result-buffer', tools: [readTool(shelf, pageBytes)], toolLayers: [layer] }
}

function separate(output: unknown): { text: string; attachments: ContentBlock[] } {
  const rendered = renderOutput(output)
  if (typeof rendered === 'string') return { text: rendered, attachments: [] }
  const text = rendered.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n')
  return { text, attachments: rendered.filter(({ type }) => type !== 'text') }
}

function readTool(shelf: Shelf, maxBytes: number): Tool {
  return tool({
    name: READ_RESULT,
    description:
      'Reads a range of the lines of a large result that was kept aside, or with a pattern searches all of it.',
    inputSchema: object(
      { id: { type: 'string', pattern: '^[0-9a-f]{32}$' } },
      {
        ...LINE_RANGE,
        pattern: { ...PATTERN, description: 'A regular expression, in any letter case' },
        offset: OFFSET,
      },
    ),
    idempotent: true,
    async execute(input: { id: string; pattern?: string; offset?: number } & LineRange, { signal }) {
      const { id, pattern, offset = 0 } = input
      const whole = await shelf.get(`${id}.txt`)
      if (whole === undefined) throw new Error(`No result with the id ${id} is kept. Call its tool again.`)
      if (pattern === undefined) return pageOfText(whole, input, maxBytes)
      const regex = compilePattern(pattern, true)
      const findings = await withMatcher(signal, (match) => match(regex, [whole], offset + MAX_PAGE_ITEMS + 1))
      return pageOfItems(matchesOf(findings).map(formatMatch), { offset, none: 'No matches.', maxBytes })
    },
  })
}
