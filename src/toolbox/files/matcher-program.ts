/**
 * What the matcher's worker runs. It is source text, since a worker's own file would be left behind by whatever
 * bundles this module. It answers `{ pattern, sources, limit, maxBytes }` with a finding for each source, in order.
 */
export const PROGRAM = String.raw`
const { isUtf8 } = require('node:buffer')
const { closeSync, constants, fstatSync, openSync, readFileSync, readSync } = require('node:fs')
const { Script } = require('node:vm')
const { parentPort } = require('node:worker_threads')

const WIDTH = 400
const LONG_LINE = 200
const GROUP_CHARACTERS = 2 ** 20
const GROUP_MS = 250
const PATTERN_MS = 2000
/** On a whole text such a pattern could miss what it finds in a line, or run on from line to line. */
const NEEDS_LINES = /\(\?<?!|\[\^|\\[DWPn]|\[[^\]]*\\s/

const buffer = Buffer.allocUnsafe(2 ** 18)
const caller = new Script('work()')
let hasGivenUp = false

/** The text of a file on disk, or else the finding that stands for it. */
function load(file, maxBytes) {
  let descriptor
  try {
    descriptor = openSync(file, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK)
    let size = 0
    for (let count; size < buffer.length && (count = readSync(descriptor, buffer, size, buffer.length - size, size)); ) {
      size += count
    }
    let bytes = buffer.subarray(0, size)
    if (size === buffer.length) {
      if (fstatSync(descriptor).size > maxBytes) return { finding: 'unreadable' }
      if (!bytes.includes(0)) bytes = readFileSync(descriptor)
    }
    return !bytes.includes(0) && isUtf8(bytes) ? bytes.toString().replace(/^\uFEFF/, '') : { finding: [] }
  } catch {
    return { finding: 'unreadable' }
  } finally {
    if (descriptor !== undefined) closeSync(descriptor)
  }
}

function linesOf(text) {
  return typeof text !== 'string' ? text : text === '' ? [] : text.replace(/\r?\n$/, '').split(/\r?\n/)
}

function search(regex, lines, limit) {
  const matches = []
  for (let index = 0; index < lines.length && matches.length < limit; index++) {
    const text = lines[index]
    regex.lastIndex = 0
    for (let found; matches.length < limit && (found = regex.exec(text)); ) {
      if (text.length <= WIDTH) {
        matches.push({ line: index + 1, text })
        break
      }
      const from = Math.max(0, found.index - WIDTH / 4)
      matches.push({ line: index + 1, column: from + 1, text: text.slice(from, from + WIDTH).toWellFormed() })
      // What starts near the end of this piece may be cut in it, so it gets a piece of its own.
      if (from + WIDTH >= text.length) break
      regex.lastIndex = from + (WIDTH * 3) / 4
    }
  }
  return matches
}

/** Says whether the work ended in time. */
function within(ms, work) {
  globalThis.work = work
  try {
    caller.runInThisContext({ timeout: Math.ceil(ms) })
    return true
  } catch (thrown) {
    if (thrown.code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw thrown
    return false
  }
}

/** A text on which its group ran out of time gets the whole allowance, until one of long lines has used that up. */
function searchAlone(regex, text, limit) {
  const lines = linesOf(text)
  const hasLongLines = lines.some((line) => line.length > LONG_LINE)
  let matches
  if (!(hasLongLines && hasGivenUp)) within(PATTERN_MS + text.length / 2000, () => (matches = search(regex, lines, limit)))
  if (matches) return matches
  if (!hasLongLines) throw new Error('The pattern took too long and was stopped. Avoid nested repetition.')
  hasGivenUp = true
  return 'slow'
}

function answer({ pattern, sources, limit, maxBytes }) {
  const regex = new RegExp(pattern, pattern.flags + 'g')
  const anywhere = NEEDS_LINES.test(pattern.source) ? undefined : new RegExp(pattern, pattern.flags + 'm')
  const findings = []
  let count = 0
  const find = (text) =>
    text.finding ?? (typeof text === 'string' && anywhere?.test(text) === false ? [] : search(regex, linesOf(text), limit))

  // To set a deadline costs more than to search a small file, so a group of texts shares one.
  while (findings.length < sources.length && count < limit) {
    const first = findings.length
    const group = []
    let size = 0
    while (first + group.length < sources.length && size < GROUP_CHARACTERS) {
      const source = sources[first + group.length]
      group.push(source.file ? load(source.file, maxBytes) : source)
      size += group.at(-1).length ?? 0
    }
    const next = () => group[findings.length - first]
    const searchGroup = () => {
      while (next() !== undefined) findings.push(find(next()))
    }
    while (next() !== undefined) {
      const before = findings.length
      within(GROUP_MS + size / 20000, searchGroup)
      if (findings.length === before) findings.push(next().finding ?? searchAlone(regex, next(), limit))
    }
    for (const finding of findings.slice(first)) if (Array.isArray(finding)) count += finding.length
  }
  return findings
}

parentPort.on('message', (question) => parentPort.postMessage(answer(question)))`
