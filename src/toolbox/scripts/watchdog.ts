import { spawn } from 'node:child_process'
import { accessSync, constants, statSync } from 'node:fs'
import type { Socket } from 'node:net'
import { resolve as resolvePath } from 'node:path'
import { noop } from '../../streams/signals.ts'

/**
 * Reads a process id, and waits for the end of its input, which comes when the host has gone. Then it kills what
 * `treeOf` would find. It is a shell script because a second Node process would cost far more than most commands.
 */
const PROGRAM = `
read -r leader || exit
read -r never
rows() {
  if [ -r /proc/self/stat ]; then cat /proc/[0-9]*/stat | sed 's/(.*)//'; else ps -Ao pid=,state=,ppid=,pgid=; fi
}
kill -s STOP -- "-$leader"
kill -s KILL -- "-$leader" $(rows | awk -v leader="$leader" '
  { parent[$1] = $3; if ($4 == leader || $5 == leader) tree[$1] = 1 }
  END {
    do {
      grew = 0
      for (pid in parent) if (!(pid in tree) && (parent[pid] in tree)) tree[pid] = grew = 1
    } while (grew)
    for (pid in tree) print pid
  }')`

/** A host that is killed before the watchdog knows of the child sends no line, so the program never starts. */
const WHEN_WATCHED = 'read -r when_watched <&3 && exec "$@" 3<&-'

/**
 * The arguments for /bin/sh that run a program once a line comes on descriptor 3. There are none where the shell would
 * lose something: a variable whose name it does not take, or the system's error for a program that cannot start.
 */
export function whenWatched(
  command: string,
  args: readonly string[],
  cwd: string,
  env: NodeJS.ProcessEnv,
): string[] | undefined {
  const folders = command.includes('/') ? [''] : (env.PATH?.split(':') ?? [])
  const isFound = folders.some((folder) => isProgram(resolvePath(cwd, folder, command)))
  const isKept = Object.keys(env).every((name) => /^[a-z_]\w*$/i.test(name))
  return isFound && isKept && isProgram('/bin/sh') ? ['-c', WHEN_WATCHED, 'sh', command, ...args] : undefined
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK)
    return statSync(path).isFile()
  } catch {
    return false
  }
}

export interface Watchdog {
  /** Names the process to kill, with its tree. It must have been spawned `detached`. */
  guard(pid: number): void
  dismiss(): Promise<void>
}

/**
 * Kills a process tree when this process ends, even by SIGKILL. It needs no signal listener, which would change how
 * the host responds to the signal. Windows needs no watchdog, since Node's children end with it there.
 */
export function startWatchdog(): Watchdog {
  if (process.platform === 'win32') return { guard: noop, dismiss: async () => {} }
  const watcher = spawn('/bin/sh', ['-c', PROGRAM], {
    cwd: '/',
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true, // Out of reach of a Ctrl-C, and of a signal to the host's group.
  })
  // In an image with no shell, scripts run unwatched.
  const gone = new Promise((resolve) => watcher.on('close', resolve).on('error', resolve))
  const pipe = watcher.stdin as Socket | undefined
  pipe?.on('error', noop).unref()
  watcher.unref()
  return {
    guard: (pid) => void pipe?.write(`${pid}\n`),
    async dismiss() {
      watcher.ref()
      if (watcher.pid !== undefined) watcher.kill('SIGKILL')
      await gone
    },
  }
}
