/** Passes over the files below a path. */
import { sep } from 'node:path'
import { setImmediate as nextTurn } from 'node:timers/promises'
import type { ToolContext } from '../../parts/tool.ts'
import { readableDirectoryOf } from './disk.ts'
import { admit, enter, hasRules, isIgnored, rulesAbove } from './gitignore.ts'
import { formatMatch, matchesOf, withMatcher, type Source } from './matcher.ts'
import { MAX_PAGE_ITEMS, pageOfItems } from './paging.ts'
import { permitsBelow, type MayRead } from './permitted.ts'
import { BinaryFileError, withoutBom, type Entry, type Workspace } from './workspace.ts'

export interface Scope {
  path?: string
  offset?: number
  include_ignored?: boolean
}

export type OnSkip = (path: string, why: 'unreadable' | 'slow' | 'ignored' | 'denied') => void

export interface Scan {
  /** Files, many at a time. `filter` is tried on the part of each path that is below the scope's. */
  files(filter?: RegExp): AsyncGenerator<Entry[]>
  /** The matches in files, each as a line of output. The path of a file that `isNamed` takes comes before its lines. */
  linesIn(files: Entry[], pattern: RegExp, isNamed?: (path: string) => boolean): AsyncGenerator<string>
}

const NOT_ENTERED = /(^|\/)(\.git|node_modules)$/
/** A storage may list without waiting, so a walk lets other work run this often. */
const TURN_MS = 10
/** A message to the worker costs as much as to search several files, so each holds many. */
const BATCH_FILES = 512
const BATCH_CHARACTERS = 2 ** 20

/**
 * The entries of a directory and then of those below it, a directory at a time.
 * Links are not entered, so there is no cycle. A directory that cannot be listed goes to `onSkip`.
 */
export async function* walk(
  workspace: Workspace,
  start: string,
  signal: AbortSignal | undefined,
  onSkip: OnSkip,
  { gitignore = false, mayRead }: { gitignore?: boolean; mayRead?: MayRead } = {},
): AsyncGenerator<Entry[]> {
  const { storage } = workspace
  const waiting = [{ directory: start, above: gitignore ? await rulesAbove(storage, start) : [] }]
  const isPermitted = mayRead && (await permitsBelow(workspace, start, mayRead))
  let lastTurn = performance.now()
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    if (performance.now() - lastTurn > TURN_MS) lastTurn = await nextTurn().then(() => performance.now())
    signal?.throwIfAborted()
    const { directory, above } = next
    const listed = await storage.list(directory).catch((thrown: unknown) => {
      if (directory === start) throw thrown
      onSkip(directory, 'unreadable')
      return []
    })
    admit(above, directory)
    const rules = gitignore && hasRules(listed) ? await enter(storage, directory, above) : above
    const entries: Entry[] = []
    for (const entry of await workspace.visible(directory, listed)) {
      if (isIgnored(rules, entry)) onSkip(entry.path, 'ignored')
      else if (isPermitted && !(await isPermitted(entry))) onSkip(entry.path, 'denied')
      else entries.push(entry)
    }
    yield entries
    for (const { path, type, isLink } of entries.toReversed()) {
      if (type === 'directory' && !isLink && !NOT_ENTERED.test(path)) waiting.push({ directory: path, above: rules })
    }
  }
}

/** A page of what `results` yields, with notes of what was passed over. */
export async function pageOfResults(
  { offset }: Scope,
  none: string,
  results: (onSkip: OnSkip) => AsyncIterable<string>,
): Promise<string> {
  const skipped: Record<Parameters<OnSkip>[1], string[]> = { unreadable: [], slow: [], ignored: [], denied: [] }
  const page = await pageOfItems(
    results((path, why) => void skipped[why].push(path)),
    { offset, none },
  )
  const note = (paths: string[], why: string): string =>
    paths.length === 0 ? '' : `\n[${paths.length} skipped ${why}, such as ${paths[0]}.]`
  const isAllIgnored = page === none && skipped.ignored.length > 0
  return (
    page +
    note(skipped.unreadable, 'as too large or unreadable') +
    note(skipped.slow, 'because the pattern took too long on very long lines') +
    (skipped.denied.length > 0 ? `\n[${skipped.denied.length} left out by the permission rules.]` : '') +
    (isAllIgnored ? '\n[What .gitignore names was left out. To look there too, set include_ignored.]' : '')
  )
}

/** A page of what `results` finds in the scope, which is a directory or one file. */
export async function scan(
  workspace: Workspace,
  scope: Scope,
  { signal, mayRead }: Pick<ToolContext, 'signal' | 'mayRead'>,
  results: (scan: Scan) => AsyncIterable<string>,
): Promise<string> {
  const { path: start, info } = await workspace.require(scope.path ?? '')
  const only: Entry[] | undefined = info.type === 'file' ? [{ path: start, type: 'file' }] : undefined
  const prefixLength = (only || start === '' ? start : `${start}/`).lastIndexOf('/') + 1
  const limit = (scope.offset ?? 0) + MAX_PAGE_ITEMS + 1
  const disk = only ? undefined : readableDirectoryOf(workspace.storage)

  async function* batches(onSkip: OnSkip): AsyncGenerator<Entry[]> {
    let batch: Entry[] = []
    const gitignore = !scope.include_ignored
    for await (const entries of only ? [only] : walk(workspace, start, signal, onSkip, { gitignore, mayRead })) {
      for (const entry of entries) {
        if (entry.type !== 'file' || batch.push(entry) < BATCH_FILES) continue
        yield batch
        batch = []
      }
    }
    yield batch
  }

  /** A source for each of the first files. Plain files on disk are left to the worker, which reads them far faster. */
  async function sourcesOf(files: Entry[], onSkip: OnSkip): Promise<Source[]> {
    const sources: Source[] = []
    let size = 0
    for (const { path, isLink } of files) {
      signal.throwIfAborted()
      if (size > BATCH_CHARACTERS) break
      if (disk && !isLink) {
        sources.push({ file: disk + sep + path })
        continue
      }
      const text = await workspace.read(path).catch((thrown: unknown) => {
        if (only) throw thrown
        if (!(thrown instanceof BinaryFileError)) onSkip(path, 'unreadable')
        return ''
      })
      sources.push(withoutBom(text))
      size += text.length
    }
    return sources
  }

  return withMatcher(signal, (match) =>
    pageOfResults(scope, 'No matches.', (onSkip) =>
      results({
        async *files(filter) {
          for await (const batch of batches(onSkip)) {
            const names = batch.map(({ path }) => path.slice(prefixLength))
            const matches = filter && matchesOf(await match(filter, [names]))
            yield matches ? [...new Set(matches.map(({ line }) => batch[line - 1]!))] : batch
          }
        },
        async *linesIn(files, pattern, isNamed) {
          for (let at = 0; at < files.length;) {
            const findings = await match(pattern, await sourcesOf(files.slice(at), onSkip), limit)
            for (const finding of only ? [matchesOf(findings)] : findings) {
              const { path } = files[at++]!
              if (isNamed?.(path)) yield path
              if (typeof finding === 'string') onSkip(path, finding)
              else for (const each of finding) yield `${path}:${formatMatch(each)}`
            }
          }
        },
      }),
    ),
  )
}
