/** What the stores on disk share. */
import { createHash } from 'node:crypto'
import { mkdir, open } from 'node:fs/promises'
import { dirname, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'

export const OWNER_ONLY = { file: 0o600, folder: 0o700 }

export function resolveFolder(dir: string | URL, who: string): string {
  if (dir instanceof URL) return fileURLToPath(dir)
  if (typeof dir !== 'string' || dir === '') throw new TypeError(`${who} needs the path of a folder`)
  return resolve(dir)
}

/** A name that any file system takes, and that no other id has. Its start is for people to recognise. */
export function fileNameOf(id: string): string {
  // JSON tells lone surrogates apart, which UTF-8 does not.
  const digest = createHash('sha256').update(JSON.stringify(id)).digest('hex').slice(0, 32)
  return `${id
    .slice(0, 40)
    .replace(/[^a-z0-9]+/gi, '_')
    .toLowerCase()}-${digest}`
}

/** For `catch`: these error codes give undefined, and any other error is thrown again. */
export function ignoring(...codes: string[]): (thrown: NodeJS.ErrnoException) => undefined {
  return (thrown) => {
    if (!codes.includes(thrown.code!)) throw thrown
  }
}

/**
 * Makes a folder and those above it. Node's recursive mkdir will not do: it reports ENOENT on a read-only file system,
 * ENOTDIR when a folder is removed meanwhile, and never returns under /proc.
 */
export async function makeFolder(path: string, mode?: number): Promise<void> {
  const make = (): Promise<void> => mkdir(path, { mode }).catch(ignoring('EEXIST'))
  await make().catch(async (thrown: NodeJS.ErrnoException) => {
    if (thrown.code !== 'ENOENT' || dirname(path) === path) throw thrown
    await makeFolder(dirname(path), mode)
    await make()
  })
}

/** A new file survives a power cut only once its folder is flushed. Some systems cannot do that. */
export async function syncFolder(path: string): Promise<void> {
  const folder = await open(path)
  await folder
    .sync()
    .catch(ignoring('EPERM', 'EINVAL'))
    .finally(() => folder.close())
}

export function assertVersion(version: number, known: number, path: string): void {
  if (version <= known) return
  throw new Error(
    `${path} has format version ${version}, and this it-harness reads up to ${known}. Upgrade it-harness.`,
  )
}
