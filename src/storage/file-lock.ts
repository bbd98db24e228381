/**
 * A lock between processes: a folder in which each contender puts a claim, and which it owns if that claim is alone.
 * A dead owner's claim is removed by name, so two waiters that find it cannot remove each other's.
 * proper-lockfile has that race, and its signal listeners end a process that handles Ctrl-C with `process.once`.
 */
import { node } from '../platform/node.ts'
import { sleep } from '../streams/clock.ts'
import { noop } from '../streams/signals.ts'
import { fileNameOf, ignoring, makeFolder, OWNER_ONLY } from './files.ts'

const HEARTBEAT_MS = 2_000
const STALE_MS = 10_000
const MAX_POLL_MS = 100

export interface FileLock {
  /** Rejects when another process has taken the lock, as it may after this one was frozen. */
  confirm(): Promise<void>
  release(): Promise<void>
}

/** Waits while another holds the lock. Where no lock can be made, it rejects at once with an error whose `kind` is `storage`. */
export async function lockFile(path: string, signal?: AbortSignal): Promise<FileLock> {
  const folder = `${path}.lock`
  const scope = await pidScope()
  const name = `${scope}.${process.pid}.${crypto.randomUUID()}`
  const claim = node.path.join(folder, name)

  async function hasRival(): Promise<boolean> {
    for (const other of (await node.fs.readdir(folder).catch(ignoring('ENOENT'))) ?? []) {
      if (other === name || other.startsWith('.')) continue
      if (await isAlive(folder, other, scope)) return true
      await node.fs.rmdir(node.path.join(folder, other)).catch(ignoring('ENOENT'))
    }
    return false
  }

  async function withdraw(): Promise<void> {
    await node.fs.rmdir(claim).catch(ignoring('ENOENT'))
    await node.fs.rmdir(folder).catch(noop) // It stays while it holds another's claim.
  }

  async function attempt(): Promise<boolean> {
    if (await hasRival()) return false
    await makeFolder(folder, OWNER_ONLY.folder)
    const isClaimed = await node.fs.mkdir(claim, OWNER_ONLY.folder).then(() => true, ignoring('ENOENT'))
    if (!isClaimed) return false // The last owner removed the folder at this very moment.
    if (!(await hasRival())) return true
    await withdraw()
    return false
  }

  async function refuse(cause: NodeJS.ErrnoException): Promise<never> {
    await withdraw().catch(noop)
    const error = new Error(`Cannot write in ${node.path.dirname(path)}: ${cause.message}`, { cause })
    throw Object.assign(error, { kind: 'storage', code: cause.code })
  }

  async function confirm(): Promise<void> {
    await node.fs.utimes(claim, new Date(), new Date()).catch((cause: unknown) => {
      throw new Error(`The lock on ${path} was lost`, { cause })
    })
  }

  for (let waitMs = 5; !(await attempt().catch(refuse)); waitMs = Math.min(2 * waitMs, MAX_POLL_MS)) {
    await sleep(waitMs * Math.random(), signal)
  }
  const heartbeat = setInterval(() => void confirm().catch(noop), HEARTBEAT_MS).unref()
  return {
    confirm,
    release() {
      clearInterval(heartbeat)
      return withdraw()
    },
  }
}

/** Names the processes whose ids this one can look up. Containers can share a host name and not their ids. */
async function pidScope(): Promise<string> {
  return fileNameOf(node.os.hostname() + (await node.fs.readlink('/proc/self/ns/pid').catch(() => '')))
}

async function isAlive(folder: string, claim: string, ownScope: string): Promise<boolean> {
  const [scope, pid] = claim.split('.')
  try {
    if (scope === ownScope) process.kill(Number(pid), 0)
  } catch (thrown) {
    if ((thrown as NodeJS.ErrnoException).code === 'ESRCH') return false
  }
  // An id that is in use proves nothing, since ids are reused.
  const stats = await node.fs.stat(node.path.join(folder, claim)).catch(ignoring('ENOENT'))
  return stats !== undefined && Math.abs(Date.now() - stats.mtimeMs) < STALE_MS
}
