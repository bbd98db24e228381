/** One session as JSON Lines: a header, then an entry on each line. */
import type { Stats } from 'node:fs'
import type { FileHandle } from 'node:fs/promises'
import { toMessage } from '../frames/messages.ts'
import { node } from '../platform/node.ts'
import { assertVersion, ignoring, OWNER_ONLY } from '../storage/files.ts'
import { headerOf, NEWLINE, parseLines, scanLines, type Contents, type LinesFormat } from '../storage/json-lines.ts'
import { carryOut } from '../storage/replace-file.ts'
import { noop } from '../streams/signals.ts'
import { inSlices } from '../streams/slices.ts'
import type { SessionChanges, SessionEntry, SessionInfo } from './store.ts'

const SESSION: LinesFormat<SessionEntry> = { name: 'session', version: 1, toEntry }

type Session = Contents<SessionEntry, { id: string }>

/** Tells whether a file has been written to. */
export type FileState = Pick<Stats, 'size' | 'ctimeMs'>

/** Where a read ended, and what shows that the file up to there is still the same. */
interface Cursor extends Omit<Session, 'entries'>, FileState {
  identity: string
  tail: Buffer
}

const TAIL_BYTES = 4096

export const draftOf = (path: string): string => `${path}.new`

function parse(bytes: Buffer, path: string, options?: { headerOnly: boolean }): Session {
  return parseLines(bytes, path, SESSION, options)
}

function toEntry(entry: SessionEntry): SessionEntry {
  if (entry?.type === 'message') return { ...entry, message: toMessage(entry.message) }
  const isEntry =
    (entry?.type === 'pending' && Array.isArray(entry.calls)) ||
    (entry?.type === 'omit' && Array.isArray(entry.messages) && Array.isArray(entry.attachments)) ||
    (entry?.type === 'note' && typeof entry.name === 'string')
  if (isEntry) return entry
  throw new TypeError('it is not an entry of a session')
}

async function readAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position)
  if (bytesRead === length || bytesRead === 0) return buffer.subarray(0, bytesRead)
  return Buffer.concat([buffer.subarray(0, bytesRead), await readAt(file, position + bytesRead, length - bytesRead)])
}

async function readHeader(file: FileHandle, path: string): Promise<Session['header']> {
  for (let length = 1024; ; length *= 4) {
    const bytes = await readAt(file, 0, length)
    const { header } = parse(bytes, path, { headerOnly: true })
    if (header || bytes.length < length) return header
  }
}

/**
 * Reads on from a cursor if the file has only grown since, and else from its start. `written` is how this process last
 * left the file. It never writes, so a torn last line is only passed over.
 */
export async function readChanges(path: string, cursor: unknown, written?: FileState): Promise<SessionChanges> {
  const file = await node.fs.open(path).catch(ignoring('ENOENT'))
  if (!file) return { entries: [], isWhole: true, cursor: undefined }
  try {
    const { size, ctimeMs, ino, birthtimeMs } = await file.stat()
    const identity = `${ino} ${birthtimeMs}`
    const tailAt = (end: number): Promise<Buffer> =>
      readAt(file, Math.max(0, end - TAIL_BYTES), Math.min(end, TAIL_BYTES))
    const last = cursor as Cursor | undefined
    const isEdited = [last, written].some((known) => known?.size === size && known.ctimeMs !== ctimeMs)
    const from =
      last?.identity === identity && !isEdited && last.tail.equals(await tailAt(last.intactBytes)) ? last : undefined

    const start = from?.intactBytes ?? 0
    const contents: Session = { header: from?.header, lines: from?.lines ?? 0, entries: [], intactBytes: 0 }
    const bytes = await readAt(file, start, Math.max(0, size - start))
    await inSlices(scanLines(bytes, path, SESSION, contents), (length) => length)
    const { entries, header, lines } = contents
    const intactBytes = start + contents.intactBytes
    const next: Cursor = { header, lines, intactBytes, size, ctimeMs, identity, tail: await tailAt(intactBytes) }
    return { entries, isWhole: !from, cursor: next }
  } finally {
    await file.close()
  }
}

function idIn({ id }: { id: unknown }, path: string): string {
  if (typeof id !== 'string') throw new Error(`${path} is damaged: its header has no id`)
  return id
}

export async function readInfo(path: string): Promise<SessionInfo | undefined> {
  const file = await node.fs.open(path).catch(ignoring('ENOENT'))
  try {
    const header = file && (await readHeader(file, path))
    return header && { id: idIn(header, path), updatedAt: Math.floor((await file.stat()).mtimeMs) }
  } finally {
    await file?.close()
  }
}

/**
 * Adds all of the entries or none. The caller holds the lock.
 * Unless the last line is torn, only the header and the last byte are read.
 */
export async function appendEntries(path: string, id: string, entries: readonly SessionEntry[]): Promise<FileState> {
  const lines = entries.map((entry) => `${JSON.stringify(toEntry(entry))}\n`).join('')
  const opening = `${JSON.stringify({ ...headerOf(SESSION), id })}\n`
  if (await node.fs.stat(path).catch(ignoring('ENOENT'))) {
    await addLines(path, opening, lines)
  } else {
    // A new session appears whole, so that a crash cannot leave half of a fork.
    await node.fs.rm(draftOf(path), { force: true })
    await carryOut({ target: path, draft: draftOf(path) }, opening + lines, OWNER_ONLY.file)
  }
  const { size, ctimeMs } = await node.fs.stat(path)
  return { size, ctimeMs }
}

async function addLines(path: string, opening: string, lines: string): Promise<void> {
  const file = await node.fs.open(path, 'a+', OWNER_ONLY.file)
  try {
    const header = await readHeader(file, path)
    if (header) assertVersion(header.version, SESSION.version, path)
    const separator = await mendLastLine(file, path)
    const { size } = await file.stat()
    try {
      await file.appendFile(separator + (header ? '' : opening) + lines)
      await file.datasync()
    } catch (thrown) {
      await file.truncate(size).catch(noop)
      throw thrown
    }
  } finally {
    await file.close()
  }
}

/** Cuts off a torn line. Gives the newline that a whole one lacks, as after an editor saved it. */
async function mendLastLine(file: FileHandle, path: string): Promise<string> {
  const { size } = await file.stat()
  if (size === 0 || (await readAt(file, size - 1, 1))[0] === NEWLINE) return ''
  const { intactBytes } = parse(await node.fs.readFile(path), path)
  if (intactBytes === size) return '\n'
  await file.truncate(intactBytes)
  return ''
}
