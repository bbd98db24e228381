/** The tools that change files. */
import { setImmediate as nextTurn } from 'node:timers/promises'
import { describeError } from '../../frames/errors.ts'
import { noop } from '../../streams/signals.ts'
import type { FileChange, Tool, ToolAnnotations, ToolContext, TouchedPath } from '../../parts/tool.ts'
import { tool } from '../../tools/tool.ts'
import { applyEdit, type Edit } from './edit.ts'
import { assertReadable } from './permitted.ts'
import { object, PATH } from './schemas.ts'
import type { FileStorage } from './storage.ts'
import { withoutBom, type Workspace } from './workspace.ts'

const EDIT = {
  old_string: { type: 'string', minLength: 1, description: 'The exact text to replace. It must occur once.' },
  new_string: { type: 'string' },
}
const REPLACE_ALL = { replace_all: { type: 'boolean', description: 'Replace every occurrence' } }
const MAX_EDITS = 200

/** The latest change of each storage that has one under way. */
const latest = new Map<string | FileStorage, Promise<void>>()

/** The changes of a storage take turns, so none is lost, even when two paths lead to one file. */
async function inTurn<Value>(storage: FileStorage, change: () => Promise<Value>): Promise<Value> {
  const key = storage.id ?? storage
  const result = (latest.get(key) ?? Promise.resolve()).then(change)
  const done = result.then(noop, noop)
  latest.set(key, done)
  await done
  if (latest.get(key) === done) latest.delete(key)
  return result
}

const CHANGES: ToolAnnotations = {
  readOnlyHint: false,
  destructiveHint: true,
  idempotentHint: false,
  openWorldHint: false,
}

/** A file's text before and after a call, and what the call then says. */
interface Rewrite {
  path: string
  oldText: string | null
  newText: string
  report: string
}

