/** A child process that leaves nothing behind: the part that scripts and the shell share. */
import { spawn, type ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import type { Socket } from 'node:net'
import type { Readable } from 'node:stream'
import { noop, raceSignal, waitAtMost } from '../../streams/signals.ts'
import { endTree, send } from './process-tree.ts'
import { startWatchdog, whenWatched } from './watchdog.ts'

export type Environment = Record<string, string | undefined>

export interface ChildOptions {
  command: string
  args: readonly string[]
  cwd?: string
  env?: Environment
  /** Whether it gets the basic variables of `childEnvironment` besides `env`: true by default. */
  inheritsEnv?: boolean
  /** Without it, stdin is empty. */
  input?: string | Readable
  /** The host may exit while the child runs, which ends the child. */
  isBackground?: boolean
}

export interface Ending {
  /** Absent when it was stopped, or ended by a signal. */
  exitCode?: number
  /** Such as "exited with code 1", or the reason given to `stop`. */
  description: string
}

export interface Child {
  /** Start to read both at once: Node discards what nobody is reading when the process exits. */
  stdout: Readable
  stderr: Readable
  /** Ends the whole tree: with SIGTERM, and after `graceMs` with SIGKILL. */
  stop(reason: string, graceMs?: number): void
  /** The process itself has exited, or is being stopped. What is left in the pipes must now be read without pause. */
  readonly isEnding: boolean
  /** Resolves when the tree is gone and its output has been read. It never rejects. */
  ended: Promise<Ending>
}

const INHERITED =
  /^(PATH|HOME|USER|LOGNAME|SHELL|LANG|LC_[A-Z]+|TZ|TMPDIR|TEMP|TMP|PATHEXT|SYSTEMROOT|COMSPEC|USERPROFILE|(LOCAL)?APPDATA)$/i

/** Short enough that the processes are gone before a cancelled run settles. */
const TERM_GRACE_MS = 30
/** How long what a finished process left running may hold its output open. */
const DRAIN_MS = 250

/** PATH, HOME and a few other basic variables of this process, and those given. No API key is inherited. */
export function childEnvironment(added?: Environment): Environment {
  return { ...Object.fromEntries(Object.entries(process.env).filter(([key]) => INHERITED.test(key))), ...added }
}

/** Starts a process whose whole tree ends with it, and with this one. Rejects with the system's error when it cannot. */
export async function startChild(options: ChildOptions): Promise<Child> {
  const { command, args, cwd, inheritsEnv = true, input, isBackground } = options
  const env = inheritsEnv ? childEnvironment(options.env) : { ...options.env }
  // A shell adds PWD, so a child whose environment must be exact starts without one.
  const held = inheritsEnv ? whenWatched(command, args, cwd ?? '.', env) : undefined
  const watchdog = startWatchdog()
  let child: ChildProcess
  try {
    child = spawn(held ? '/bin/sh' : command, held ?? args, {
      cwd,
      env,
      stdio: [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe', held ? 'pipe' : 'ignore'],
      detached: process.platform !== 'win32',
      windowsHide: true,
    })
    if (child.pid === undefined) throw (await once(child, 'error'))[0]
  } catch (thrown) {
    await watchdog.dismiss()
    throw thrown
  }
  const { pid } = child
  watchdog.guard(pid)
  const gate = child.stdio[3] as Socket | null
  gate?.on('error', noop).unref().end('\n')

  const outputs = [child.stdout, child.stderr] as [Socket, Socket]
  for (const each of [child, ...outputs]) {
    each.on('error', noop)
    if (isBackground) each.unref()
  }
  child.stdin?.on('error', noop) // It need not read its input.
  if (typeof input === 'object') input.pipe(child.stdin!)
  else child.stdin?.end(input)

  const stopping = new AbortController()
  const exited = new Promise((resolve) => child.once('exit', resolve))
  const closed = new Promise((resolve) => child.once('close', resolve))
  let isEnding = false

  async function finish(): Promise<Ending> {
    const stop = await raceSignal(exited, stopping.signal).then(noop, (why: Stop) => why)
    isEnding = true
    for (const each of outputs) each.resume()
    if (!stop) await waitAtMost(raceSignal(closed, stopping.signal), DRAIN_MS).catch(noop)
    const isHeldOpen = outputs.some((each) => !each.readableEnded)
    if (stop || isHeldOpen || send(-pid, 0)) await endTree(pid, stop?.graceMs ?? TERM_GRACE_MS)
    await watchdog.dismiss()
    await new Promise(setImmediate) // What is in the pipes is read first, however late the timer was.
    for (const each of [child.stdin, gate, ...outputs]) each?.destroy()

    const { exitCode, signalCode } = child
    if (stop) return { description: stop.reason }
    if (exitCode === null) return { description: `was ended by ${signalCode}` }
    return { exitCode, description: `exited with code ${exitCode}` }
  }

  return {
    stdout: outputs[0],
    stderr: outputs[1],
    stop: (reason, graceMs) => stopping.abort({ reason, graceMs } satisfies Stop),
    get isEnding() {
      return isEnding
    },
    ended: finish(),
  }
}

interface Stop {
  reason: string
  graceMs?: number
}
