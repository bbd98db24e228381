import { tool, type Tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import { permissions, type PermissionOptions } from 'it-harness/tools'
import { resultsOf } from '../../tools/support/helpers.ts'

/** Declares its command as the shell does, and runs nothing. */
export function pretendShell(cwd?: string) {
  const commandLine = ({ command }: { command: string }) => ({ line: command, cwd })
  return tool({ name: 'shell', inputSchema: { type: 'object' }, commandLine, execute: () => 'Ran.' })
}

/** What becomes of a model's call: `allow`, `ask`, `deny`, or the text of another error. */
export function judge(options: PermissionOptions, tools: Tool<any>[] = [pretendShell()]) {
  const toolLayers = [permissions(options)]
  async function call(name: string, input: unknown = {}) {
    const result = await agent({ model: scripted({ calls: [{ name, input }] }, 'Done.'), tools, toolLayers }).run('Go.')
    if (result.pending?.length) return 'ask'
    const { isError, output } = resultsOf(result)[0]!
    if (!isError) return 'allow'
    return (output as string).startsWith('The permission rules deny') ? 'deny' : output
  }

  /** The commands that do not come out as expected, each with what it got. */
  async function unlike(expected: string, commands: string[]) {
    const verdicts = await Promise.all(commands.map((command) => call('shell', { command })))
    return commands.map((command, index) => [command, verdicts[index]]).filter(([, verdict]) => verdict !== expected)
  }
  return { call, unlike }
}
