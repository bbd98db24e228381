/** Checks that the file which a command is about to replace is none of its inputs. */
import { fstatSync, realpathSync, statSync, type BigIntStats } from 'node:fs'
import { open } from 'node:fs/promises'
import { dirname } from 'node:path'
import { UsageError } from './usage.ts'

/**
 * It goes by what the file holds, since in `inspect *.jsonl --html` the second trace stands where the page is named.
 * JSON is never replaced, and other text only if it is HTML or is named as that.
 */
export async function assertFreeForPage(page: string): Promise<void> {
  const start = await startOf(page)
  if (start === '' || start.startsWith('<') || (/\.html?$/i.test(page) && !start.startsWith('{'))) return
  throw new UsageError(
    `The page would replace ${page}, which is not a page. Name one trace, and a new file after --html`,
  )
}

export async function assertFreeForRecording(recording: string): Promise<void> {
  const start = await startOf(recording)
  if (start === '' || start.startsWith('{"format":"it-harness-recording"')) return
  throw new UsageError(`The recording would replace ${recording}, which is not a recording. Give it another name`)
}

/** `inputs` are files and folders. An earlier trace in such a folder may be replaced. Standard input counts too. */
export async function assertFreeForTrace(trace: string, inputs: readonly (string | undefined)[]): Promise<void> {
  const start = await startOf(trace)
  if (start === '') return
  const places = [realpathSync(trace)]
  if (!start.startsWith('{"format":"it-harness-trace"')) {
    while (dirname(places[0]!) !== places[0]) places.unshift(dirname(places[0]!))
  }
  const read = new Set([idOf(fstatSync(0, { bigint: true })), ...inputs.map((path) => path && idAt(path))])
  if (places.some((place) => read.has(idAt(place)))) {
    throw new UsageError(`The trace would replace ${trace}, which this command reads. Give it another name`)
  }
}

/** The same for every spelling of a path, and for every link to it. */
function idAt(path: string): string {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false })
  return stats ? idOf(stats) : path
}

function idOf({ dev, ino }: BigIntStats): string {
  return `${dev}:${ino}`
}

/** The first text of a regular file, and nothing for anything else. */
async function startOf(path: string): Promise<string> {
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return ''
  const file = await open(path)
  const { buffer, bytesRead } = await file.read().finally(() => file.close())
  return buffer.toString('utf8', 0, bytesRead).trimStart()
}
