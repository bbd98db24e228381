import { describeError } from '../../frames/errors.ts'
import type { RemoteCall, Tool, ToolContext, ToolLayer } from '../../parts/tool.ts'
import { actionsOf, actionsOfRemote, type Action } from './actions.ts'
import { grantFor, grantsOf } from './grants.ts'
import { compileRule, isPermission, type Permission, type PermissionRule } from './rules.ts'

export interface PermissionOptions {
  /** In order: the first that applies decides. */
  rules?: readonly PermissionRule[]
  /** For what no rule decides: `'ask'` by default. */
  otherwise?: Permission
}

type Verdict = Pick<PermissionRule, 'effect' | 'reason' | 'path'>

/**
 * A tool layer that allows a call, denies it, or makes it wait for approval. What it is unsure of, it asks about.
 *
 * @example
 * permissions({ rules: [{ effect: 'deny', command: 'git push' }, { effect: 'allow', readOnly: true }] })
 */
export function permissions(options: PermissionOptions = {}): ToolLayer {
  if (Array.isArray(options)) throw new TypeError('permissions: give the rules as { rules }')
  const { rules: given = [], otherwise = 'ask', ...unknown } = options
  for (const key of Object.keys(unknown)) throw new TypeError(`permissions: there is no option ${key}`)
  if (!Array.isArray(given)) throw new TypeError('permissions: rules must be an array')
  if (!isPermission(otherwise)) throw new TypeError("permissions: otherwise must be 'allow', 'ask' or 'deny'")
  const rules = given.map(compileRule)

  async function decide(action: Action, byDefault = otherwise): Promise<Verdict> {
    let isUnsure = false
    let verdict: Verdict = { effect: byDefault }
    for (const rule of rules) {
      const match = await rule.match(action)
      if (match === 'maybe' && rule.effect !== 'allow') isUnsure = true
      if (match !== 'yes') continue
      verdict = rule
      break
    }
    return isUnsure && verdict.effect === 'allow' ? { effect: 'ask' } : verdict
  }

  /** Gives the actions to ask about, and throws if any is denied. */
  async function check(actions: Action[]): Promise<Action[]> {
    const asked: Action[] = []
    for (const action of actions) {
      const { effect, reason } = await decide(action)
      if (effect === 'deny') throw new Error(`The permission rules deny this call${reason ? `: ${reason}` : '.'}`)
      if (effect === 'ask') asked.push(action)
    }
    return asked
  }

  /**
   * Asking goes through `needsApproval`, so it works with `approve`, with pending calls and from a sub-agent alike.
   * That also checks the input as later layers left it, and checks again after the wait for a person.
   */
  function guarded(tool: Tool): Tool {
    async function needsApproval(input: unknown, context: ToolContext): Promise<boolean> {
      const actions = await actionsOf(tool, input)
      const needed = (await check(actions)).map((action) => grantFor(action, 'rule'))
      const own =
        typeof tool.needsApproval === 'function' ? await tool.needsApproval(input, context) : tool.needsApproval
      if (own) needed.push(...actions.map((action) => grantFor(action, 'tool')))

      const grants = grantsOf(context.run)
      const isNeeded = !needed.every((grant) => grants.has(grant))
      if (
        context.decisions.some(({ approved, always, path }) => approved === true && always === true && !path?.length)
      ) {
        for (const grant of needed) grants.add(grant)
      }
      return isNeeded
    }
    return { ...tool, needsApproval }
  }

  const deniesPath = ({ effect, path }: Verdict): boolean => effect === 'deny' && path !== undefined

  /** For the files that a call comes upon as it runs, as a search does. */
  function readFilter(tool: Tool, outer: ToolContext['mayRead']): ToolContext['mayRead'] {
    if (!rules.some(deniesPath)) return outer
    return async (place) =>
      !deniesPath(await decide({ tool, kind: 'path', touched: { ...place, access: 'read' } })) &&
      (await outer?.(place)) !== false
  }

  /** The model has asked, so it takes a rule to allow the call. */
  async function judge(call: RemoteCall): Promise<Permission> {
    const actions = await actionsOfRemote(call)
    const verdicts = await Promise.all(actions.map((action) => decide(action, otherwise === 'deny' ? 'deny' : 'ask')))
    return (['deny', 'ask'] as const).find((strict) => verdicts.some(({ effect }) => effect === strict)) ?? 'allow'
  }

  const layer: ToolLayer = (next) => async (call, context) => {
    const { tool } = context
    if (!tool) return next(call, context)
    try {
      // Here as well, since a later layer such as a cache may answer in the tool's place.
      const checked = await tool.validate(call.input)
      if (!checked.problems) await check(await actionsOf(tool, checked.value))
    } catch (error) {
      return { output: describeError(error), isError: true, error }
    }
    return next(call, { ...context, tool: guarded(tool), mayRead: readFilter(tool, context.mayRead) })
  }
  return Object.assign(layer, { judge })
}
