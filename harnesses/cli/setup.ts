/** From the flags of `run` and `chat` to an agent. */
import type { Approver } from 'it-harness'
import { loadExtensions, type Extension, type ExtensionSource } from 'it-harness/extensions'
import { agent, type Agent } from 'it-harness/harnesses'
import { connectMcp } from 'it-harness/mcp'
import { resolveModel } from 'it-harness/models'
import { memorySessions } from 'it-harness/sessions'
import { fileTools, loadSkills } from 'it-harness/tools'
import { assertFreeForTrace } from './outputs.ts'
import { openSessions, sessionsFolder } from './sessions.ts'
import { note } from './terminal.ts'
import { UsageError, wholeNumber, type Parsed } from './usage.ts'

export const AGENT_FLAGS = {
  model: { type: 'string' },
  'base-url': { type: 'string' },
  system: { type: 'string' },
  'max-iterations': { type: 'string' },
  session: { type: 'string' },
  'sessions-dir': { type: 'string' },
  files: { type: 'string' },
  write: { type: 'boolean' },
  mcp: { type: 'string', multiple: true },
  skills: { type: 'string', multiple: true },
  extension: { type: 'string', multiple: true },
  ask: { type: 'string', multiple: true },
} as const

export const TRACE_FLAGS = { trace: { type: 'string' }, capture: { type: 'boolean' } } as const

export type AgentFlags = Parsed<typeof AGENT_FLAGS & typeof TRACE_FLAGS>['values']

const onWarning = (message: string): void => note(`it-harness: warning: ${message}`)

/** The caller closes the agent. */
export async function setUpAgent(flags: AgentFlags, approve: Approver | undefined): Promise<Agent> {
  const name = flags.model ?? process.env.IT_HARNESS_MODEL
  if (!name) throw new UsageError('Name a model, as in --model anthropic/claude-sonnet-5-6')
  if (flags.write && flags.files === undefined) throw new UsageError('--write needs --files DIR')
  if (flags.capture && flags.trace === undefined) throw new UsageError('--capture needs --trace FILE')
  const options = {
    model: resolveModel(name, { baseURL: flags['base-url'] }),
    system: flags.system,
    maxIterations: wholeNumber(flags['max-iterations'], '--max-iterations'),
    sessions: flags.session === undefined ? memorySessions() : openSessions(flags['sessions-dir']),
    approve,
    // A person may take any time over an approval, and can press Ctrl-C.
    ...(approve && { timeoutMs: false as const }),
  }
  if (flags.trace !== undefined) {
    const { mcp, skills, extension, files } = flags
    await assertFreeForTrace(flags.trace, [mcp, skills, extension, files, sessionsFolder(flags['sessions-dir'])].flat())
  }
  const extensions = await loadExtensions(sourcesOf(flags))
  try {
    return agent({ ...options, extensions: await withTrace(withApprovals(extensions, flags.ask ?? []), flags) })
  } catch (thrown) {
    await Promise.allSettled(extensions.map(async (each) => each.close?.()))
    throw thrown
  }
}

function sourcesOf({ files, write, mcp = [], skills, extension = [] }: AgentFlags): ExtensionSource<unknown>[] {
  return [
    () => files !== undefined && { name: 'files', tools: fileTools({ root: files, readOnly: !write }) },
    () => skills && loadSkills(skills, { onWarning }),
    ...mcp.map((file) => () => connectMcp(file, { onWarning, name: `mcp ${file}` })),
    ...extension,
  ]
}

function withApprovals(extensions: Extension[], asked: string[]): Extension[] {
  const names = extensions.flatMap(({ tools = [] }) => tools.map(({ name }) => name))
  const unknown = asked.find((name) => name !== 'all' && !names.includes(name))
  if (unknown) throw new UsageError(`--ask ${unknown} names no tool. The tools are: ${names.join(', ') || 'none'}`)
  const isAsked = (name: string): boolean => asked.includes(name) || asked.includes('all')
  return extensions.map((each) => ({
    ...each,
    tools: each.tools?.map((tool) => (isAsked(tool.name) ? { ...tool, needsApproval: true } : tool)),
    close: () => each.close?.(),
  }))
}

/** Each extension that has stages gets a lane, and the lane `tools` shows what goes into the first. */
async function withTrace(extensions: Extension[], { trace: file, capture = false }: AgentFlags): Promise<Extension[]> {
  if (file === undefined) return extensions
  const trace = (await import('it-harness/testing')).traceTo(file, { capture })
  if (!extensions.some(({ stages }) => stages?.length)) return [trace, ...extensions]
  const tapped = extensions.map((each) =>
    each.stages?.length ? { ...each, stages: [...each.stages, trace.tap(each.name, { capture })] } : each,
  )
  return [{ ...trace, stages: [trace.tap('tools', { capture })] }, ...tapped]
}
