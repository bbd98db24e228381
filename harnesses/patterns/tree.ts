/** A behaviour tree as plain data, and the check that it passes before it runs. */

export type TreeNode =
  /** A sequence stops at the first failure, a selector at the first success. A parallel runs all at once. */
  | { type: 'sequence' | 'selector' | 'parallel'; children: TreeNode[] }
  /** A retry stops at the first success, a repeat at the first failure. */
  | { type: 'retry' | 'repeat'; times: number; child: TreeNode }
  | { type: 'condition'; name: string }
  /** Asks a stage. `{{key}}` in the prompt reads the blackboard, and `saveAs` writes the answer there. */
  | { type: 'action'; name: string; prompt?: string; saveAs?: string }

export interface TreeRules {
  actions: string[]
  conditions: string[]
  maxDepth: number
  /** The most nodes that a run can visit, each repetition counted. */
  maxSteps: number
}

/** Says what is wrong with a tree, if anything. It stops at the limits, so any input is cheap to refuse. */
export function findProblem(tree: unknown, rules: TreeRules): string | undefined {
  let steps = 0

  function check(value: unknown, path: string, depth: number, visits: number): string | undefined {
    if (depth > rules.maxDepth) return `${path}: the tree is deeper than ${rules.maxDepth}`
    if ((steps += visits) > rules.maxSteps) return `${path}: the tree can take more than ${rules.maxSteps} steps`
    const node = (value ?? {}) as TreeNode
    switch (node.type) {
      case 'sequence':
      case 'selector':
      case 'parallel':
        if (!Array.isArray(node.children) || node.children.length === 0)
          return `${path}: "children" must be a list of nodes`
        for (const [index, child] of node.children.entries()) {
          const problem = check(child, `${path}.children[${index}]`, depth + 1, visits)
          if (problem) return problem
        }
        return undefined
      case 'retry':
      case 'repeat':
        if (!Number.isInteger(node.times) || node.times < 1) return `${path}: "times" must be a whole number above 0`
        return check(node.child, `${path}.child`, depth + 1, visits * node.times)
      case 'condition':
        return unknownName(node.name, rules.conditions, path)
      case 'action':
        if ([node.prompt, node.saveAs].some((each) => typeof (each ?? '') !== 'string'))
          return `${path}: "prompt" and "saveAs" must be text`
        return unknownName(node.name, rules.actions, path)
      default:
        return `${path}: "type" must be sequence, selector, parallel, retry, repeat, condition or action`
    }
  }

  return check(tree, 'tree', 1, 1)
}

function unknownName(name: string, known: string[], path: string): string | undefined {
  return known.includes(name)
    ? undefined
    : `${path}: "name" must be one of ${JSON.stringify(known)}, not ${JSON.stringify(name)}`
}

/** Tells a model how to write a tree. */
export function describeTrees({ actions, conditions, maxDepth, maxSteps }: TreeRules): string {
  return `Plan the user's request as a behaviour tree in JSON. Each node is one of:
{"type": "sequence", "children": [...]} runs them in order until one fails.
{"type": "selector", "children": [...]} runs them in order until one succeeds.
{"type": "parallel", "children": [...]} runs them all at once.
{"type": "retry", "times": 2, "child": {...}} runs it until it succeeds.
{"type": "repeat", "times": 2, "child": {...}} runs it until it fails.
{"type": "condition", "name": ...} with a name from ${JSON.stringify(conditions)}.
{"type": "action", "name": ..., "prompt": ..., "saveAs": ...} with a name from ${JSON.stringify(actions)}.
In a prompt, {{input}} is the request, and {{key}} is the answer that an earlier action saved as key.
The tree may be ${maxDepth} levels deep, and take ${maxSteps} steps with each repetition counted.`
}
