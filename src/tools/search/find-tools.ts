/** The tool with which a model searches the deferred ones. */
import type { Message, ToolCall } from '../../frames/messages.ts'
import type { ToolSpec } from '../../frames/params.ts'
import type { ToolResult } from '../../frames/types.ts'

export const FIND = 'find_tools'
export const CALL = 'call_tool'

const PAGE_SIZE = 5
const MAX_TOPICS_LENGTH = 2000
const MAX_QUERY_LENGTH = 1000

export function findSpec(deferred: readonly ToolSpec[]): ToolSpec {
  return {
    name: FIND,
    description:
      `You have more tools than are listed. This finds them, and ${CALL} runs them. ` +
      `Search before you say that you cannot do something. They include: ${topicsOf(deferred)}`,
    inputSchema: {
      type: 'object',
      properties: {
        query: { type: 'string', description: 'A few words for what the tool should do, or its name' },
        offset: { type: 'integer', minimum: 0, description: 'How many matches to skip' },
      },
      required: ['query'],
    },
  }
}

/** An MCP server stands for all its tools, so the request stays the same when they change. */
function topicsOf(deferred: readonly ToolSpec[]): string {
  const servers = deferred.flatMap(({ name }) => /^.+?__/.exec(name)?.[0].concat('*') ?? [])
  const others = deferred.flatMap(({ name }) => (/.__/.test(name) ? [] : name))
  const topics = [...new Set(servers), ...others].join(', ')
  if (topics.length <= MAX_TOPICS_LENGTH) return topics
  return `${topics.slice(0, topics.lastIndexOf(', ', MAX_TOPICS_LENGTH))}, and more`
}

/** The definitions of the best matches, one to a line. */
export async function findTools(
  { input }: ToolCall,
  deferred: readonly ToolSpec[],
): Promise<Pick<ToolResult, 'output' | 'isError'>> {
  const { query, offset } = Object(input) as Record<string, unknown>
  if (typeof query !== 'string' || query.length > MAX_QUERY_LENGTH) {
    return { output: `${FIND} needs a query of a few words.`, isError: true }
  }
  const start = Math.max(0, Math.trunc(Number(offset)) || 0)
  const matches = await rank(deferred, query)
  const page = matches.slice(start, start + PAGE_SIZE)
  if (page.length === 0) return { output: `No ${matches.length > 0 ? 'further ' : ''}tool matches. Try other words.` }
  const left = matches.length - start - page.length
  const lines = [
    `Run these with ${CALL}:`,
    ...page.map(({ name, description, inputSchema }) => JSON.stringify({ name, description, inputSchema })),
    ...(left > 0 ? [`[${left} more match less well. To see them, set offset to ${start + PAGE_SIZE}.]`] : []),
  ]
  return { output: lines.join('\n') }
}

/** Whether a search in these messages showed the model this tool. */
export function wasFound(name: string, messages: readonly Message[]): boolean {
  const line = `\n{"name":${JSON.stringify(name)},`
  const shows = (block: Message['content'][number]): boolean =>
    block.type === 'tool_result' &&
    block.name === FIND &&
    typeof block.output === 'string' &&
    block.output.includes(line)
  return messages.some(({ content }) => content.some(shows))
}

/** Tools that the query names come first. */
async function rank(specs: readonly ToolSpec[], query: string): Promise<ToolSpec[]> {
  const { default: MiniSearch } = await import('minisearch')
  const segmenter = new Intl.Segmenter('en', { granularity: 'word' })
  const tokenize = (text: string): string[] =>
    (text.replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2').match(/[\p{L}\p{M}\p{N}]+/gu) ?? []).flatMap((word) =>
      // Some languages are written without spaces.
      /^\w+$/.test(word) ? word : Array.from(segmenter.segment(word), ({ segment }) => segment),
    )
  const processTerm = (word: string): string => word.toLowerCase().replace(/(?<=...)s$/, '')
  const index = new MiniSearch({ fields: ['name', 'description', 'parameters'], tokenize, processTerm })
  index.addAll(
    specs.map(({ name, description, inputSchema }, id) => {
      const parameters = Object.keys(inputSchema?.properties ?? {}).join(' ')
      return { id, name, description, parameters }
    }),
  )
  const hits = index.search(query, {
    boost: { name: 3, parameters: 0.5 },
    prefix: (term) => term.length > 3,
    fuzzy: (term) => term.length > 5 && 0.2,
  })
  const words = new Set(query.split(/[\s,]+/))
  return [...new Set([...specs.filter(({ name }) => words.has(name)), ...hits.map(({ id }) => specs[id as number]!)])]
}
