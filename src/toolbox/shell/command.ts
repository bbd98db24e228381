import type { Clock } from '../../streams/clock.ts'
import { startChild, type Child, type Ending, type Environment } from '../scripts/child.ts'
import { createExcerpt } from './excerpt.ts'
import type { Sandbox } from './sandbox.ts'

export type StreamName = 'stdout' | 'stderr'

export interface CommandOptions {
  root: string
  env?: Environment
  sandbox?: Sandbox
  clock: Clock
  timeoutMs: number
  isBackground?: boolean
  /** The command's output waits while this does. It must not reject. */
  onOutput?(stream: StreamName, text: string): Promise<void> | undefined
}

/** One command line that has been started. */
export interface Command extends Pick<Child, 'stop' | 'ended'> {
  /** Absent while it runs. */
  readonly ending?: Ending
  /** How it stands, and what it wrote since the last report. */
  report(): string
}

/** Time for a command that is stopped to clean up, as git does with its lock. A cancel cannot wait so long. */
export const STOP_GRACE_MS = 1000

/** With no terminal, a program that asks for a password or opens an editor could only wait for the deadline. */
const UNATTENDED = { TERM: 'dumb', PAGER: 'cat', GIT_TERMINAL_PROMPT: '0', GIT_EDITOR: 'true' }

const NOT_TEXT = '\n\uFFFD may stand for bytes that are not UTF-8. To see them, pipe the output through iconv or od.'

export async function startCommand(line: string, options: CommandOptions): Promise<Command> {
  const { root, env, sandbox, clock, timeoutMs, isBackground, onOutput } = options
  const child = await startChild({
    command: 'bash',
    args: ['-c', '--', sandbox ? await sandbox.wrap(line) : line],
    cwd: root,
    env: { ...UNATTENDED, ...env, ...(sandbox && { PATH: sandbox.outerPath }) },
    isBackground,
  }).catch(async (cause: NodeJS.ErrnoException) => {
    await sandbox?.release()
    const hint = cause.code === 'E2BIG' ? 'The command is too long for this system' : cause.message
    throw new Error(`bash could not start in ${root}: ${hint}`, { cause })
  })

  const streams = (['stdout', 'stderr'] as const).map((name) => {
    const excerpt = createExcerpt()
    const stream = child[name].setEncoding('utf8').on('data', (text: string) => {
      excerpt.add(text)
      const sent = onOutput?.(name, text)
      if (!sent || child.isEnding) return
      stream.pause()
      void sent.then(() => stream.resume())
    })
    return { name, excerpt }
  })

  const callOff = clock.after(timeoutMs, () => child.stop(`timed out after ${timeoutMs} ms`, STOP_GRACE_MS))
  let ending: Ending | undefined
  const ended = child.ended.then(async (result) => {
    callOff()
    await sandbox?.release()
    return (ending = result)
  })

  return {
    stop: child.stop,
    ended,
    get ending() {
      return ending
    },
    report() {
      const sections = streams.map(({ name, excerpt }) => {
        const text = excerpt.take()
        return text && `\n<${name}>\n${text}</${name}>${text.includes('\uFFFD') ? NOT_TEXT : ''}`
      })
      return `The command ${ending?.description ?? 'is still running'}.${sections.join('')}`
    },
  }
}
