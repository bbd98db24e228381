/** A storage under the rules of one set of tools. Every path that a model gives comes through here. */
import { isUtf8 } from 'node:buffer'
import { join } from 'node:path'
import type { TouchedPath } from '../../parts/tool.ts'
import { directoryOf } from './disk.ts'
import { skeleton, spellOut } from './look-alikes.ts'
import { childPath, cleanPath } from './paths.ts'
import type { FileEntry, FileInfo, FileStorage } from './storage.ts'

export interface Rules {
  /** Hides and refuses each path that has a segment starting with one of these characters. */
  privatePrefixes?: readonly string[]
  allowedExtensions?: readonly string[]
  /** May turn an absolute path that is inside the root into one that the storage takes. */
  toRelative?(path: string): string
}

export interface Entry {
  path: string
  type: FileInfo['type']
  isLink?: boolean
}

export interface Found {
  path: string
  /** Where the path leads, with every link followed. */
  target: string
  info: FileInfo | undefined
}

export interface Workspace {
  storage: FileStorage
  /** Checks a path, and where it leads, against the rules. `kind` is what it has to be if it exists. */
  find(path: string, kind?: FileInfo['type']): Promise<Found>
  /** As `find`, for what has to exist. */
  require(path: string, kind?: FileInfo['type']): Promise<Found & { info: FileInfo }>
  /** Throws if a path that does not exist differs only in look-alike characters from one that does. */
  refuseLookAlike(path: string): Promise<void>
  readBytes(path: string): Promise<{ path: string; bytes: Uint8Array }>
  /** The text of a file, with its BOM if it has one. */
  read(path: string): Promise<string>
  /** What may be seen in a directory that `require` gave, by name. */
  list(directory: string): Promise<Entry[]>
  /** The same, from what the storage has listed. */
  visible(directory: string, listed: FileEntry[]): Promise<Entry[]>
  /** A path as it is named and, if links take it elsewhere, where its entry is and where it leads. */
  touched(path: string, access: TouchedPath['access']): Promise<TouchedPath[]>
  place(path: string): Pick<TouchedPath, 'path' | 'absolutePath'>
}

export const MAX_READ_BYTES = 64 * 1024 * 1024

export class BinaryFileError extends Error {}

export function createWorkspace(storage: FileStorage, rules: Rules): Workspace {
  const { privatePrefixes = [], toRelative = (path) => path } = rules
  const extensions = rules.allowedExtensions?.map((each) => each.toLowerCase().replace(/^\*?\.?/, '.'))

  function objection(path: string, type: FileInfo['type'] | undefined): string | undefined {
    if (privatePrefixes.length > 0 && path.split('/').some((name) => privatePrefixes.includes(name.charAt(0)))) {
      return `names that start with ${privatePrefixes.join(' or ')} are private`
    }
    if (type === 'file' && extensions && !extensions.some((each) => path.toLowerCase().endsWith(each))) {
      return `the allowed extensions are ${extensions.join(', ')}`
    }
    return undefined
  }

  const find: Workspace['find'] = async (given, kind) => {
    function check(path: string, type: FileInfo['type'] | undefined): void {
      const problem = objection(path, type)
      if (problem) throw new Error(`${given} is not allowed: ${problem}.`)
    }
    const path = cleanPath(toRelative(given))
    if (kind === 'file' && given.endsWith('/')) throw new Error(`${given} names a directory, not a file.`)
    check(path, kind)
    const target = (await storage.resolve?.(path)) ?? path
    check(target, kind)
    const info = path === '' ? { type: 'directory' as const, size: 0 } : await storage.stat(target)
    for (const each of [path, target]) check(each, info?.type)
    if (info && kind && info.type !== kind) throw new Error(`${given || '.'} is a ${info.type}, not a ${kind}.`)
    return { path, target, info }
  }

  const require: Workspace['require'] = async (given, kind) => {
    const { info, ...rest } = await find(given, kind)
    if (info) return { ...rest, info }
    await refuseLookAlike(rest.path)
    throw new Error(`${given} does not exist.`)
  }

  /** It looks only at what the rules let a model see. */
  async function refuseLookAlike(path: string): Promise<void> {
    const names = path.split('/')
    let alike = ['']
    let depth = 0
    for (; depth < names.length; depth++) {
      const wanted = skeleton(names.slice(0, depth + 1).join('/'))
      const entries = await Promise.all(alike.map((directory) => list(directory).catch(() => [])))
      const next = entries.flat().flatMap((entry) => (skeleton(entry.path) === wanted ? entry.path : []))
      if (next.length === 0) break
      alike = next
    }
    const typed = names.slice(0, depth).join('/')
    if (alike.includes(typed) || (await find(typed)).info) return // Some file systems take either name.
    throw new Error(
      `${path} does not exist. There is ${alike.map(spellOut).join(' and ')}, which differs only in ` +
        'characters that look alike. Use that name.',
    )
  }

  const readBytes: Workspace['readBytes'] = async (given) => {
    const { path, info } = await require(given, 'file')
    if (info.size > MAX_READ_BYTES) {
      throw new Error(`${path} has ${info.size} bytes, and the largest file that is read has ${MAX_READ_BYTES}.`)
    }
    return { path, bytes: await storage.read(path) }
  }

  async function read(given: string): Promise<string> {
    const { path, bytes } = await readBytes(given)
    return toText(path, bytes)
  }

  const list: Workspace['list'] = async (directory) => visible(directory, await storage.list(directory))

  async function visible(directory: string, listed: FileEntry[]): Promise<Entry[]> {
    const entries: Entry[] = []
    for (const { name, type } of listed) {
      const path = childPath(directory, name)
      if (type === 'link') {
        const target = await find(path).catch(() => undefined)
        if (target?.info) entries.push({ path, type: target.info.type, isLink: true })
      } else if (!objection(path, type)) entries.push({ path, type })
    }
    return entries.sort((a, b) => (a.path < b.path ? -1 : 1))
  }

  const directory = directoryOf(storage)
  const place: Workspace['place'] = (path) => ({ path, ...(directory && { absolutePath: join(directory, path) }) })

  const touched: Workspace['touched'] = async (given, access) => {
    const { path, target, info } = await find(given)
    const parent = path.slice(0, Math.max(0, path.lastIndexOf('/')))
    const entry = childPath((await storage.resolve?.(parent)) ?? parent, path.slice(path.lastIndexOf('/') + 1))
    const isDirectory = info?.type === 'directory'
    return [...new Set([path, entry, target])].map((each) => ({
      ...place(each),
      access,
      ...(isDirectory && { isDirectory }),
    }))
  }

  return { storage, find, require, refuseLookAlike, readBytes, read, list, visible, touched, place }
}

export function isText(bytes: Uint8Array): boolean {
  return !bytes.includes(0) && isUtf8(bytes)
}

export function toText(path: string, bytes: Uint8Array): string {
  if (isText(bytes)) return new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes)
  throw new BinaryFileError(`${path} is a binary file of ${bytes.length} bytes: it has a NUL or is not UTF-8.`)
}

export function withoutBom(text: string): string {
  return text.replace(/^\uFEFF/, '')
}
