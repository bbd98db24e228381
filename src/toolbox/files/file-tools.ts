import { isAbsolute, relative, resolve } from 'node:path'
import { assertFunction, assertPositive } from '../../core/checks.ts'
import type { Tool } from '../../parts/tool.ts'
import { diskFiles, isInside } from './disk.ts'
import { readingTools } from './reading.ts'
import type { FileStorage } from './storage.ts'
import { createWorkspace } from './workspace.ts'
import { writingTools } from './writing.ts'

export type FileToolsOptions = {
  /** Leaves out the tools that change files. */
  readOnly?: boolean
  /** Only `read_file`, `write_file`, `list_files`, `delete_file` and `search`. */
  basic?: boolean
  /** Hides and refuses each path that has a segment starting with `.` or `_`. */
  hidePrivate?: boolean
  /** Hides and refuses all other files. Letter case does not matter. */
  allowedExtensions?: readonly string[]
  /** Listings and searches leave out what `.gitignore` files name, unless this is false. */
  gitignore?: boolean
  /** `read_file` gives images and PDFs as attachments, unless this is false, as for a model that takes only text. */
  attachments?: boolean
  /** The largest file written: 1 MiB by default. */
  maxFileBytes?: number
} & ({ root: string; storage?: undefined } | { storage: FileStorage; root?: undefined })

const BASIC = ['read_file', 'write_file', 'list_files', 'delete_file', 'search']
const ALL = [...BASIC, 'grep', 'glob', 'edit_file', 'multi_edit', 'move_file']

/**
 * Tools to read, find and change the files under a directory, or in any storage.
 *
 * @example
 * const reader = agent({ model, tools: fileTools({ root: '.', readOnly: true }) })
 */
export function fileTools(options: FileToolsOptions): Tool[] {
  const {
    root,
    storage,
    readOnly,
    basic,
    hidePrivate,
    allowedExtensions,
    maxFileBytes,
    gitignore = true,
    attachments = true,
    ...unknown
  } = options ?? {}
  // A misspelt restriction must not pass for one that holds.
  for (const key of Object.keys(unknown)) throw new TypeError(`fileTools: there is no option ${key}`)
  if ((root === undefined) === (storage === undefined)) throw new TypeError('fileTools: give either root or storage')
  if (maxFileBytes !== undefined) assertPositive(maxFileBytes, 'fileTools: maxFileBytes')
  if (allowedExtensions !== undefined && !Array.isArray(allowedExtensions)) {
    throw new TypeError("fileTools: allowedExtensions must be an array, such as ['.md']")
  }
  const files = storage ?? diskFiles(root!)
  for (const method of ['stat', 'list', 'read', 'write', 'remove', 'move'] as const) {
    assertFunction(files[method], `fileTools: storage.${method}`)
  }

  const base = root && resolve(root)
  const workspace = createWorkspace(files, {
    privatePrefixes: hidePrivate ? ['.', '_'] : [],
    allowedExtensions,
    toRelative: (path) => (base && isAbsolute(path) && isInside(base, path) ? relative(base, path) : path),
  })
  const tools = [
    ...readingTools(workspace, { gitignore, attachments }),
    ...(readOnly ? [] : writingTools(workspace, maxFileBytes ?? 1024 * 1024)),
  ]
  return (basic ? BASIC : ALL).flatMap((name) => tools.filter((each) => each.name === name))
}
