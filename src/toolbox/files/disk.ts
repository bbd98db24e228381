import { readdirSync, realpathSync, statSync } from 'node:fs'
import { lstat, readFile, realpath, rename, stat, unlink } from 'node:fs/promises'
import { dirname, isAbsolute, join, relative, sep } from 'node:path'
import { makeFolder } from '../../storage/files.ts'
import { replaceFile } from '../../storage/replace-file.ts'
import { cleanPath } from './paths.ts'
import type { FileEntry, FileStorage } from './storage.ts'

const ID_PREFIX = 'disk:'

/** The real directory that a storage stands for, if it is `diskFiles` or a copy of one. */
export function directoryOf({ id }: FileStorage): string | undefined {
  return id?.startsWith(ID_PREFIX) ? id.slice(ID_PREFIX.length) : undefined
}

/** What `diskFiles` made, by its `read`. */
const originals = new WeakMap<FileStorage['read'], FileStorage>()

/** The directory whose files may be read without the storage: none, if a copy has replaced a method on the way. */
export function readableDirectoryOf(storage: FileStorage): string | undefined {
  const original = originals.get(storage.read)
  const isPlain = original && (['stat', 'list', 'resolve'] as const).every((name) => storage[name] === original[name])
  return isPlain ? directoryOf(original) : undefined
}

/** The files under a directory. A link is followed only while it stays inside. */
export function diskFiles(root: string): FileStorage {
  if (typeof root !== 'string' || !statSync(root, { throwIfNoEntry: false })?.isDirectory()) {
    throw new TypeError(`The root must be a directory that exists, and ${JSON.stringify(root)} is not`)
  }
  const base = realpathSync.native(root)

  /** The place on disk, with every link followed. Its last segments need not exist. */
  async function locate(path: string): Promise<string> {
    const names = cleanPath(path).split('/')
    const direct = join(base, ...names)
    if (hasNoLink(direct)) return direct
    let place = base
    for (const [depth, name] of names.entries()) {
      place = join(place, name)
      const info = await lstat(place).catch(ifMissing)
      if (!info) return join(place, ...names.slice(depth + 1))
      if (!info.isSymbolicLink()) continue
      const target = await realpath(place).catch(() => undefined)
      // One message for both, so that it tells nothing of what exists outside.
      if (!target || !isInside(base, target)) throw new Error(`${path} is a link that is broken or leaves the root.`)
      place = target
    }
    return place
  }

  /** The same, but a link in last place is itself what is meant. */
  async function locateEntry(path: string): Promise<string> {
    const names = cleanPath(path).split('/')
    return join(await locate(names.slice(0, -1).join('/')), names.at(-1)!)
  }

  const storage: FileStorage = {
    id: ID_PREFIX + base,
    resolve: explained(async (path) => relative(base, await locate(path)).replaceAll(sep, '/')),
    stat: explained(async (path) => {
      const info = await stat(await locate(path)).catch(ifMissing)
      // To open a pipe or a device could block for ever.
      if (info && !info.isFile() && !info.isDirectory()) throw new Error(`${path} is not a regular file.`)
      return info && { type: info.isFile() ? 'file' : 'directory', size: info.size }
    }),
    list: explained(async (path) => {
      // A walk lists thousands of directories, and a trip to the thread pool costs several times what a listing does.
      const entries = readdirSync(await locate(path), { withFileTypes: true })
      return entries.flatMap((entry): FileEntry[] => {
        const { name } = entry
        if (entry.isSymbolicLink()) return [{ name, type: 'link' }]
        return entry.isFile() || entry.isDirectory() ? [{ name, type: entry.isFile() ? 'file' : 'directory' }] : []
      })
    }),
    read: explained(async (path) => readFile(await locate(path))),
    write: explained(async (path, bytes: Uint8Array) => {
      const place = await locate(path)
      if (place === base) throw new Error('The root is a directory, not a file.')
      await makeFolder(dirname(place))
      await replaceFile(place, bytes)
    }),
    remove: explained(async (path) => unlink(await locateEntry(path))),
    move: explained(async (from, to: string) => {
      const [source, destination] = [await locateEntry(from), await locate(to)]
      // From another directory, a relative link would lead somewhere else.
      if ((await lstat(source)).isSymbolicLink()) throw new Error(`${from} is a link, and links are not moved.`)
      await makeFolder(dirname(destination))
      await rename(source, destination)
    }),
  }
  originals.set(storage.read, storage)
  return { ...storage }
}

export function isInside(directory: string, place: string): boolean {
  const way = relative(directory, place)
  return way.split(sep)[0] !== '..' && !isAbsolute(way)
}

function hasNoLink(place: string): boolean {
  try {
    return realpathSync.native(place) === place
  } catch {
    return false
  }
}

function ifMissing(thrown: NodeJS.ErrnoException): undefined {
  if (thrown.code !== 'ENOENT') throw thrown
}

/** The system's errors name the place on disk, which the model has no need to know. */
function explained<Rest extends unknown[], Value>(
  operation: (path: string, ...rest: Rest) => Promise<Value>,
): typeof operation {
  return (path, ...rest) =>
    operation(path, ...rest).catch((thrown: NodeJS.ErrnoException) => {
      if (!thrown.syscall) throw thrown
      throw new Error(`${path || '.'}: ${thrown.message.split(',')[0]}`, { cause: thrown })
    })
}
