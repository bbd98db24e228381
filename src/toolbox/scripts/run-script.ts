import { isUtf8 } from 'node:buffer'
import { assertPositive } from '../../core/checks.ts'
import { describeError } from '../../frames/errors.ts'
import { systemClock, type Clock } from '../../streams/clock.ts'
import { onAbort } from '../../streams/signals.ts'
import { startChild } from './child.ts'
import { isSpelledAs, parseWhole, toJsonLine } from './script-json.ts'

export interface Script {
  /** The executable. No shell reads it or its arguments. */
  command: string
  args?: readonly string[]
  cwd?: string
  /** Added to a few basic environment variables, such as PATH and HOME. Nothing else is inherited. */
  env?: Record<string, string | undefined>
  /** 1 minute by default. */
  timeoutMs?: number
  /** A script that writes more to stdout is stopped: 1 MiB by default. */
  maxOutputBytes?: number
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
}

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
 * Runs an executable with `input` as JSON on stdin. It gives stdout: as a value if that is JSON, as text if it is not
 * or if a value would lose part of it, and `undefined` if it is empty. It rejects unless the exit code is 0, and
 * leaves no process behind.
 */
export async function runScript(script: Script, input: unknown, signal?: AbortSignal): Promise<unknown> {
  const text = await scriptOutput(script, input, signal)
  if (text.trim() === '') return undefined
  const { value, problem } = parseWhole(text)
  // Alone, 1.10 or 1234e05 may well be a version or a hash.
  return problem || (typeof value === 'number' && !isSpelledAs(value, text)) ? text : value
}

/** The same, but it gives stdout as it was written. */
export async function scriptOutput(script: Script, input: unknown, signal?: AbortSignal): Promise<string> {
  assertScript(script)
  signal?.throwIfAborted()
  const { command, args = [], cwd, env, timeoutMs = 60_000, maxOutputBytes = 1024 * 1024, clock = systemClock } = script
  const tooMuch = `wrote more than ${maxOutputBytes} bytes and was stopped`
  const stdout: Buffer[] = []
  let stdoutBytes = 0
  let stderr = Buffer.alloc(0)

  const child = await startChild({ command, args, cwd, env, input: toJsonLine(input) }).catch((cause: unknown) => {
    throw new Error(`${command} could not start: ${describeError(cause)}. Check command, args and cwd.`, { cause })
  })
  child.stdout.on('data', (chunk: Buffer) => {
    stdoutBytes += chunk.length
    if (stdoutBytes <= maxOutputBytes) stdout.push(chunk)
    else child.stop(tooMuch)
  })
  child.stderr.on('data', (chunk: Buffer) => (stderr = Buffer.concat([stderr, chunk]).subarray(-QUOTED_BYTES)))
  const stopListening = onAbort(signal, () => child.stop('was cancelled'))
  const callOff = clock.after(timeoutMs, () => child.stop(`timed out after ${timeoutMs} ms`))
  const { exitCode, description } = await child.ended
  callOff()
  stopListening()

  signal?.throwIfAborted()
  const output = Buffer.concat(stdout)
  const isWhole = stdoutBytes <= maxOutputBytes
  if (exitCode === 0 && isWhole && isUtf8(output)) return new TextDecoder().decode(output)
  const outcome = exitCode === 0 ? 'ran and succeeded, but its output is not UTF-8' : description
  throw new Error(`${command} ${isWhole ? outcome : tooMuch}.${quote('stdout', output)}${quote('stderr', stderr)}`)
}

function quote(name: string, bytes: Buffer): string {
  const text = bytes.subarray(-QUOTED_BYTES).toString().trim()
  return text && `\n${bytes.length >= QUOTED_BYTES ? `The end of ${name}` : name}:\n${text}`
}
