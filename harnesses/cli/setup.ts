/** From the flags of `run`, `chat` and `acp` to an agent. */
import { wrap, type Approver, type Stage } from 'it-harness'
import { loadExtensions, type Extension, type ExtensionSource } from 'it-harness/extensions'
import { agent, type Agent } from 'it-harness/harnesses'
import { connectMcp, fileTokens, type Elicit, type McpConfig, type McpOptions, type SignIn } from 'it-harness/mcp'
import { resolveModel } from 'it-harness/models'
import { compaction, memorySessions, type SessionStore } from 'it-harness/sessions'
import { fileTools, loadSkills, openShell } from 'it-harness/tools'
import { agentsMdPaths, loadAgentsMd } from './agents-md.ts'
import { hasShell, type AgentFlags } from './flags.ts'
import { assertFreeForTrace } from './outputs.ts'
import { assertAskedToolsExist, permissionLayers } from './rules.ts'
import { openSessions, sessionsFolder, stateFolder } from './sessions.ts'
import { note } from './terminal.ts'
import { positiveNumber, UsageError, wholeNumber } from './usage.ts'

export { AGENT_FLAGS, TRACE_FLAGS, type AgentFlags } from './flags.ts'

/** What a front end adds to the flags. */
export interface Frontend {
  /** The project's folder where `--files` names none: the working directory by default. */
  cwd?: string
  /** In place of the store that the flags name. */
  sessions?: SessionStore
  /** MCP servers besides those of `--mcp`. */
  mcp?: McpConfig
  onElicitation?: Elicit
  signIn?: SignIn
  extensions?: ExtensionSource<unknown>[]
}

export type CommandAgent = Agent & { sessions: SessionStore }

/** Work with a shell takes many rounds. */
const SHELL_ITERATIONS = 500
/** With more in one MCP file, the model searches for them. */
const MAX_LISTED_TOOLS = 40

const onWarning = (message: string): void => note(`it-harness: warning: ${message}`)

/** The caller closes the agent. */
export async function setUpAgent(
  flags: AgentFlags,
  approve: Approver | undefined,
  frontend: Frontend = {},
): Promise<CommandAgent> {
  const name = modelName(flags)
  assertConsistent(flags)
  const liveFrom = wholeNumber(flags['live-from'], '--live-from')
  const replay =
    flags.replay === undefined
      ? undefined
      : (await import('it-harness/testing')).replayTrace(flags.replay, { liveFrom })
  const options = {
    model: wrap(modelFor(flags, name), ...(replay ? [replay] : [])),
    system: flags.system,
    settings: { maxTokens: positiveNumber(flags['max-tokens'], '--max-tokens') },
    maxIterations:
      wholeNumber(flags['max-iterations'], '--max-iterations') ?? (hasShell(flags) ? SHELL_ITERATIONS : undefined),
    sessions:
      frontend.sessions ?? (flags.session === undefined ? memorySessions() : openSessions(flags['sessions-dir'])),
    toolLayers: await permissionLayers(flags),
    approve,
    // A person can press Ctrl-C, and a command has a deadline of its own.
    ...((approve || hasShell(flags)) && { timeoutMs: false as const }),
  }
  if (flags.trace !== undefined) {
    const { mcp, skills, extension, files, permissions } = flags
    const inputs = [
      flags.replay,
      mcp,
      skills,
      extension,
      files,
      permissions,
      hasShell(flags) ? rootOf(flags, frontend) : undefined,
      agentsMdPaths(rootOf(flags, frontend)),
      stateFolder('tokens'),
      sessionsFolder(flags['sessions-dir']),
    ]
    await assertFreeForTrace(flags.trace, inputs.flat())
  }
  const extensions = await loadExtensions(sourcesOf(flags, frontend)).catch(withoutNumber)
  try {
    const all = [...extensions, ...(await defaultsBeside(extensions, flags, frontend))]
    if (replay) all.unshift({ name: 'replay', toolLayers: [replay.toolLayer] })
    const made = agent({ ...options, extensions: await withTrace(all, flags) })
    assertAskedToolsExist(flags, made.listTools())
    return Object.assign(made, { sessions: options.sessions })
  } catch (thrown) {
    await Promise.allSettled(extensions.map(async (each) => each.close?.()))
    throw thrown
  }
}

export function modelName(flags: AgentFlags): string {
  const name = flags.model ?? process.env.IT_HARNESS_MODEL
  if (!name) throw new UsageError('Name a model, as in --model anthropic/claude-sonnet-5-6')
  return name
}

/** `--base-url` is about the first model's provider, so no other's key goes there. `--context-window` is about that model. */
export function modelFor(flags: AgentFlags, name: string): Stage {
  const first = modelName(flags)
  return resolveModel(name, {
    baseURL: name.split('/')[0] === first.split('/')[0] ? flags['base-url'] : undefined,
    contextWindowSize: name === first ? positiveNumber(flags['context-window'], '--context-window') : undefined,
  })
}

/** Throws for flags that no agent could be made from, for a command that makes its agents later. */
export function assertUsable(flags: AgentFlags): void {
  assertConsistent(flags)
  modelName(flags)
}

function assertConsistent(flags: AgentFlags): void {
  if (flags.write && flags.files === undefined) throw new UsageError('--write needs --files DIR')
  if (flags.capture && flags.trace === undefined) throw new UsageError('--capture needs --trace FILE')
  if (flags['live-from'] && !flags.replay) throw new UsageError('--live-from needs --replay FILE')
  if (flags['allow-host'] && !flags.sandbox) throw new UsageError('--allow-host needs --sandbox')
  if (flags.allow && !hasShell(flags)) throw new UsageError('--allow names a command, so it needs --shell')
}

function sourcesOf(flags: AgentFlags, frontend: Frontend): ExtensionSource<unknown>[] {
  const { files, write, mcp = [], skills, extension = [] } = flags
  const sandbox = flags.sandbox ? { allowedDomains: flags['allow-host'], denyRead: [stateFolder('tokens')] } : false
  const mcpOptions: McpOptions = {
    onWarning,
    deferLoading: !flags['no-tool-search'] && { above: MAX_LISTED_TOOLS },
    onElicitation: frontend.onElicitation,
    oauth: { store: fileTokens(stateFolder('tokens')), ...frontend.signIn },
  }
  return [
    () => files !== undefined && { name: 'files', tools: fileTools({ root: files, readOnly: !write }) },
    () => hasShell(flags) && openShell({ root: rootOf(flags, frontend), sandbox }),
    () => skills && loadSkills(skills, { onWarning }),
    ...mcp.map((file) => () => connectMcp(file, { ...mcpOptions, name: `mcp ${file}` })),
    () => frontend.mcp && connectMcp(frontend.mcp, { ...mcpOptions, name: 'mcp of the editor' }),
    ...extension,
    ...(frontend.extensions ?? []),
  ]
}

/** A source that is no path is named by its place in our list, which tells a user nothing. */
function withoutNumber(thrown: Error): never {
  throw /^Extension \d+ did not load/.test(thrown.message) ? thrown.cause : thrown
}

function rootOf({ files }: AgentFlags, { cwd = '.' }: Frontend): string {
  return files ?? cwd
}

/** What is on by default. An extension of the same name takes its place. */
async function defaultsBeside(given: Extension[], flags: AgentFlags, frontend: Frontend): Promise<Extension[]> {
  const defaults = await loadExtensions([
    () => !flags['no-agents-md'] && loadAgentsMd(rootOf(flags, frontend), onWarning),
    () => !flags['no-compaction'] && compaction(),
  ])
  return defaults.filter(({ name }) => !given.some((each) => each.name === name))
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
