import { describeError } from '../frames/errors.ts'
import { node } from '../platform/node.ts'
import { warn } from '../platform/warn.ts'
import { lockFile, type FileLock } from '../storage/file-lock.ts'
import { fileNameOf, ignoring, readableStart, resolveFolder } from '../storage/files.ts'
import { assertListOptions, pageOf } from './list.ts'
import { readerOf } from './load.ts'
import { appendEntries, draftOf, readChanges, readInfo, type FileState } from './session-file.ts'
import type { ListOptions, Locker, SessionInfo, SessionStore } from './store.ts'
import { createTurns, inTurn } from './turns.ts'

const SESSION_FILE = /-[0-9a-f]{32}\.jsonl$/
const MAX_REMEMBERED = 1000

/**
 * Sessions in a folder, one append-only file each, which the processes of one machine can share.
 *
 * @example
 * const bot = agent({ model, sessions: fileSessions('.sessions') })
 * await bot.run('My order is number 17.', { session: 'thread-1' })
 */
export function fileSessions(dir: string | URL): SessionStore {
  const root = resolveFolder(dir, 'fileSessions')
  const pathOf = (session: string): string => node.path.join(root, `${fileNameOf(session)}.jsonl`)
  const held = new Map<string, FileLock>()
  /** How this store last left each file, the oldest first. */
  const written = new Map<string, FileState>()
  const turnInProcess = createTurns()
  const turnToWrite = createTurns()

  const lock: Locker['lock'] = async (session, options) => {
    const endTurn = await turnInProcess(session, options)
    try {
      const owned = await lockFile(pathOf(session), options?.signal)
      held.set(session, owned)
      return async () => {
        if (held.get(session) !== owned) return
        held.delete(session)
        await inTurn(turnToWrite, session, owned.release).finally(endTurn)
      }
    } catch (thrown) {
      await endTurn()
      throw thrown
    }
  }

  const append: SessionStore['append'] = async (session, entries) => {
    if (entries.length === 0) return
    const owned = held.get(session)
    if (!owned) return inTurn(lock, session, () => append(session, entries))
    await inTurn(turnToWrite, session, async () => {
      await owned.confirm()
      written.delete(session)
      written.set(session, await appendEntries(pathOf(session), session, entries))
      if (written.size > MAX_REMEMBERED) written.delete(written.keys().next().value!)
    })
  }

  async function list(options: ListOptions = {}): Promise<SessionInfo[]> {
    assertListOptions(options)
    const start = readableStart(options.prefix ?? '')
    const sessions: SessionInfo[] = []
    for (const name of (await node.fs.readdir(root).catch(ignoring('ENOENT'))) ?? []) {
      const info =
        name.startsWith(start) &&
        SESSION_FILE.test(name) &&
        (await readInfo(node.path.join(root, name)).catch(passOver))
      if (info) sessions.push(info)
    }
    return pageOf(
      sessions.sort((a, b) => b.updatedAt - a.updatedAt),
      options,
    )
  }

  async function remove(session: string): Promise<boolean> {
    await node.fs.rm(draftOf(pathOf(session)), { force: true })
    return (await node.fs.unlink(pathOf(session)).then(() => true, ignoring('ENOENT'))) ?? false
  }

  return {
    lock,
    append,
    list,
    read: readerOf(async (session, cursor) => readChanges(pathOf(session), cursor, written.get(session))),
    delete: (session) => inTurn(lock, session, () => remove(session)),
  }
}

/** One damaged session costs only itself. */
function passOver(thrown: unknown): undefined {
  warn(`A session is left out of the list: ${describeError(thrown)}`, 'SessionWarning')
}
