import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { onExit } from 'signal-exit'
import { assertPositive } from '../../core/checks.ts'
import { describeError } from '../../frames/errors.ts'
import { systemClock, type Clock } from '../../streams/clock.ts'
import { noop, onAbort, waitAtMost } from '../../streams/signals.ts'
import { endTree, send } from './process-tree.ts'

export interface Script {
  /** The executable. No shell reads it or its arguments. */
  command: string
  args?: readonly string[]
  cwd?: string
  /** Added to a few harmless variables, such as PATH and HOME. Nothing else is inherited. */
  env?: Record<string, string | undefined>
  /** 1 minute by default. */
  timeoutMs?: number
  /** A script that writes more to stdout is stopped: 1 MiB by default. */
  maxOutputBytes?: number
  clock?: Clock
}

const INHERITED =
  /^(PATH|HOME|USER|LOGNAME|SHELL|LANG|LC_[A-Z]+|TZ|TMPDIR|TEMP|TMP|PATHEXT|SYSTEMROOT|COMSPEC|USERPROFILE|(LOCAL)?APPDATA)$/i

/** Short enough that the processes are gone before a cancelled run settles. */
const TERM_GRACE_MS = 30
/** How long what a finished script left running may hold its output open. */
const DRAIN_MS = 250
/** How much of each stream a failure quotes. */
const QUOTED_BYTES = 24 * 1024

export function assertScript({ command, args = [], timeoutMs, maxOutputBytes }: Script): void {
  if (typeof command !== 'string' || command === '') throw new TypeError('A script needs a command')
  if (!Array.isArray(args) || args.some((each) => typeof each !== 'string')) {
    throw new TypeError(`Script ${command}: args must be an array of strings`)
  }
  if (timeoutMs !== undefined) assertPositive(timeoutMs, `Script ${command}: timeoutMs`)
  if (maxOutputBytes !== undefined) assertPositive(maxOutputBytes, `Script ${command}: maxOutputBytes`)
}

/**
 * Runs an executable with `input` as JSON on stdin. It gives stdout: as a value if that is JSON, as text if not,
 * and `undefined` if it is empty. It rejects unless the exit code is 0, and leaves no process behind.
 */
export async function runScript(script: Script, input: unknown, signal?: AbortSignal): Promise<unknown> {
  assertScript(script)
  signal?.throwIfAborted()
  const { command, args = [], cwd, timeoutMs = 60_000, maxOutputBytes = 1024 * 1024, clock = systemClock } = script
  const line = `${JSON.stringify(input ?? null)}\n`
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([key]) => INHERITED.test(key))),
    ...script.env,
  }
  const child = spawn(command, args, { cwd, env, detached: process.platform !== 'win32', windowsHide: true })
  const { pid } = child
  if (pid === undefined) {
    const [cause] = await once(child, 'error')
    throw new Error(`${command} could not start: ${describeError(cause)}. Check command, args and cwd.`, { cause })
  }
  // In a group of its own, the script does not get the Ctrl-C that ends this process.
  const unhook = onExit(() => void send(-pid, 'SIGKILL'))

  const stdout: Buffer[] = []
  let stdoutBytes = 0
  let stderr = Buffer.alloc(0)
  const stop = new AbortController()
  const stopListening = onAbort(signal, () => stop.abort())
  const callOff = clock.after(timeoutMs, () => stop.abort(`timed out after ${timeoutMs} ms`))
  child.stdout.on('data', (chunk: Buffer) => {
    stdoutBytes += chunk.length
    if (stdoutBytes <= maxOutputBytes) stdout.push(chunk)
    else stop.abort(`wrote more than ${maxOutputBytes} bytes and was stopped`)
  })
  child.stderr.on('data', (chunk: Buffer) => (stderr = Buffer.concat([stderr, chunk]).subarray(-QUOTED_BYTES)))
  child.stdin.on('error', noop).end(line) // A script need not read its input.

  const closed = once(child, 'close')
  try {
    await once(child, 'exit', { signal: stop.signal })
    callOff()
    await waitAtMost(closed, DRAIN_MS)
  } catch {
    // It was stopped, or its output is held open. Either way, what is left of it ends now.
  }
  callOff()
  stopListening()
  if (stop.signal.aborted || send(-pid, 0)) await endTree(pid, TERM_GRACE_MS)
  await new Promise(setImmediate) // What is in the pipes is read first, however late the timer was.
  for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy()
  unhook()

  signal?.throwIfAborted()
  const output = Buffer.concat(stdout)
  if (!stop.signal.aborted && child.exitCode === 0) return parseOutput(new TextDecoder().decode(output))
  const ending = child.exitCode === null ? `was ended by ${child.signalCode}` : `exited with code ${child.exitCode}`
  const problem = stop.signal.aborted ? (stop.signal.reason as string) : ending
  throw new Error(`${command} ${problem}.${quote('stdout', output)}${quote('stderr', stderr)}`)
}

function parseOutput(text: string): unknown {
  if (text.trim() === '') return undefined
  try {
    return JSON.parse(text, (_, value: unknown) => {
      if (Number.isInteger(value) && !Number.isSafeInteger(value)) throw new RangeError('As a value it loses digits')
      return value
    })
  } catch {
    return text
  }
}

function quote(name: string, bytes: Buffer): string {
  const text = bytes.subarray(-QUOTED_BYTES).toString().trim()
  return text && `\n${bytes.length >= QUOTED_BYTES ? `The end of ${name}` : name}:\n${text}`
}
