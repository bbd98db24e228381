import type { ModelFacts } from '../../core/model-info.ts'
import type { Params, ToolSpec } from '../../frames/params.ts'
import { failure } from '../errors.ts'
import { isFields } from '../fields.ts'
import { toObjectRoot } from './object-root.ts'
import { toPortable, type Dialect } from './portable.ts'
import { propertiesOf } from './walk.ts'

export interface Offer {
  params: Params
  /** The tools that the provider would refuse in any form, and why. */
  omitted: { tool: string; message: string }[]
}

export function dialectOf({ schemas }: ModelFacts): Dialect {
  return {
    inlinesRefs: schemas === 'grammar' || schemas === 'inline',
    isGrammar: schemas === 'grammar',
    parameterNames: schemas === 'plain_names' ? /^[\w.-]{1,64}$/ : undefined,
  }
}

/** The tools in a form that the provider takes. One that has none is left out, unless the request depends on it. */
export function offerTools(params: Params, dialect: Dialect, provider: string): Offer {
  const omitted: Offer['omitted'] = []
  const tools = params.tools?.flatMap((tool) => {
    const form = express(tool, dialect)
    if (typeof form !== 'string') return form
    omitted.push({ tool: tool.name, message: `The tool "${tool.name}" cannot be offered to ${provider}: ${form}` })
    return []
  })
  const { toolChoice } = params
  const needed = omitted.find(({ tool }) =>
    typeof toolChoice === 'object' ? tool === toolChoice.name : toolChoice === 'required' && tools?.length === 0,
  )
  if (needed) throw failure('invalid_request', needed.message)
  return { params: { ...params, tools }, omitted }
}

function express(tool: ToolSpec, dialect: Dialect): ToolSpec | string {
  const given = tool.inputSchema ?? {}
  const inputSchema = isFields(given) ? toObjectRoot(toPortable(given, dialect).schema) : undefined
  if (!inputSchema) return 'its input is not an object'
  const refused = Object.keys(propertiesOf(inputSchema)).find((name) => dialect.parameterNames?.test(name) === false)
  return refused === undefined ? { ...tool, inputSchema } : `it takes no parameter named ${JSON.stringify(refused)}`
}
