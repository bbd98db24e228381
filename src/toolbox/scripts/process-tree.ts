import { spawnSync } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { setTimeout as delay } from 'node:timers/promises'

interface Process {
  pid: number
  parent: number
  group: number
  /** It stays the same when a shell or `timeout` makes a new group. Outside Linux, the group stands in for it. */
  session: number
}

const POLL_MS = 10
/** How long the system has to take away what was killed. */
const KILL_MS = 1000

/**
 * Ends a process, the group that it leads, and their descendants: with SIGTERM, and after `graceMs` with SIGKILL.
 * `members` may hold what `treeOf` found earlier, since a process whose parent has gone cannot be traced to it.
 */
export async function endTree(pid: number, graceMs: number, members: number[] = []): Promise<void> {
  if (process.platform === 'win32') {
    spawnSync('taskkill', ['/pid', String(pid), '/t', '/f'], { windowsHide: true })
    return
  }
  let left = [pid, ...members]
  for (const [signal, ms] of [['SIGTERM', graceMs] as const, ['SIGKILL', KILL_MS] as const]) {
    left = treeOf(left, pid)
    if (left.length === 0) return
    // The group as a whole, which also reaches a process that was born after the list was made.
    send(-pid, signal)
    for (const each of left) send(each, signal)
    for (const until = performance.now() + ms; left.length > 0 && performance.now() < until; left = treeOf(left, pid)) {
      await delay(POLL_MS)
    }
  }
}

/** Says whether there was such a process, or with a negative number such a group. */
export function send(pid: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(pid, signal)
  } catch {
    return false
  }
}

/** Those of `pids`, and of the group or session that `leader` began, that are alive, and all that descends from them. */
export function treeOf(pids: number[], leader?: number): number[] {
  const all = processes()
  const isLed = ({ group, session }: Process): boolean => group === leader || session === leader
  const tree = new Set(all.filter((each) => pids.includes(each.pid) || isLed(each)).map(({ pid }) => pid))
  for (const member of tree) for (const { pid, parent } of all) if (parent === member) tree.add(pid)
  return [...tree]
}

/** Linux has /proc where it may have no `ps`. Both give the state, the parent and the group in this order. */
function processes(): Process[] {
  if (process.platform === 'win32') return []
  const rows =
    process.platform === 'linux'
      ? readdirSync('/proc').filter(Number).map(statusRow)
      : (spawnSync('ps', ['-Ao', 'pid=,state=,ppid=,pgid='], { encoding: 'utf8' }).stdout ?? '').split('\n')
  return rows.flatMap((row) => {
    const [pid, state, parent, group, session] = row.trim().split(/\s+/, 5)
    if (!state || state.startsWith('Z')) return []
    return [{ pid: Number(pid), parent: Number(parent), group: Number(group), session: Number(session ?? group) }]
  })
}

function statusRow(pid: string): string {
  try {
    return readFileSync(`/proc/${pid}/stat`, 'utf8').replace(/\(.*\)/s, '')
  } catch {
    return '' // It has ended.
  }
}
