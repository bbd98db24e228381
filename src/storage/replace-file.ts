/** A file is replaced by writing a draft beside it, and renaming the draft once it is whole. */
import type { Stats } from 'node:fs'
import { randomHex } from '../platform/bytes.ts'
import { node } from '../platform/node.ts'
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
  await (plan ? carryOut(plan, data, mode) : node.fs.writeFile(path, data))
}

/** Gives undefined for what cannot be replaced and only written to, such as a pipe. */
export function planReplacement(path: string): Replacement | undefined {
  const old = node.fsSync.statSync(path, { throwIfNoEntry: false })
  if ((old && !old.isFile()) || DESCRIPTOR.test(path)) return undefined
  if (old) node.fsSync.accessSync(path, node.fsSync.constants.W_OK) // A rename would replace a read-only file.
  const target = follow(path)
  return { target, old, draft: node.path.join(node.path.dirname(target), `.it-harness-${randomHex(8)}.tmp`) }
}

/** As realpath, but the file at the end need not exist. */
function follow(path: string): string {
  const folder = node.fsSync.realpathSync.native(node.path.dirname(path))
  const place = node.path.join(folder, node.path.basename(path))
  const isLink = node.fsSync.lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink()
  return isLink ? follow(node.path.resolve(folder, node.fsSync.readlinkSync(place))) : place
}

export async function carryOut(
  { target, draft, old }: Replacement,
  data: string | Uint8Array,
  mode = 0o666,
): Promise<void> {
  const file = await node.fs.open(draft, 'wx', old ? old.mode & 0o777 : mode)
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
    await node.fs.rename(draft, target)
  } catch (thrown) {
    await node.fs.rm(draft, { force: true }).catch(noop)
    throw thrown
  }
  await syncFolder(node.path.dirname(target)).catch(noop) // The file has changed, so an error would say what is not true.
}
