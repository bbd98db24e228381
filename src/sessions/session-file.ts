/** One session as JSON Lines: a header, then an entry on each line. */
import { open, readFile, unlink, type FileHandle } from 'node:fs/promises'
import { dirname } from 'node:path'
import { toMessage } from '../frames/messages.ts'
import { assertVersion, ignoring, OWNER_ONLY, syncFolder } from '../storage/files.ts'
import { headerOf, NEWLINE, parseLines, type Contents, type LinesFormat } from '../storage/json-lines.ts'
import { noop } from '../streams/signals.ts'
import type { SessionEntry, SessionInfo } from './store.ts'

const SESSION: LinesFormat<SessionEntry> = { name: 'session', version: 1, toEntry }

type Session = Contents<SessionEntry, { id: string }>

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
  return buffer.subarray(0, bytesRead)
}

async function readHeader(file: FileHandle, path: string): Promise<Session['header']> {
  for (let length = 1024; ; length *= 4) {
    const bytes = await readAt(file, 0, length)
    const { header } = parse(bytes, path, { headerOnly: true })
    if (header || bytes.length < length) return header
  }
}

/** It never writes, so a torn last line is only passed over. */
export async function readEntries(path: string): Promise<SessionEntry[]> {
  const bytes = await readFile(path).catch(ignoring('ENOENT'))
  return bytes ? parse(bytes, path).entries : []
}

export async function readInfo(path: string): Promise<SessionInfo | undefined> {
  const file = await open(path).catch(ignoring('ENOENT'))
  try {
    const header = file && (await readHeader(file, path))
    return header && { id: header.id, updatedAt: Math.floor((await file.stat()).mtimeMs) }
  } finally {
    await file?.close()
  }
}

/**
 * Adds all of the entries or none. The caller holds the lock.
 * Unless the last line is torn, only the header and the last byte are read.
 */
export async function appendEntries(path: string, id: string, entries: readonly SessionEntry[]): Promise<void> {
  const lines = entries.map((entry) => `${JSON.stringify(toEntry(entry))}\n`).join('')
  const file = await open(path, 'a+', OWNER_ONLY.file)
  try {
    const header = await readHeader(file, path)
    if (header) assertVersion(header.version, SESSION.version, path)
    const separator = await mendLastLine(file, path)
    const opening = header ? '' : `${JSON.stringify({ ...headerOf(SESSION), id })}\n`
    const { size } = await file.stat()
    try {
      await file.appendFile(separator + opening + lines)
      await file.datasync()
      if (!header) await syncFolder(dirname(path))
    } catch (thrown) {
      await (size > 0 ? file.truncate(size) : unlink(path)).catch(noop)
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
  const { intactBytes } = parse(await readFile(path), path)
  if (intactBytes === size) return '\n'
  await file.truncate(intactBytes)
  return ''
}
