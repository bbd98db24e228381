/** A client's request for a tool that the provider runs. These cost money, so the operator must allow them. */
import type { ToolSpec } from '../../frames/params.ts'
import { codeExecution, webSearch } from '../../tools/hosted.ts'
import { invalid, type Fields } from '../fields.ts'

/** Any other field may name what the operator has stored with the provider, or turn on a dearer mode. */
const SEARCH_FIELDS = [
  'allowed_domains',
  'blocked_domains',
  'filters',
  'max_uses',
  'search_context_size',
  'user_location',
]

/** The tool of this type, for whichever provider is behind the agent. It gives nothing for a type that is not hosted. */
export function readHostedTool(
  tool: Fields,
  path: string,
  protocol: 'anthropic' | 'chat' | 'responses',
  allowedSettings: readonly string[],
): ToolSpec | undefined {
  const kind = /^(?:(?<search>web_search)|code_execution|code_interpreter)/.exec(String(tool.type))
  if (!kind) return undefined
  const name = kind.groups!.search ? 'webSearch' : 'codeExecution'
  if (!allowedSettings.includes(name)) {
    invalid(`${path}.type`, `must be a tool that the client runs: this server has no ${String(tool.type)} tool`)
  }
  const fields = Object.fromEntries(SEARCH_FIELDS.flatMap((key) => (tool[key] == null ? [] : [[key, tool[key]]])))
  const own = protocol === 'chat' ? { web_search_options: fields } : fields
  const hosted = name === 'webSearch' ? webSearch({ [protocol]: own }) : codeExecution()
  return { name: hosted.name, inputSchema: hosted.inputSchema, native: hosted.native, hosted: true }
}
