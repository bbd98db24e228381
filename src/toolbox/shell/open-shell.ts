import { realpath, stat } from 'node:fs/promises'
import { assertPositive } from '../../core/checks.ts'
import type { Extension } from '../../parts/extension.ts'
import type { Tool, ToolContext, ToolOutcome } from '../../parts/tool.ts'
import { systemClock, type Clock } from '../../streams/clock.ts'
import { noop, onAbort } from '../../streams/signals.ts'
import { outcome, tool } from '../../tools/tool.ts'
import { createBackground } from './background.ts'
import { startCommand, STOP_GRACE_MS, type Command, type CommandOptions } from './command.ts'
import { createProgress } from './progress.ts'
import { FIRST_COMMAND, startSandbox, type SandboxOptions } from './sandbox.ts'

export interface ShellOptions {
  /** The directory that each command starts in. */
  root: string
  /** Confines writes to the root, and cuts off the network. Off by default: commands can do all that you can. */
  sandbox?: boolean | SandboxOptions
  /** Added to a few basic environment variables, such as PATH and HOME. Nothing else is inherited. */
  env?: Record<string, string | undefined>
  /** The deadline of a command for which the model names none: 2 minutes by default. */
  timeoutMs?: number
  /** The longest deadline that the model may name: 10 minutes by default, or `timeoutMs` if that is longer. */
  maxTimeoutMs?: number
  /** How much of a command's output is sent as progress: 1 MiB by default. */
  maxProgressBytes?: number
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
}

export interface Shell extends Extension {
  /** `shell`, `shell_read` and `shell_stop`. */
  tools: Tool[]
  isSandboxed: boolean
  /** Stops the commands that still run, and the sandbox. */
  close(): Promise<void>
}

interface ShellInput {
  command: string
  timeoutMs?: number
  background?: boolean
}

/**
 * Tools that run bash commands, as an extension. It rejects if a sandbox is asked for and does not work here.
 *
 * @example
 * const coder = agent({ model, extensions: [await openShell({ root: '.', sandbox: true })] })
 */
export async function openShell(options: ShellOptions): Promise<Shell> {
  const {
    root: given,
    sandbox: confinement = false,
    env,
    timeoutMs = Math.min(120_000, options?.maxTimeoutMs ?? Infinity),
    maxTimeoutMs = Math.max(600_000, timeoutMs),
    maxProgressBytes = 1024 * 1024,
    clock = systemClock,
    ...unknown
  } = options ?? {}
  // A misspelt restriction must not pass for one that holds.
  for (const key of Object.keys(unknown)) throw new TypeError(`openShell: there is no option ${key}`)
  for (const [key, value] of Object.entries({ timeoutMs, maxTimeoutMs, maxProgressBytes })) {
    assertPositive(value, `openShell: ${key}`)
  }
  if (typeof confinement !== 'boolean' && (typeof confinement !== 'object' || confinement === null)) {
    throw new TypeError('openShell: sandbox must be true, false or an object of options')
  }
  if (!(await stat(given).catch(noop))?.isDirectory()) {
    throw new TypeError(`openShell: the root must be a directory that exists, and ${JSON.stringify(given)} is not`)
  }
  const root = await realpath(given)
  const sandbox = confinement ? await startSandbox(root, confinement === true ? {} : confinement, env) : undefined
  const background = createBackground(clock)
  const closing = new AbortController()
  const unfinished = new Set<Promise<unknown>>()

  function start(
    line: string,
    rest: Pick<CommandOptions, 'timeoutMs' | 'isBackground' | 'onOutput'>,
  ): Promise<Command> {
    if (closing.signal.aborted) return Promise.reject(new Error('The shell is closed.'))
    const starting = startCommand(line, { root, env, sandbox, clock, ...rest })
    const life: Promise<unknown> = starting
      .then((command) => command.ended.then(onAbort(closing.signal, () => command.stop('was stopped', STOP_GRACE_MS))))
      .catch(noop)
      .then(() => unfinished.delete(life))
    unfinished.add(life)
    return starting
  }

  async function run(input: ShellInput, context: ToolContext): Promise<ToolOutcome> {
    const progress = createProgress(context, maxProgressBytes)
    const command = await start(input.command, { timeoutMs: input.timeoutMs ?? timeoutMs, onOutput: progress.send })
    const { exitCode } = await command.ended.finally(onAbort(context.signal, () => command.stop('was cancelled')))
    await progress.flush()
    return outcome({ output: command.report(), isError: exitCode !== 0 })
  }

  async function runInBackground(input: ShellInput): Promise<string> {
    const limits = { timeoutMs: input.timeoutMs ?? Infinity, isBackground: true }
    const id = await background.add(() => start(input.command, limits))
    return `The command runs in the background, with the id ${id}. Use shell_read or shell_stop.`
  }

  async function close(): Promise<void> {
    closing.abort()
    await Promise.all(unfinished)
    await sandbox?.close()
  }

  // That the programs are installed does not show that the system lets them make a sandbox.
  if (sandbox) {
    try {
      const probe = await start(FIRST_COMMAND, { timeoutMs: Infinity })
      if ((await probe.ended).exitCode !== 0) throw new Error(`The sandbox does not work here. ${probe.report()}`)
    } catch (thrown) {
      await close()
      throw thrown
    }
  }

  const shell = tool({
    name: 'shell',
    description: describe(confinement),
    inputSchema: {
      type: 'object',
      properties: {
        command: { type: 'string', minLength: 1 },
        timeoutMs: {
          type: 'integer',
          minimum: 1,
          ...(maxTimeoutMs < Infinity && { maximum: maxTimeoutMs }),
          description: `The deadline in milliseconds: ${timeoutMs} by default, and none in the background`,
        },
        background: { type: 'boolean', description: 'Return at once with an id, for a server or a long job' },
      },
      required: ['command'],
      additionalProperties: false,
    },
    annotations: { readOnlyHint: false, destructiveHint: true, openWorldHint: true },
    commandLine: ({ command }: ShellInput) => ({ line: command, cwd: root }),
    timeoutMs: Infinity, // The command has its own deadline, which reports what it had written.
    execute: (input: ShellInput, context) => (input.background ? runInBackground(input) : run(input, context)),
  })
  return { name: 'shell', tools: [shell, ...background.tools], isSandboxed: sandbox !== undefined, close }
}

function describe(sandbox: boolean | SandboxOptions): string {
  const hosts = typeof sandbox === 'object' ? sandbox.allowedDomains?.join(', ') : undefined
  return [
    'Runs a bash command, and gives its exit code and the start and end of its stdout and stderr.',
    'Each call starts a new shell in the root directory, with no terminal and no input, so cd and export do not last.',
    'What a command leaves running is ended with it: use background for that, not &.',
    ...(sandbox
      ? [
          `It runs in a sandbox: write under the root or $TMPDIR. ${hosts ? `It can reach ${hosts}` : 'It has no network'}.`,
        ]
      : []),
  ].join(' ')
}
