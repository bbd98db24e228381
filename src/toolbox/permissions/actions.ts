import type { RemoteCall, Tool, TouchedPath } from '../../parts/tool.ts'
import { readCommandLine } from './command-line.ts'
import { invocationsOf, type Invocation } from './match-command.ts'
import { placesOf } from './match-path.ts'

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

/** A line of which nothing is known. */
const ANY_COMMAND = '$command'

export async function actionsOfRemote({ name, input, cwd, isReadOnly, command, paths }: RemoteCall): Promise<Action[]> {
  const places = (await Promise.all(paths.map((path) => placesOf(path, cwd)))).flat()
  const tool: Tool = {
    name,
    inputSchema: {},
    annotations: { readOnlyHint: isReadOnly },
    validate: async (value) => ({ value }),
    paths: async () => places.map((place) => ({ ...place, access: isReadOnly ? 'read' : 'write' })),
    ...(command !== undefined && { commandLine: () => ({ line: command ?? ANY_COMMAND, cwd }) }),
  }
  return actionsOf(tool, input)
}
