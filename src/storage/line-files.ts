/** What traces and recordings share: how they are read and created. */
import { appendFileSync, fchmodSync, fstatSync, mkdirSync, openSync, readFileSync, statSync } from 'node:fs'
import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'
import { OWNER_ONLY } from './files.ts'
import { headerOf, parseLines, type LinesFormat } from './json-lines.ts'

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

/** Starts the file afresh, for its owner alone. The caller closes the descriptor. */
export function createLines(path: string, format: LinesFormat<unknown>): number {
  mkdirSync(dirname(path), { recursive: true })
  const descriptor = openSync(path, 'w', OWNER_ONLY.file)
  if (fstatSync(descriptor).isFile()) fchmodSync(descriptor, OWNER_ONLY.file)
  appendLine(descriptor, headerOf(format))
  return descriptor
}

/** It blocks. So nothing queues up behind a slow disk, and nothing is lost when the process exits. */
export function appendLine(file: string | number, entry: object): void {
  appendFileSync(file, `${JSON.stringify(entry)}\n`, { mode: OWNER_ONLY.file })
}
