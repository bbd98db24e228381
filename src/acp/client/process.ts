/** An agent's process, as lines in and lines out. */
import { accessSync, constants } from 'node:fs'
import { basename, delimiter, resolve } from 'node:path'
import { PassThrough } from 'node:stream'
import { createBoundedPushable, describeError, HarnessError, type ErrorKind } from 'it-harness'
import { boundedLines, childEnvironment, startChild, type Environment } from 'it-harness/tools'

export interface Launch {
  command: string
  args: readonly string[]
  cwd: string
  env: Environment
}

export interface AgentProcess {
  /** Its output, which is read only as fast as this is. It ends when the process has. */
  lines: AsyncIterable<string>
  write(line: string): void
  stop(reason: string): void
  readonly isEnding: boolean
  /** Resolves when its whole tree is gone, with what became of it. */
  ended: Promise<HarnessError>
  /** Takes the values of its environment out of words that it wrote. */
  hideSecrets(text: string): string
}

const MAX_LINE_BYTES = 32 * 1024 * 1024
const STDERR_TAIL = 2000
/** From SIGTERM to SIGKILL, and from the end of its output to SIGTERM. */
const LEAVE_MS = 500
/** A shorter value, such as `true`, is no key, and would be found in any text. */
const SHORTEST_SECRET = 8

/** No failure is retryable: the agent may have done part of its work, which a second attempt would do again. */
export function failure(kind: ErrorKind, message: string): HarnessError {
  return new HarnessError({ message, source: 'acp', kind, retryable: false })
}

export async function startProcess({ command, args, cwd, env }: Launch): Promise<AgentProcess> {
  const input = new PassThrough()
  const options = { command: locate(command, env), args, cwd, env, inheritsEnv: false, input, isBackground: true }
  const child = await startChild(options).catch((thrown: unknown) => {
    throw failure('not_found', `The agent ${command} could not be started in ${cwd}: ${describeError(thrown)}`)
  })
  const secrets = secretsOf(env)
  const hideSecrets = (text: string): string => secrets.reduce((rest, each) => rest.replaceAll(each, '[hidden]'), text)

  // Enough is kept that a secret at the start of the tail is still whole when it is looked for.
  const kept = STDERR_TAIL + (secrets[0]?.length ?? 0)
  let stderr = ''
  child.stderr.setEncoding('utf8').on('data', (more: string) => (stderr = (stderr + more).slice(-kept)))

  const chunks = createBoundedPushable<Uint8Array>({ maxBufferedFrames: null })
  let leaving: NodeJS.Timeout | undefined
  chunks.onDrain(() => child.stdout.resume())
  child.stdout.on('data', (chunk: Uint8Array) => {
    if (!child.isEnding) child.stdout.pause()
    chunks.write(chunk)
  })
  child.stdout.on('end', () => (leaving = setTimeout(() => child.stop('closed its output', LEAVE_MS), LEAVE_MS)))

  async function* lines(): AsyncGenerator<string> {
    for await (const { text, isCut } of boundedLines(chunks, MAX_LINE_BYTES)) {
      if (isCut) return child.stop(`sent a message of more than ${MAX_LINE_BYTES} bytes`, LEAVE_MS)
      yield text
    }
  }

  const ended = child.ended.then(({ description }) => {
    clearTimeout(leaving)
    chunks.end()
    const words = hideSecrets(stderr)
      .slice(stderr.length < kept ? 0 : kept - STDERR_TAIL)
      .trim()
    return failure('agent_exited', `The agent ${basename(command)} ${description}.${words && ` It wrote: ${words}`}`)
  })

  return {
    lines: lines(),
    write: (line) => void input.write(`${line}\n`),
    stop: (reason) => child.stop(reason, LEAVE_MS),
    get isEnding() {
      return child.isEnding
    },
    ended,
    hideSecrets,
  }
}

/** The system looks for a command on the child's PATH. Where that has none, this process's serves. */
function locate(command: string, env: Environment): string {
  if (env.PATH !== undefined || basename(command) !== command) return command
  const places = process.env.PATH?.split(delimiter).map((folder) => resolve(folder, command))
  return places?.find(isExecutable) ?? command
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK)
    return true
  } catch {
    return false
  }
}

/** The longest first, since one may hold another. */
function secretsOf(env: Environment): string[] {
  const defaults = childEnvironment()
  return Object.entries(env)
    .flatMap(([name, value = '']) => (name in defaults || value.length < SHORTEST_SECRET ? [] : [value]))
    .sort((a, b) => b.length - a.length)
}
