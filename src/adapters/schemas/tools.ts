import type { ModelFacts } from '../../core/model-info.ts'
import { perMessage } from '../../frames/derived.ts'
import type { JsonSchema, Params, ToolSpec } from '../../frames/params.ts'
import { failure } from '../errors.ts'
import { factsOver } from '../facts/known.ts'
import type { Taker } from '../facts/optional.ts'
import { isFields } from '../fields.ts'
import { toObjectRoot } from './object-root.ts'
import { toPortable, type Dialect } from './portable.ts'
import { propertiesOf } from '../../json/schema-walk.ts'

export interface Offer {
  params: Params
  /** The tools that the provider would refuse in any form, and why. */
  omitted: { tool: string; message: string }[]
  /** What tools asked for and do not get, such as `strict (tool search)`. */
  unmet: string[]
}

/** How a model takes tools. */
export interface ToolTaker extends Taker {
  dialect: Dialect
  /** A schema in the form that strict mode compiles, beside those that are strict already. Nothing if there is none. */
  toStrict?(schema: JsonSchema, others: JsonSchema[], facts: ModelFacts): object | undefined
}

export function dialectOf({ schemas }: ModelFacts): Dialect {
  return {
    inlinesRefs: schemas === 'grammar' || schemas === 'inline',
    isGrammar: schemas === 'grammar',
    parameterNames: schemas === 'plain_names' ? /^[\w.-]{1,64}$/ : undefined,
  }
}

/**
 * The tools in a form that the provider takes. One that has none is left out, unless the request depends on it.
 * What is left of `strict`, `deferLoading` and `native` on a tool is to be sent.
 */
export function offerTools(params: Params, taker: ToolTaker, facts: ModelFacts, provider: string): Offer {
  const omitted: Offer['omitted'] = []
  const unmet: string[] = []
  const { wire, lacks, toStrict } = taker
  const strict = params.outputSchema ? [params.outputSchema.schema] : []
  const forced = typeof params.toolChoice === 'object' ? params.toolChoice.name : undefined

  function toForm(tool: ToolSpec): ToolSpec | string {
    if (tool.native?.[wire] && !lacks?.includes('native')) {
      const isExcluded = tool.hosted && facts.hostedExcludesTools && params.tools!.some(({ hosted }) => !hosted)
      return isExcluded ? 'the model takes no hosted tool beside other tools' : { ...tool, deferLoading: undefined }
    }
    if (tool.hosted) return 'it hosts no such tool'
    const form = express(tool, taker.dialect)
    if (typeof form === 'string') return form
    if (form.native) form.native = undefined
    if (form.strict) {
      const schema = lacks?.includes('strict') ? undefined : toStrict?.(form.inputSchema, strict, facts)
      if (schema) strict.push((form.inputSchema = schema as JsonSchema))
      else unmet.push(`strict (tool ${tool.name})`)
      form.strict = schema !== undefined
    }
    if (form.deferLoading) {
      form.deferLoading = factsOver(wire, facts).toolSearch === true && tool.name !== forced
      if (!form.deferLoading && tool.name !== forced) unmet.push('deferLoading')
    }
    return form
  }

  const tools = params.tools?.flatMap((tool) => {
    const form = toForm(tool)
    if (typeof form !== 'string') return form
    omitted.push({ tool: tool.name, message: `The tool "${tool.name}" cannot be offered to ${provider}: ${form}` })
    return []
  })
  const { toolChoice } = params
  const needed = omitted.find(({ tool }) =>
    typeof toolChoice === 'object' ? tool === toolChoice.name : toolChoice === 'required' && tools?.length === 0,
  )
  if (needed) throw failure('invalid_request', needed.message)
  return { params: { ...params, tools }, omitted, unmet }
}

/** The form of a schema in each dialect. The same tools go out in every round. */
const formsOf = perMessage<WeakMap<Dialect, JsonSchema | undefined>, JsonSchema>(() => new WeakMap())

function toDialect(schema: JsonSchema, dialect: Dialect): JsonSchema | undefined {
  const forms = formsOf(schema)
  if (!forms.has(dialect)) forms.set(dialect, toObjectRoot(toPortable(schema, dialect).schema))
  return forms.get(dialect)
}

function express(tool: ToolSpec, dialect: Dialect): ToolSpec | string {
  const given = tool.inputSchema ?? {}
  const inputSchema = isFields(given) ? toDialect(given, dialect) : undefined
  if (!inputSchema) return 'its input is not an object'
  const refused = Object.keys(propertiesOf(inputSchema)).find((name) => dialect.parameterNames?.test(name) === false)
  return refused === undefined ? { ...tool, inputSchema } : `it takes no parameter named ${JSON.stringify(refused)}`
}
