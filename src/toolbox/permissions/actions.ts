import type { Tool, TouchedPath } from '../../parts/tool.ts'
import { readCommandLine } from './command-line.ts'
import { invocationsOf, type Invocation } from './match-command.ts'

/** One thing that a call does. Rules decide each apart, and the call gets the strictest of their answers. */
export type Action = { tool: Tool } & (
  | { kind: 'command'; invocation: Invocation; line: string; isPlain: boolean; cwd: string }
  | { kind: 'path'; touched: TouchedPath }
  | { kind: 'call'; input: unknown }
)

/** Never empty. It rejects where the tool would refuse the input. */
export async function actionsOf(tool: Tool, input: unknown): Promise<Action[]> {
  const actions = ((await tool.paths?.(input)) ?? []).map((touched): Action => ({ tool, kind: 'path', touched }))
  if (tool.commandLine) {
    const { line, cwd = process.cwd() } = tool.commandLine(input)
    const read = readCommandLine(line)
    for (const invocation of invocationsOf(read)) {
      actions.push({ tool, kind: 'command', invocation, line, isPlain: read.isPlain, cwd })
    }
  }
  return actions.length > 0 ? actions : [{ tool, kind: 'call', input }]
}
