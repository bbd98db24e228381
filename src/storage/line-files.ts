/** What traces and recordings share: how they are read and created. */
import {
  appendFileSync,
  closeSync,
  fchownSync,
  fstatSync,
  ftruncateSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
} from 'node:fs'
import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'
import { OWNER_ONLY } from './files.ts'
import { headerOf, parseLines, type LinesFormat } from './json-lines.ts'
import { planReplacement } from './replace-file.ts'

const MAX_FILE_MIB = 256

export function toPath(file: string | URL, who: string): string {
  if (file instanceof URL) return fileURLToPath(file)
  if (typeof file !== 'string' || file === '') throw new TypeError(`${who} needs the path of a file`)
  return file
}

export function readLines<Entry>(path: string, format: LinesFormat<Entry>): Entry[] {
  const stats = statSync(path, { throwIfNoEntry: false })
  if (!stats || stats.isDirectory()) throw new Error(`There is no file ${path}`)
  if (stats.size > MAX_FILE_MIB * 2 ** 20) throw new Error(`${path} is over the limit of ${MAX_FILE_MIB} MiB`)
  const { header, entries } = parseLines(readFileSync(path), path, format)
  if (!header) throw new Error(`${path} is damaged at line 1: it has no header of a ${format.name}`)
  return entries
}

/**
 * Replaces the file with a header and these entries, for its owner alone, or throws and leaves it as it was.
 * The caller closes the descriptor.
 */
export function createLines<Entry extends object>(path: string, format: LinesFormat<Entry>, ...first: Entry[]): number {
  mkdirSync(dirname(path), { recursive: true })
  const plan = planReplacement(path)
  const descriptor = plan ? openSync(plan.draft, 'ax', OWNER_ONLY.file) : openSync(path, 'a')
  try {
    for (const entry of [headerOf(format), ...first]) appendLine(descriptor, entry)
    if (plan?.old?.uid && process.getuid?.() === 0) fchownSync(descriptor, plan.old.uid, plan.old.gid)
    if (plan) renameSync(plan.draft, plan.target)
    return descriptor
  } catch (thrown) {
    closeSync(descriptor)
    if (plan) rmSync(plan.draft, { force: true })
    throw thrown
  }
}

/**
 * Adds a whole line, or throws and leaves none of it.
 * It blocks. So nothing queues up behind a slow disk, and nothing is lost when the process exits.
 */
export function appendLine(file: string | number, entry: object): void {
  const descriptor = typeof file === 'number' ? file : openSync(file, 'a', OWNER_ONLY.file)
  const before = fstatSync(descriptor)
  try {
    appendFileSync(descriptor, `${JSON.stringify(entry)}\n`)
  } catch (thrown) {
    if (before.isFile()) ftruncateSync(descriptor, before.size)
    throw thrown
  } finally {
    if (descriptor !== file) closeSync(descriptor)
  }
}
