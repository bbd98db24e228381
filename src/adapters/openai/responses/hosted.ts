/** What a reader is shown of the items of hosted tools. The items themselves go back as they came. */
import { parseArguments } from '../../../frames/json.ts'
import { splitDataURL } from '../../attachments.ts'
import type { Extras } from '../../extras.ts'
import { withValues } from '../../fields.ts'
import type { Fields } from '../../provider.ts'
import type { Opaque } from '../../reply.ts'

type Shown = [name: string, input: unknown, output: unknown]

const VIEWS: Record<string, (item: Fields) => Shown> = {
  web_search_call({ action, results }) {
    const { sources, ...input } = Object(action) as Fields
    return ['web_search', input, results ?? sources ?? null]
  },
  file_search_call: ({ queries, results }) => ['file_search', withValues({ queries }), results ?? null],
  code_interpreter_call: ({ code, outputs }) => ['code_execution', withValues({ code }), withoutImages(outputs)],
  image_generation_call: ({ revised_prompt: prompt }) => ['image_generation', withValues({ prompt }), null],
  mcp_call: ({ name, arguments: json, output, error }) => [
    String(name),
    parseArguments(typeof json === 'string' ? json : '').input,
    error ?? output ?? null,
  ],
  // The results of these two are items of their own.
  shell_call: ({ action }) => ['shell', action, undefined],
  tool_search_call: ({ arguments: input }) => ['tool_search', input, undefined],
}

function withoutImages(outputs: unknown): unknown {
  return Array.isArray(outputs) ? outputs.filter((each: Fields) => each.type !== 'image') : null
}

/** Gives a function that shows an item, and returns what is to be kept of it. */
export function readHostedItems(extras: Extras): (item: Fields & { type: string }) => Opaque {
  /** A search of the provider's own has no call id, and its result follows it. */
  let latestId = ''

  return (item) => {
    const { type, status, error, result, outputs } = item
    if (Object.hasOwn(VIEWS, type)) {
      const [name, input, output] = VIEWS[type]!(item)
      const id = (latestId = String(item.call_id ?? item.id))
      extras.hostedCall(id, name, input)
      if (output !== undefined) extras.hostedResult({ id, name, output, isError: status === 'failed' || !!error })
    } else if (type === 'shell_call_output' || type === 'tool_search_output') {
      const id = typeof item.call_id === 'string' ? item.call_id : latestId
      extras.hostedResult({ id, name: type.replace(/(_call)?_output$/, ''), output: item.output ?? item.tools })
    }
    for (const { url } of Array.isArray(outputs) ? (outputs as Fields[]) : []) {
      if (typeof url === 'string') extras.file(splitDataURL(url) ?? { url }, 'image')
    }
    if (type !== 'image_generation_call' || typeof result !== 'string') return { item }
    const format = typeof item.output_format === 'string' ? item.output_format : 'png'
    return { item: { ...item, result: null }, file: extras.file({ mediaType: `image/${format}`, data: result }) }
  }
}
