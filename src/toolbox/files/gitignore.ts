/** The `.gitignore` and `.git/info/exclude` files that a walk meets. */
import ignore, { type Ignore } from 'ignore'
import { childPath } from './paths.ts'
import type { FileEntry, FileStorage } from './storage.ts'
import type { Entry } from './workspace.ts'

/** The rules that hold in a directory, those of the deepest file first. */
export type IgnoreRules = readonly { directory: string; patterns: Ignore }[]

/** A later rule goes over an earlier one. */
const RULE_FILES = ['.git/info/exclude', '.gitignore']
const MAX_FILE_BYTES = 1024 * 1024
/** Each `**` of a pattern multiplies the time to match it, and these are matched on the main thread. */
const MAX_GLOBSTARS = 3

export function hasRules(listed: readonly FileEntry[]): boolean {
  return listed.some(({ name }) => name === '.gitignore' || name === '.git')
}

/** The rules in a directory that is being entered, given those of its parent. */
export async function enter(storage: FileStorage, directory: string, above: IgnoreRules): Promise<IgnoreRules> {
  const texts = RULE_FILES.map((name) => readRules(storage, childPath(directory, name)).catch(() => ''))
  const text = (await Promise.all(texts)).filter((each) => each !== '').join('\n')
  const lines = text.split(/\r?\n/).filter((line) => line.split(/\*\*+/).length <= MAX_GLOBSTARS + 1)
  if (text === '') return above
  return [{ directory, patterns: ignore({ ignorecase: false, allowRelativePaths: true }).add(lines) }, ...above]
}

/** Past the rules of the workspace, which may hide the file. */
async function readRules(storage: FileStorage, path: string): Promise<string> {
  const info = await storage.stat(path)
  if (info?.type !== 'file' || info.size > MAX_FILE_BYTES) return ''
  return new TextDecoder().decode(await storage.read(path))
}

/** The rules above the directory where a walk starts. It was asked for by name, so it is not itself ignored. */
export async function rulesAbove(storage: FileStorage, start: string): Promise<IgnoreRules> {
  let rules: IgnoreRules = []
  let directory = ''
  for (const name of start === '' ? [] : start.split('/')) {
    rules = await enter(storage, directory, rules)
    directory = childPath(directory, name)
    admit(rules, directory)
  }
  return rules
}

/** A file that ignores a directory ignores all that is in it. This undoes that, for one that is entered anyway. */
export function admit(rules: IgnoreRules, path: string): void {
  for (const { directory, patterns } of rules) {
    const name = `${below(directory, path)}/`
    if (patterns.test(name).ignored) patterns.add([`!/${name.replace(/[\\*?[\]]/g, '\\$&')}`])
  }
}

export function isIgnored(rules: IgnoreRules, { path, type, isLink }: Entry): boolean {
  for (const { directory, patterns } of rules) {
    const { ignored, unignored } = patterns.test(below(directory, path) + (type === 'directory' && !isLink ? '/' : ''))
    if (ignored || unignored) return ignored
  }
  return false
}

function below(directory: string, path: string): string {
  return directory === '' ? path : path.slice(directory.length + 1)
}
