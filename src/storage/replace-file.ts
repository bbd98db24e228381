/** A file is replaced by writing a draft beside it, and renaming the draft once it is whole. */
import { randomBytes } from 'node:crypto'
import { accessSync, constants, lstatSync, readlinkSync, realpathSync, statSync, type Stats } from 'node:fs'
import { open, rename, rm, writeFile } from 'node:fs/promises'
import { basename, dirname, join, resolve } from 'node:path'
import { noop } from '../streams/signals.ts'
import { ignoring, syncFolder } from './files.ts'

export interface ReplaceFileOptions {
  /** The permissions of a file that is new, before the umask: 0o666 by default. */
  mode?: number
}

export interface Replacement {
  /** Where the path leads, with every link followed. */
  target: string
  draft: string
  old?: Stats
}

/** The process's own descriptors, which a shell may have pointed at a regular file. */
const DESCRIPTOR = /^\/(dev\/(stdout$|stderr$|fd\/)|proc\/self\/fd\/)/

/**
 * Writes a whole file and flushes it to the disk, or rejects and leaves the file as it was.
 * A file that exists keeps its permissions and, where the process may set it, its owner. A link stays a link.
 * The folder must exist and be writable. A pipe or a device is written to directly.
 */
export async function replaceFile(
  path: string,
  data: string | Uint8Array,
  { mode }: ReplaceFileOptions = {},
): Promise<void> {
  const plan = planReplacement(path)
  await (plan ? carryOut(plan, data, mode) : writeFile(path, data))
}

/** Gives undefined for what cannot be replaced and only written to, such as a pipe. */
export function planReplacement(path: string): Replacement | undefined {
  const old = statSync(path, { throwIfNoEntry: false })
  if ((old && !old.isFile()) || DESCRIPTOR.test(path)) return undefined
  if (old) accessSync(path, constants.W_OK) // A rename would replace a read-only file.
  const target = follow(path)
  return { target, old, draft: join(dirname(target), `.it-harness-${randomBytes(8).toString('hex')}.tmp`) }
}

/** As realpath, but the file at the end need not exist. */
function follow(path: string): string {
  const folder = realpathSync.native(dirname(path))
  const place = join(folder, basename(path))
  const isLink = lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink()
  return isLink ? follow(resolve(folder, readlinkSync(place))) : place
}

export async function carryOut(
  { target, draft, old }: Replacement,
  data: string | Uint8Array,
  mode = 0o666,
): Promise<void> {
  const file = await open(draft, 'wx', old ? old.mode & 0o777 : mode)
  try {
    try {
      await file.writeFile(data) // It goes on after a short write, and so meets the error behind it.
      if (old) {
        const unsupported = ignoring('EPERM', 'EINVAL', 'ENOSYS', 'ENOTSUP')
        await file
          .chown(old.uid, old.gid)
          .catch(() => file.chown(-1, old.gid))
          .catch(unsupported)
        await file.chmod(old.mode).catch(unsupported) // After chown, which clears the setuid bit.
      }
      await file.sync()
    } finally {
      await file.close()
    }
    await rename(draft, target)
  } catch (thrown) {
    await rm(draft, { force: true }).catch(noop)
    throw thrown
  }
  await syncFolder(dirname(target)).catch(noop) // The file has changed, so an error would say what is not true.
}
