import { childPath, cleanPath } from './paths.ts'
import type { FileEntry, FileStorage } from './storage.ts'

/** Files in memory, by path. A directory exists while a file is in it. */
export function memoryFiles(initial: Record<string, string | Uint8Array> = {}): FileStorage {
  const files = new Map<string, Uint8Array>()
  /** The names in each directory. */
  const directories = new Map([['', new Set<string>()]])

  function add(path: string, bytes: Uint8Array): void {
    const steps = ancestry(path)
    const blocker = steps.find(([parent]) => files.has(parent))
    if (blocker) throw new Error(`${blocker[0]} is a file, not a directory.`)
    for (const [parent, name] of steps)
      directories.set(parent, (directories.get(parent) ?? new Set<string>()).add(name))
    files.set(path, bytes)
  }

  function remove(path: string): void {
    if (!files.delete(path)) return
    for (const [parent, name] of ancestry(path).reverse()) {
      const names = directories.get(parent)!
      names.delete(name)
      if (names.size > 0 || parent === '') break
      directories.delete(parent)
    }
  }

  function get(path: string): Uint8Array {
    const bytes = files.get(path)
    if (!bytes) throw new Error(`${path} does not exist.`)
    return bytes
  }

  for (const [path, content] of Object.entries(initial)) add(cleanPath(path), Buffer.from(content))

  return {
    async stat(path) {
      if (files.has(path)) return { type: 'file', size: get(path).length }
      return directories.has(path) ? { type: 'directory', size: 0 } : undefined
    },
    list: async (path) =>
      Array.from(directories.get(path) ?? [], (name): FileEntry => {
        return { name, type: files.has(childPath(path, name)) ? 'file' : 'directory' }
      }),
    read: async (path) => Buffer.from(get(path)),
    write: async (path, bytes) => add(path, Buffer.from(bytes)),
    remove: async (path) => remove(path),
    async move(from, to) {
      add(to, get(from))
      if (from !== to) remove(from)
    },
  }
}

/** Each directory on the way to a path, from the root, with the name that is taken in it. */
function ancestry(path: string): [parent: string, name: string][] {
  return path.split('/').map((name, depth, names) => [names.slice(0, depth).join('/'), name])
}
