/** The tools that change files. */
import { setImmediate as nextTurn } from 'node:timers/promises'
import { describeError } from '../../frames/errors.ts'
import { noop } from '../../streams/signals.ts'
import type { Tool, ToolContext } from '../../parts/tool.ts'
import { tool } from '../../tools/tool.ts'
import { applyEdit, type Edit } from './edit.ts'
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

export function writingTools(workspace: Workspace, maxFileBytes: number): Tool[] {
  const { storage } = workspace

  function change<Input>(make: (input: Input, signal: AbortSignal) => Promise<string>) {
    return (input: Input, { signal }: ToolContext): Promise<string> =>
      inTurn(storage, () => {
        signal.throwIfAborted()
        return make(input, signal)
      })
  }

  async function save(path: string, text: string, signal: AbortSignal): Promise<number> {
    const size = Buffer.byteLength(text)
    if (size > maxFileBytes) throw new Error(`${path} would have ${size} bytes, and the limit is ${maxFileBytes}.`)
    signal.throwIfAborted()
    await storage.write(path, Buffer.from(text))
    return size
  }

  async function edit(given: string, edits: Edit[], signal: AbortSignal): Promise<string> {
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
    await save(path, bom + text, signal)
    return `Edited ${path}: ${total} ${total === 1 ? 'replacement' : 'replacements'}.`
  }

  return [
    tool({
      name: 'write_file',
      description: 'Writes a whole text file, and makes the directories above it.',
      inputSchema: object({ path: PATH, content: { type: 'string' } }),
      idempotent: true,
      execute: change(async (input: { path: string; content: string }, signal) => {
        const { path, info } = await workspace.find(input.path, 'file')
        if (info) await workspace.read(path) // It refuses a binary file.
        return `Wrote ${await save(path, input.content, signal)} bytes to ${path}.`
      }),
    }),
    tool({
      name: 'delete_file',
      description: 'Deletes one file.',
      inputSchema: object({ path: PATH }),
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
      execute: change(({ path, ...only }: { path: string } & Edit, signal) => edit(path, [only], signal)),
    }),
    tool({
      name: 'multi_edit',
      description: 'Makes several replacements in one file, each on the result of the last. All are made, or none.',
      inputSchema: object({
        path: PATH,
        edits: { type: 'array', minItems: 1, maxItems: MAX_EDITS, items: object(EDIT, REPLACE_ALL) },
      }),
      execute: change(({ path, edits }: { path: string; edits: Edit[] }, signal) => edit(path, edits, signal)),
    }),
    tool({
      name: 'move_file',
      description: 'Moves or renames one file. It never replaces another.',
      inputSchema: object({ source: PATH, destination: PATH }),
      execute: change(async (input: { source: string; destination: string }) => {
        const source = await workspace.require(input.source, 'file')
        const destination = await workspace.find(input.destination, 'file')
        if (destination.info) throw new Error(`${destination.path} exists already.`)
        await storage.move(source.path, destination.path)
        return `Moved ${source.path} to ${destination.path}.`
      }),
    }),
  ] as Tool[]
}
