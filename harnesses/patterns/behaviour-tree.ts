import {
  answer,
  delegate,
  event,
  loop,
  parallel,
  raceSignal,
  textOf,
  type Frame,
  type Result,
  type Run,
  type Stage,
} from 'it-harness'
import { extract } from '../calls/extract.ts'
import { answerWith, assertCounts, assertStages, inherited } from './common.ts'
import { describeTrees, findProblem, type TreeNode } from './tree.ts'

/** What the nodes of one run share. `input` is the user's last message. */
export type Blackboard = Record<string, unknown>

export interface BehaviourTreeOptions {
  /** The tree, or a model that plans one for each request. */
  tree: TreeNode | Stage
  /** An action succeeds when its stage ends with the reason `'end'`. */
  actions: Record<string, Stage>
  conditions?: Record<string, (blackboard: Readonly<Blackboard>) => boolean | Promise<boolean>>
  /** 16 by default. */
  maxDepth?: number
  /** The most nodes that a run can visit, each repetition counted: 200 by default. */
  maxSteps?: number
  /** How many children of one parallel node run at once: 8 by default. */
  concurrency?: number
}

/** Why a node failed, or nothing when it succeeded. */
type Failure = string | undefined

/**
 * Runs a tree. It answers with the text of the last action, and the blackboard as its `output`.
 *
 * @example
 * const greeter = behaviourTree({
 *   tree: { type: 'retry', times: 3, child: { type: 'action', name: 'greet' } },
 *   actions: { greet: agent({ model }) },
 * })
 */
export function behaviourTree(options: BehaviourTreeOptions): Stage {
  const { tree, actions, conditions = {}, maxDepth = 16, maxSteps = 200, concurrency = 8 } = options
  if (!actions) throw new TypeError('behaviourTree needs `actions`: stages by name')
  assertStages({ ...actions, ...conditions }, 'behaviourTree')
  assertCounts({ maxDepth, maxSteps, concurrency }, 1, 'behaviourTree')
  const rules = { actions: Object.keys(actions), conditions: Object.keys(conditions), maxDepth, maxSteps }
  const problem = typeof tree === 'function' ? undefined : findProblem(tree, rules)
  if (problem) throw new TypeError(`behaviourTree: ${problem}`)

  // Strict native modes cannot describe a tree, so the planner writes free JSON and is told its faults.
  const planner =
    typeof tree === 'function' &&
    extract({
      model: tree,
      mode: 'prompt',
      system: describeTrees(rules),
      schema: { type: 'object' },
      filter: (plan) => findProblem(plan, rules) ?? true,
    })

  const running = answer(async function* ({ messages, params }, outer) {
    const board = new Map<string, unknown>([
      ['input', textOf(messages.findLast(({ role }) => role === 'user') ?? { content: [] })],
    ])
    let lastText = ''

    async function* act(
      { name, prompt, saveAs }: TreeNode & { type: 'action' },
      run: Run | undefined,
    ): AsyncGenerator<Frame, Failure> {
      const missing = [...(prompt ?? '').matchAll(KEY)].find(([, key]) => !board.has(key!))
      if (missing) return `${name} needs ${missing[0]}, which is not on the blackboard`
      const words = prompt?.replace(KEY, (_, key: string) => asText(board.get(key)))
      const result = yield* delegate(name, actions[name]!, [...inherited(params), ...(words ? [words] : messages)], run)
      if (result.reason !== 'end') return `${name} failed: ${result.error?.message ?? result.reason}`
      if (saveAs) board.set(saveAs, result.output ?? result.text)
      lastText = result.text
    }

    async function* visit(node: TreeNode, run: Run | undefined): AsyncGenerator<Frame, Failure> {
      if (run?.signal?.aborted) return 'The run was stopped'
      if (node.type === 'action') return yield* act(node, run)
      if (node.type === 'condition') {
        const holds = await raceSignal(conditions[node.name]!(Object.fromEntries(board)), run?.signal).catch(
          (thrown) => {
            if (!run?.signal?.aborted) throw thrown
          },
        )
        return holds ? undefined : `${node.name} does not hold`
      }
      let failure: Failure
      if (node.type === 'parallel') {
        const tasks = node.children.map((child) => (own: Run) => visit(child, own))
        yield* parallel(tasks, run, { concurrency, until: (each) => (failure ??= each) !== undefined })
        return failure
      }
      const stopsAtSuccess = node.type === 'selector' || node.type === 'retry'
      for (const child of turnsOf(node)) {
        failure = yield* visit(child, run)
        if ((failure === undefined) === stopsAtSuccess) break
      }
      return failure
    }

    const plan: Result | undefined = planner
      ? yield* delegate('planner', planner, [...inherited(params), ...messages], outer)
      : undefined
    if (plan && plan.output === undefined) return yield* answerWith(plan, outer)
    if (plan) yield event('plan', plan.output)
    const failure = yield* visit((plan?.output ?? tree) as TreeNode, outer)
    const reason = failure === undefined ? 'end' : 'failed'
    yield* answerWith({ text: lastText, reason, detail: failure, output: Object.fromEntries(board) }, outer)
  })
  return loop(running) // The loop answers steering.
}

const KEY = /\{\{\s*([\w.-]+)\s*\}\}/g

function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value)
}

function turnsOf(node: Exclude<TreeNode, { name: string }>): TreeNode[] {
  if (node.type === 'retry' || node.type === 'repeat') return Array.from({ length: node.times }, () => node.child)
  return (node as { children: TreeNode[] }).children
}
