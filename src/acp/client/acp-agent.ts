import { basename, resolve } from 'node:path'
import { answer, superviseRun, type Approver, type Stage } from 'it-harness'
import { loadSdk } from '../sdk.ts'
import { createConversations } from './conversations.ts'
import { connect, type Peer } from './peer.ts'
import { failure, startProcess, type AgentProcess, type Launch } from './process.ts'
import { createResponder } from './reply.ts'

export interface AcpAgentOptions<Context = any> {
  /** The program. It is run with no shell. */
  command: string
  args?: readonly string[]
  /** The folder that it works in: the working directory by default. */
  cwd?: string
  /** All of its environment: none by default. `childEnvironment({ KEY })` adds PATH, HOME and the like. */
  env?: Record<string, string | undefined>
  /** Decides its permission requests. By default that is the `approve` of an agent around, or else they end the run. */
  approve?: Approver<Context>
  /** Its name in traces and prices: that of the program by default. */
  name?: string
  /** How long it may take to start, and to open a session: 1 minute by default. */
  startTimeoutMs?: number
  /** How long it may be silent in a turn, not counting a wait for an approval: 5 minutes by default. */
  idleTimeoutMs?: number
}

export type AcpAgent<Context = any> = Stage<Context> & {
  /** Ends its process, and all that descend from it. Runs that are under way, and later ones, end with an ERROR. */
  close(): Promise<void>
}

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1

/**
 * A program that speaks the Agent Client Protocol, as a stage. It starts at the first request, and again after a crash.
 * Its tools run on its side, and come out as hosted calls.
 *
 * @example
 * const gemini = acpAgent({ command: 'gemini', args: ['--acp'], env: childEnvironment({ GEMINI_API_KEY }) })
 * const { text } = await start(gemini, 'What does this project do?')
 * await gemini.close()
 */
export function acpAgent<Context = any>(options: AcpAgentOptions<Context>): AcpAgent<Context> {
  const { command, args = [], cwd = '.', env = {}, approve, name, ...rest } = options ?? {}
  const { startTimeoutMs = 60_000, idleTimeoutMs = 300_000, ...unknown } = rest
  for (const key of Object.keys(unknown)) throw new TypeError(`acpAgent: there is no option ${key}`)
  if (typeof command !== 'string' || command === '') throw new TypeError('acpAgent: command must name a program')
  if (!Array.isArray(args)) throw new TypeError('acpAgent: args must be an array of strings')
  if (approve !== undefined && typeof approve !== 'function')
    throw new TypeError('acpAgent: approve must be a function')
  const startMs = toDelay(startTimeoutMs, 'startTimeoutMs')
  const launch: Launch = { command, args, cwd: resolve(cwd), env }
  const processes = new Set<Promise<AgentProcess>>()
  let starting: Promise<Peer> | undefined
  let current: Peer | undefined
  let isClosed = false

  async function start(): Promise<Peer> {
    const sdk = await loadSdk()
    if (isClosed) throw failure('closed', 'The agent was closed.')
    const started = startProcess(launch)
    const forget = (): boolean => processes.delete(started)
    processes.add(started)
    void started.then(({ ended }) => ended).then(forget, forget)
    return (current = await connect(sdk, await started, startMs))
  }

  async function getPeer(): Promise<Peer> {
    if (current?.isUsable && !isClosed) return current
    return (starting ??= start().finally(() => (starting = undefined)))
  }

  async function close(): Promise<void> {
    isClosed = true
    await Promise.allSettled(
      [...processes].map(async (started) => {
        const child = await started
        child.stop('was closed')
        await child.ended
      }),
    )
  }

  const info = { provider: 'acp', model: name ?? basename(command) }
  const respond = createResponder({
    conversations: createConversations(launch, getPeer),
    cwd: launch.cwd,
    idleTimeoutMs: toDelay(idleTimeoutMs, 'idleTimeoutMs'),
    approve,
    info,
  })
  const stage = answer<Context>((request, run) => superviseRun((own) => respond(request, own), run))
  return Object.assign(stage, { info, takesSteering: false, close })
}

function toDelay(ms: number, option: string): number {
  if (typeof ms === 'number' && ms > 0) return Math.min(ms, LONGEST_TIMER_MS)
  throw new RangeError(`acpAgent: ${option} must be a positive number, not ${String(ms)}`)
}
