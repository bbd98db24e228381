/** What the stores on disk share. */
import { sha256 } from '../platform/digest.ts'
import { node } from '../platform/node.ts'

export const OWNER_ONLY = { file: 0o600, folder: 0o700 }

export function resolveFolder(dir: string | URL, who: string): string {
  if (dir instanceof URL) return node.url.fileURLToPath(dir)
  if (typeof dir !== 'string' || dir === '') throw new TypeError(`${who} needs the path of a folder`)
  return node.path.resolve(dir)
}

/** A name that any file system takes, and that no other id has. Its start is for people to recognise. */
export function fileNameOf(id: string): string {
  // JSON tells lone surrogates apart, which UTF-8 does not.
  return `${readableStart(id)}-${sha256(JSON.stringify(id)).slice(0, 32)}`
}

/** The file of an id begins with this, and so do those of all ids that it is a prefix of. */
export function readableStart(id: string): string {
  return id
    .slice(0, 40)
    .replace(/[^a-z0-9]+/gi, '_')
    .toLowerCase()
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
  const make = (): Promise<void> => node.fs.mkdir(path, { mode }).catch(ignoring('EEXIST'))
  await make().catch(async (thrown: NodeJS.ErrnoException) => {
    if (thrown.code !== 'ENOENT' || node.path.dirname(path) === path) throw thrown
    await makeFolder(node.path.dirname(path), mode)
    await make()
  })
}

/** A new file survives a power cut only once its folder is flushed. Some systems cannot do that. */
export async function syncFolder(path: string): Promise<void> {
  const folder = await node.fs.open(path)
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
