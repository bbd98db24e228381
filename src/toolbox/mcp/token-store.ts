import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { lockFile } from '../../storage/file-lock.ts'
import { fileNameOf, ignoring, makeFolder, OWNER_ONLY, resolveFolder } from '../../storage/files.ts'
import { replaceFile } from '../../storage/replace-file.ts'

/** Keeps one string of credentials for each server. A `Map` is one, and so is a thin wrapper of a keychain. */
export interface TokenStore {
  get(key: string): string | undefined | Promise<string | undefined>
  set(key: string, value: string): unknown
  /** For a store that processes share: a refresh token often works only once, so they must take turns. */
  lock?(key: string, signal: AbortSignal): Promise<{ release(): Promise<void> }>
}

/** Keeps OAuth tokens in a folder, unencrypted, in files that only their owner can read. Processes can share it. */
export function fileTokens(dir: string | URL): TokenStore {
  const folder = resolveFolder(dir, 'fileTokens')
  const pathOf = (key: string): string => join(folder, `${fileNameOf(key)}.json`)
  return {
    get: (key) => readFile(pathOf(key), 'utf8').catch(ignoring('ENOENT')),
    async set(key, value) {
      await makeFolder(folder, OWNER_ONLY.folder)
      await replaceFile(pathOf(key), value, { mode: OWNER_ONLY.file })
    },
    lock: (key, signal) => lockFile(pathOf(key), signal),
  }
}
