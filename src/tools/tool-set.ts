import type { Run } from '../core/types.ts'
import type { ToolSpec } from '../frames/params.ts'
import type { Tool } from '../parts/tool.ts'

/** A list of tools, or a function that gives the list for each model call of a run. */
export type Tools<Context = any> =
  readonly Tool<unknown, Context>[] | ((run: Run<Context> | undefined) => readonly Tool<unknown, Context>[])

export interface ToolSet {
  byName: ReadonlyMap<string, Tool>
  /** What a model is told. */
  specs: ToolSpec[]
}

/** Gives the set for a run. A list is checked now, and a function's whenever it changes. */
export function toolSets(tools: Tools): (run: Run | undefined) => ToolSet {
  let latest = typeof tools === 'function' ? undefined : toToolSet(tools)
  return (run) => {
    if (typeof tools !== 'function') return latest!
    const given = tools(run)
    const isSame =
      latest?.byName.size === given?.length && given.every((each) => latest!.byName.get(each?.name) === each)
    return latest && isSame ? latest : (latest = toToolSet(given))
  }
}

export function toToolSet(tools: readonly Tool[]): ToolSet {
  if (!Array.isArray(tools)) {
    const isRecord = typeof tools === 'object' && tools !== null && !('validate' in tools) && !('then' in tools)
    const advice = isRecord
      ? ', not a record by name. Each tool has its own name: write tools: [tool({ name, ... })]'
      : ''
    throw new TypeError(`tools must be an array of what tool() returns${advice}`)
  }
  const byName = new Map<string, Tool>()
  for (const each of tools as Tool[]) {
    if (typeof each?.validate !== 'function') throw new TypeError('Each tool must be made with tool()')
    if (byName.has(each.name)) throw new TypeError(`Two tools are named ${each.name}`)
    byName.set(each.name, each)
  }
  return { byName, specs: [...byName.values()].map(toSpec) }
}

function toSpec({ name, description, inputSchema, strict, deferLoading, native, hosted }: Tool): ToolSpec {
  return {
    name,
    ...(description !== undefined && { description }),
    inputSchema,
    ...(strict !== undefined && { strict }),
    ...(deferLoading && { deferLoading }),
    ...(native && { native }),
    ...(hosted && { hosted }),
  }
}
