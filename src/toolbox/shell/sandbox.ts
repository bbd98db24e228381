import { spawn } from 'node:child_process'
import { existsSync, realpathSync } from 'node:fs'
import { mkdtemp, rm } from 'node:fs/promises'
import type { Socket } from 'node:net'
import { homedir, tmpdir } from 'node:os'
import { delimiter, isAbsolute, join, resolve } from 'node:path'
import type { SandboxRuntimeConfig } from '@anthropic-ai/sandbox-runtime'
import { explainMissingPeer } from '../../core/checks.ts'
import { noop } from '../../streams/signals.ts'
import { isInside } from '../files/disk.ts'
import { childEnvironment, type Environment } from '../scripts/child.ts'

export interface SandboxOptions {
  /** Hosts that commands may reach, such as `registry.npmjs.org` or `*.github.com`. None by default. */
  allowedDomains?: readonly string[]
  /** Paths that commands may write, besides the root and a temporary directory of their own. */
  allowWrite?: readonly string[]
  /** Paths that commands may not read, such as `~/.ssh`. All can be read by default. */
  denyRead?: readonly string[]
}

export interface Sandbox {
  /** The PATH for what runs outside the sandbox, such as the shell that runs a wrapped command. */
  outerPath: string
  /** A command line that runs `command` in the sandbox. Call `release` once it has ended. */
  wrap(command: string): Promise<string>
  release(): Promise<void>
  close(): Promise<void>
}

/**
 * The runtime keeps one configuration for a whole process, and listens for SIGINT and SIGTERM. So each sandbox has it
 * in a process of its own, which cleans up and leaves when its parent has gone.
 */
const PROGRAM = `
import { existsSync, rmSync } from 'node:fs'
let manager
const methods = {
  async start({ url, config, writable }) {
    const runtime = await import(url)
    manager = runtime.SandboxManager
    if (!manager.isSupportedPlatform()) throw new Error('it does not support this system')
    // The runtime would let every sandbox write to a few shared directories.
    const overlaps = (path) => (own) => (path + '/').startsWith(own + '/') || own.startsWith(path + '/')
    const shared = runtime.getDefaultWritePaths().filter((path) => !path.startsWith('/dev/') && existsSync(path))
    config.filesystem.denyWrite = shared.filter((path) => !writable.some(overlaps(path)))
    const { data, error } = runtime.SandboxRuntimeConfigSchema.safeParse(config)
    if (error) throw new Error(error.issues.map(({ path, message }) => path.slice(1).join('.') + ': ' + message).join('; '))
    await manager.initialize(data)
  },
  wrap: (command) => manager.wrapWithSandbox(command, 'bash'),
  release: () => manager.cleanupAfterCommand(),
}
process.on('message', async ({ id, method, argument }) => {
  const answer = await (async () => ({ value: await methods[method](argument) }))().catch((thrown) => ({ problem: thrown.message }))
  process.send({ id, ...answer }, () => {})
})
process.on('disconnect', async () => {
  await manager?.reset().catch(() => {})
  rmSync(process.env.CLAUDE_CODE_TMPDIR, { recursive: true, force: true })
  process.exit()
})`

/**
 * The first command of a sandbox. On Linux a device stands in for each protected file that does not exist, such as
 * .bashrc, and `git add -A` fails on a device. So this adds them to a copy of the user's own ignore file.
 */
export const FIRST_COMMAND = `{
  cat "$(GIT_CONFIG_COUNT=0 git config --path core.excludesFile || echo ~/.config/git/ignore)"; echo
  prefix=$(git rev-parse --show-prefix)
  for name in .[!.]* .[!.]*/*; do if [ -c "$name" ]; then echo "/$prefix$name"; fi; done
} > "$TMPDIR/.gitignore" 2> /dev/null`

const USE_IGNORE_FILE =
  'export GIT_CONFIG_KEY_${GIT_CONFIG_COUNT:=0}=core.excludesFile GIT_CONFIG_VALUE_$GIT_CONFIG_COUNT="$TMPDIR/.gitignore" ' +
  'GIT_CONFIG_COUNT=$((GIT_CONFIG_COUNT + 1))'

