/** What the stores on disk share. */
import { createHash } from 'node:crypto'
import { resolve } from 'node:path'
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

export function assertVersion(version: number, known: number, path: string): void {
  if (version <= known) return
  throw new Error(
    `${path} has format version ${version}, and this it-harness reads up to ${known}. Upgrade it-harness.`,
  )
}
