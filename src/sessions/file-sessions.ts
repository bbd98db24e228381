import { readdir, unlink } from 'node:fs/promises'
import { join } from 'node:path'
import { lockFile, type FileLock } from '../storage/file-lock.ts'
import { fileNameOf, ignoring, resolveFolder } from '../storage/files.ts'
import { pageOf } from './list.ts'
import { appendEntries, readEntries, readInfo } from './session-file.ts'
import type { ListOptions, Locker, SessionInfo, SessionStore } from './store.ts'
import { createTurns, inTurn } from './turns.ts'

const SESSION_FILE = /-[0-9a-f]{32}\.jsonl$/

/** Sessions in a folder, one append-only file each, which the processes of one machine can share. */
export function fileSessions(dir: string | URL): SessionStore {
  const root = resolveFolder(dir, 'fileSessions')
  const pathOf = (session: string): string => join(root, `${fileNameOf(session)}.jsonl`)
  const held = new Map<string, FileLock>()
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
      await appendEntries(pathOf(session), session, entries)
    })
  }

  async function list(options?: ListOptions): Promise<SessionInfo[]> {
    const sessions: SessionInfo[] = []
    for (const name of (await readdir(root).catch(ignoring('ENOENT'))) ?? []) {
      const info = SESSION_FILE.test(name) && (await readInfo(join(root, name)))
      if (info) sessions.push(info)
    }
    return pageOf(
      sessions.sort((a, b) => b.updatedAt - a.updatedAt),
      options,
    )
  }

  async function remove(session: string): Promise<boolean> {
    return (await unlink(pathOf(session)).then(() => true, ignoring('ENOENT'))) ?? false
  }

  return {
    lock,
    append,
    list,
    read: async (session) => readEntries(pathOf(session)),
    delete: (session) => inTurn(lock, session, () => remove(session)),
  }
}