export function writingTools(workspace: Workspace, maxFileBytes: number): Tool[] {
  const { storage } = workspace

  function change<Input>(make: (input: Input, context: ToolContext) => Promise<string>) {
    return (input: Input, context: ToolContext): Promise<string> =>
      inTurn(storage, () => {
        context.signal.throwIfAborted()
        return make(input, context)
      })
  }

  const paths = (input: { path: string }): Promise<TouchedPath[]> => workspace.touched(input.path, 'write')

  /** The preview and the call come from one plan, so they cannot differ. */
  function rewriting<Input extends { path: string }>(
    plan: (input: Input, signal?: AbortSignal) => Promise<Rewrite>,
    { isEdit = true } = {},
  ) {
    async function checked(input: Input, signal?: AbortSignal): Promise<Rewrite> {
      const rewrite = await plan(input, signal)
      if (!rewrite.newText.isWellFormed()) {
        throw new Error(
          `${rewrite.path} was not changed. It would have half a surrogate pair, which UTF-8 cannot hold.`,
        )
      }
      const size = Buffer.byteLength(rewrite.newText)
      if (size <= maxFileBytes) return rewrite
      throw new Error(`${rewrite.path} would have ${size} bytes, and the limit is ${maxFileBytes}.`)
    }
    return {
      paths,
      async preview(input: Input): Promise<FileChange[]> {
        const { path, oldText, newText } = await checked(input)
        return [{ ...workspace.place(path), oldText, newText }]
      },
      execute: change(async (input: Input, { signal, mayRead }) => {
        // Whether an edit applies tells what the file holds.
        if (isEdit) await assertReadable(workspace, input.path, mayRead)
        const { path, newText, report } = await checked(input, signal)
        signal.throwIfAborted()
        await storage.write(path, Buffer.from(newText))
        return report
      }),
    }
  }

  async function write({ path: given, content }: { path: string; content: string }): Promise<Rewrite> {
    const { path, info } = await workspace.find(given, 'file')
    if (!info) await workspace.refuseLookAlike(path) // Otherwise a twin would be made, and the file itself left as it was.
    const oldText = info ? await workspace.read(path) : null // It refuses a binary file.
    return { path, oldText, newText: content, report: `Wrote ${Buffer.byteLength(content)} bytes to ${path}.` }
  }

  async function edit(given: string, edits: Edit[], signal: AbortSignal | undefined): Promise<Rewrite> {
    const { path, info } = await workspace.require(given, 'file')
    if (info.size > maxFileBytes) throw new Error(`${path} has ${info.size} bytes, and the limit is ${maxFileBytes}.`)
    const source = await workspace.read(path)
    let text = withoutBom(source)
    const bom = source.slice(0, source.length - text.length)
    let total = 0
    for (const [index, each] of edits.entries()) {
      if (index > 0) await nextTurn(undefined, { signal }) // Many edits of a large file leave room for other work.
      try {
        const edited = applyEdit(text, each, maxFileBytes)
        text = edited.text
        total += edited.count
      } catch (thrown) {
        const which = edits.length > 1 ? `Edit ${index + 1} of ${edits.length}: ` : ''
        throw new Error(`${path} was not changed. ${which}${describeError(thrown)}`, { cause: thrown })
      }
    }
    const report = `Edited ${path}: ${total} ${total === 1 ? 'replacement' : 'replacements'}.`
    return { path, oldText: source, newText: bom + text, report }
  }

  return [
    tool({
      name: 'write_file',
      description: 'Writes a whole text file, and makes the directories above it.',
      inputSchema: object({ path: PATH, content: { type: 'string' } }),
      idempotent: true,
      annotations: { ...CHANGES, idempotentHint: true },
      ...rewriting(write, { isEdit: false }),
    }),
    tool({
      name: 'delete_file',
      description: 'Deletes one file.',
      inputSchema: object({ path: PATH }),
      annotations: { ...CHANGES, idempotentHint: true },
      paths,
      async preview(input: { path: string }) {
        const { path } = await workspace.require(input.path, 'file')
        const oldText = await workspace.read(path).catch(noop) // A binary file has no text to show.
        return typeof oldText === 'string' ? [{ ...workspace.place(path), oldText, newText: null }] : []
      },
      execute: change(async (input: { path: string }) => {
        const { path } = await workspace.require(input.path, 'file')
        await storage.remove(path)
        return `Deleted ${path}.`
      }),
    }),
    tool({
      name: 'edit_file',
      description: 'Replaces a piece of text in a file.',
      inputSchema: object({ path: PATH, ...EDIT }, REPLACE_ALL),
      annotations: CHANGES,
      ...rewriting(({ path, ...only }: { path: string } & Edit, signal) => edit(path, [only], signal)),
    }),
    tool({
      name: 'multi_edit',
      description: 'Makes several replacements in one file, each on the result of the last. All are made, or none.',
      inputSchema: object({
        path: PATH,
        edits: { type: 'array', minItems: 1, maxItems: MAX_EDITS, items: object(EDIT, REPLACE_ALL) },
      }),
      annotations: CHANGES,
      ...rewriting(({ path, edits }: { path: string; edits: Edit[] }, signal) => edit(path, edits, signal)),
    }),
    tool({
      name: 'move_file',
      description: 'Moves or renames one file. It never replaces another.',
      inputSchema: object({ source: PATH, destination: PATH }),
      annotations: CHANGES,
      paths: async ({ source, destination }) => [
        ...(await paths({ path: source })),
        ...(await paths({ path: destination })),
      ],
      execute: change(async (input: { source: string; destination: string }, { mayRead }) => {
        await assertReadable(workspace, input.source, mayRead) // Under another name it could be read.
        const source = await workspace.require(input.source, 'file')
        const destination = await workspace.find(input.destination, 'file')
        if (destination.info) throw new Error(`${destination.path} exists already.`)
        await storage.move(source.path, destination.path)
        return `Moved ${source.path} to ${destination.path}.`
      }),
    }),
  ] as Tool[]
}
