/** Passes over the files below a path. */
import { formatMatch, withMatcher } from './matcher.ts'
import { MAX_PAGE_ITEMS, pageOfItems } from './paging.ts'
import { BinaryFileError, withoutBom, type Entry, type Workspace } from './workspace.ts'

export interface Scope {
  path?: string
  offset?: number
}

export interface Scan {
  /** Paths, a directory at a time. `filter` is tried on the part of each that is below the scope's path. */
  files(filter?: RegExp): AsyncGenerator<string[]>
  /** The matches in a file, each as a line of output. */
  linesIn(file: string, pattern: RegExp): Promise<string[]>
}

const NOT_ENTERED = /(^|\/)(\.git|node_modules)$/

/**
 * The entries of a directory and then of those below it, a directory at a time.
 * Links are not entered, so there is no cycle. A directory that cannot be listed goes to `onSkip`.
 */
export async function* walk(
  workspace: Workspace,
  directory: string,
  signal: AbortSignal | undefined,
  onSkip: (path: string) => void,
): AsyncGenerator<Entry[]> {
  const waiting = [directory]
  for (let next = waiting.pop(); next !== undefined; next = waiting.pop()) {
    signal?.throwIfAborted()
    const entries = await workspace.list(next).catch((thrown: unknown) => {
      if (next === directory) throw thrown
      onSkip(next!)
      return []
    })
    yield entries
    for (const { path, type, isLink } of entries.toReversed()) {
      if (type === 'directory' && !isLink && !NOT_ENTERED.test(path)) waiting.push(path)
    }
  }
}

/** A page of what `results` yields, with a note of what could not be read. */
export async function pageOfResults(
  { offset }: Scope,
  none: string,
  results: (onSkip: (path: string) => void) => AsyncIterable<string>,
): Promise<string> {
  const skipped: string[] = []
  const onSkip = (path: string): void => void skipped.push(path)
  const page = await pageOfItems(results(onSkip), { offset, none })
  if (skipped.length === 0) return page
  return `${page}\n[${skipped.length} skipped as too large or unreadable, such as ${skipped[0]}.]`
}

/** A page of what `results` finds in the scope, which is a directory or one file. */
export async function scan(
  workspace: Workspace,
  scope: Scope,
  signal: AbortSignal,
  results: (scan: Scan) => AsyncIterable<string>,
): Promise<string> {
  const { path: start, info } = await workspace.require(scope.path ?? '')
  const only: Entry[] | undefined = info.type === 'file' ? [{ path: start, type: 'file' }] : undefined
  const prefixLength = (only || start === '' ? start : `${start}/`).lastIndexOf('/') + 1
  const limit = (scope.offset ?? 0) + MAX_PAGE_ITEMS + 1

  return withMatcher(signal, (match) =>
    pageOfResults(scope, 'No matches.', (onSkip) =>
      results({
        async *files(filter) {
          for await (const entries of only ? [only] : walk(workspace, start, signal, onSkip)) {
            const paths = entries.filter(({ type }) => type === 'file').map(({ path }) => path)
            const names = paths.map((path) => path.slice(prefixLength))
            yield filter ? [...new Set((await match(filter, names)).map(({ line }) => paths[line - 1]!))] : paths
          }
        },
        async linesIn(file, pattern) {
          signal.throwIfAborted()
          const text = await workspace.read(file).catch((thrown: unknown) => {
            if (only) throw thrown
            if (!(thrown instanceof BinaryFileError)) onSkip(file)
            return ''
          })
          return (await match(pattern, withoutBom(text), limit)).map((each) => `${file}:${formatMatch(each)}`)
        },
      }),
    ),
  )
}
