import { spawn } from 'node:child_process'
import type { Socket } from 'node:net'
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
