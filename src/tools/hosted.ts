/** Tools that the provider runs. Their calls and results come back as EVENTs, and nothing runs here. */
import type { NativeDefinitions } from '../frames/params.ts'
import type { Tool } from '../parts/tool.ts'
import { outcome, tool } from './tool.ts'

export interface HostedToolDefinition {
  name: string
  native: NativeDefinitions
}

/**
 * A tool that the provider runs, for an agent's `tools`. A model whose protocol has no definition is not offered it.
 *
 * @example
 * hostedTool({ name: 'file_search', native: { responses: { type: 'file_search', vector_store_ids: ['vs_1'] } } })
 */
export function hostedTool({ name, native }: HostedToolDefinition): Tool {
  if (typeof native !== 'object' || native === null || Object.keys(native).length === 0) {
    throw new TypeError(`Tool ${name}: native must hold a definition, as in { responses: { type: 'web_search' } }`)
  }
  const output = `The call was not run: only the provider can run ${name}.`
  return { ...tool({ name, native, inputSchema: {}, execute: () => outcome({ output, isError: true }) }), hosted: true }
}

/**
 * The provider's own web search. `fields` add to its definition, by protocol.
 *
 * @example
 * agent({ model, tools: [webSearch({ anthropic: { max_uses: 3 } })] })
 */
export function webSearch(fields?: NativeDefinitions): Tool {
  return withFields('web_search', fields, {
    anthropic: { type: 'web_search_20250305', name: 'web_search' },
    chat: { web_search_options: {} },
    responses: { type: 'web_search' },
    gemini: { googleSearch: {} },
  })
}

/** The provider's own sandbox for code. `fields` add to its definition, by protocol. */
export function codeExecution(fields?: NativeDefinitions): Tool {
  return withFields('code_execution', fields, {
    anthropic: { type: 'code_execution_20250825', name: 'code_execution' },
    responses: { type: 'code_interpreter', container: { type: 'auto' } },
    gemini: { codeExecution: {} },
  })
}

function withFields(name: string, fields: NativeDefinitions = {}, usual: NativeDefinitions): Tool {
  const protocols = Object.keys({ ...usual, ...fields }) as (keyof NativeDefinitions)[]
  const native = Object.fromEntries(protocols.map((each) => [each, { ...usual[each], ...fields[each] }]))
  return hostedTool({ name, native })
}