interface Answer {
  id: number
  value?: string
  problem?: string
}

async function locateRuntime(): Promise<string> {
  return import.meta.resolve('@anthropic-ai/sandbox-runtime')
}

export async function startSandbox(root: string, options: SandboxOptions, env?: Environment): Promise<Sandbox> {
  const { allowedDomains = [], allowWrite = [], denyRead = [], ...unknown } = options
  for (const key of Object.keys(unknown)) throw new TypeError(`openShell: the sandbox has no option ${key}`)
  if (![allowedDomains, allowWrite, denyRead].every(Array.isArray)) {
    throw new TypeError("openShell: the sandbox's options are arrays of strings")
  }
  const url = await locateRuntime().catch(
    explainMissingPeer('The sandbox needs its runtime. Install it: npm install @anthropic-ai/sandbox-runtime'),
  )
  const [major = 0, minor = 0] = process.versions.node.split('.').map(Number)
  if (major < 22 || (major === 22 && minor < 12)) throw new Error('The sandbox needs Node 22.12 or later.')

  // npm puts node_modules/.bin first, where a command could leave a `bash` for the next call to run unconfined.
  const path = childEnvironment(env).PATH ?? ''
  const writable = [root, ...allowWrite.map((each) => resolve(root, each.replace(/^~(?=\/|$)/, homedir())))]
  const outerPath = path
    .split(delimiter)
    .filter((entry) => isAbsolute(entry) && existsSync(entry))
    .map((entry) => realpathSync(entry))
    .filter((entry) => !writable.some((directory) => isInside(directory, entry)))
    .join(delimiter)
  if (outerPath === '') throw new Error('The sandbox needs a directory on the PATH that its commands cannot write.')

  const temporary = await mkdtemp(join(tmpdir(), 'it-harness-sandbox-'))
  const keeper = spawn(process.execPath, ['--input-type=module', '-e', PROGRAM], {
    cwd: root,
    env: { ...childEnvironment(env), PATH: outerPath, CLAUDE_CODE_TMPDIR: temporary },
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    detached: true,
  })
  const waiting = new Map<number, (answer: Omit<Answer, 'id'>) => void>()
  const lost = { problem: 'its process has ended' }
  const gone = new Promise((resolve) => keeper.on('exit', resolve).on('error', resolve))
  void gone.then(() => waiting.forEach((settle) => settle(lost)))
  keeper.on('message', (answer: Answer) => waiting.get(answer.id)?.(answer))
  let lastId = 0

  /** Only an open question keeps the host alive. */
  function holdHost(isHeld: boolean): void {
    for (const handle of [keeper, keeper.channel as Socket | null]) handle?.[isHeld ? 'ref' : 'unref']()
  }

  async function ask(method: string, argument?: unknown): Promise<string> {
    const id = ++lastId
    holdHost(true)
    const { value, problem } = await new Promise<Omit<Answer, 'id'>>((settle) => {
      waiting.set(id, settle)
      keeper.send({ id, method, argument }, (failure) => failure && settle(lost))
    }).finally(() => waiting.delete(id))
    holdHost(waiting.size > 0)
    if (problem !== undefined) throw new Error(`The sandbox is not available: ${problem}`)
    return value!
  }

  async function close(): Promise<void> {
    holdHost(true)
    if (keeper.connected) keeper.disconnect()
    await gone
    await rm(temporary, { recursive: true, force: true })
  }

  const config: SandboxRuntimeConfig = {
    network: { allowedDomains: [...allowedDomains], deniedDomains: [] },
    filesystem: { allowWrite: [root, temporary, ...allowWrite], denyWrite: [], denyRead: [...denyRead] },
  }
  await ask('start', { url, config, writable: [...writable, temporary] }).catch(async (thrown: unknown) => {
    await close()
    throw thrown
  })
  return {
    outerPath,
    wrap: (command) => ask('wrap', `PATH='${path.replaceAll("'", `'\\''`)}'; ${USE_IGNORE_FILE}; ${command}`),
    release: () => ask('release').then(noop, noop),
    close,
  }
}
