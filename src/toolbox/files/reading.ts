/** The tools that change nothing. */
import picomatch from 'picomatch'
import type { Tool } from '../../parts/tool.ts'
import { tool } from '../../tools/tool.ts'
import { toAttachment } from './attachments.ts'
import { compilePattern, literal } from './matcher.ts'
import { LINE_RANGE, OFFSET, pageOfText, type LineRange } from './paging.ts'
import { cleanPath } from './paths.ts'
import { pageOfResults, scan, walk, type Scope } from './scan.ts'
import { object, PATH, PATTERN } from './schemas.ts'
import { toText, withoutBom, type Workspace } from './workspace.ts'

const UNENTERED = 'It goes into .git and node_modules only when path is in them.'

export function readingTools(
  workspace: Workspace,
  { gitignore, attachments }: { gitignore: boolean; attachments: boolean },
): Tool[] {
  const SCOPE = {
    path: { ...PATH, description: 'Where to look, relative to the root; all of it by default' },
    offset: OFFSET,
    ...(gitignore && { include_ignored: { type: 'boolean', description: 'Also look at what .gitignore names' } }),
  }
  const scopeOf = (input: Scope): Scope => (gitignore ? input : { ...input, include_ignored: true })

  return [
    tool({
      name: 'read_file',
      description: `Reads a text file, or a range of its lines.${attachments ? ' It also shows an image or a PDF.' : ''}`,
      inputSchema: object({ path: PATH }, LINE_RANGE),
      async execute({ path: given, ...range }: { path: string } & LineRange) {
        const { path, bytes } = await workspace.readBytes(given)
        const attached = attachments && toAttachment(path, bytes)
        return attached || pageOfText(withoutBom(toText(path, bytes)), range) || '[The file is empty.]'
      },
    }),
    tool({
      name: 'list_files',
      description: `Lists a directory. Directories end with a slash. ${UNENTERED}`,
      inputSchema: object({}, { ...SCOPE, recursive: { type: 'boolean' } }),
      execute: (input: Scope & { recursive?: boolean }, { signal, mayRead }) =>
        pageOfResults(input, 'The directory is empty.', async function* (onSkip) {
          const start = await workspace.require(input.path ?? '', 'directory')
          for await (const entries of walk(workspace, start.path, signal, onSkip, {
            gitignore: !scopeOf(input).include_ignored,
            mayRead,
          })) {
            yield* entries.map(({ path, type }) => (type === 'directory' ? `${path}/` : path))
            if (!input.recursive) return
          }
        }),
    }),
    tool({
      name: 'search',
      description: `Finds plain text in the names and the lines of files, in any letter case. ${UNENTERED}`,
      inputSchema: object({ query: PATTERN }, SCOPE),
      execute: (input: Scope & { query: string }, context) =>
        scan(workspace, scopeOf(input), context, async function* ({ files, linesIn }) {
          const pattern = literal(input.query)
          for await (const batch of files()) yield* linesIn(batch, pattern, (path) => pattern.test(path))
        }),
    }),
    tool({
      name: 'grep',
      description: `Finds the lines that match a JavaScript regular expression, as path:line: text. ${UNENTERED}`,
      inputSchema: object(
        { pattern: PATTERN },
        { ...SCOPE, glob: { ...PATTERN, description: 'Only such files: *.ts' }, ignore_case: { type: 'boolean' } },
      ),
      execute(input: Scope & { pattern: string; glob?: string; ignore_case?: boolean }, context) {
        const { glob, ignore_case } = input
        const pattern = compilePattern(input.pattern, ignore_case)
        const filter =
          glob === undefined ? undefined : compileGlob(glob.includes('/') ? glob : glob.replace(/^!?/, '$&**/'))
        return scan(workspace, scopeOf(input), context, async function* ({ files, linesIn }) {
          for await (const batch of files(filter)) yield* linesIn(batch, pattern)
        })
      },
    }),
    tool({
      name: 'glob',
      description: `Finds the files whose path matches a pattern, such as src/**/*.{ts,js}. ${UNENTERED}`,
      inputSchema: object({ pattern: PATTERN }, SCOPE),
      execute(input: Scope & { pattern: string }, context) {
        const filter = compileGlob(input.pattern)
        return scan(workspace, scopeOf(input), context, async function* ({ files }) {
          for await (const batch of files(filter)) yield* batch.map(({ path }) => path)
        })
      },
    }),
  ].map((each): Tool => ({
    ...(each as Tool),
    idempotent: true,
    annotations: { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: false },
    async paths(input) {
      const touched = await workspace.touched((input as Scope).path ?? '', 'read')
      return touched.map((place) => (place.isDirectory ? { ...place, isFiltered: true } : place))
    },
  }))
}

function compileGlob(pattern: string): RegExp {
  cleanPath(pattern) // One that leaves the root could match nothing, and an error says why.
  const escaped = pattern
    // A backslash that escapes nothing separates segments. picomatch never returns from a run of them at the end.
    .replace(/\\(?![[\]{}()*?!])/g, '/')
    // Without alternatives in them, parentheses are part of a name, as in app/(admin)/page.tsx.
    .replace(/(?<!\\)\(([^()|\\]*)\)/g, '\\($1\\)')
  return picomatch.makeRe(escaped, { dot: true, noextglob: true, windows: false })
}
