import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { fileURLToPath } from 'node:url'
import { tool, type Message, type ToolDefinition } from 'it-harness'
import { memorySessions, type SessionEntry, type SessionStore } from 'it-harness/sessions'

const root = mkdtempSync(join(tmpdir(), 'sessions-'))
process.on('exit', () => rmSync(root, { recursive: true, force: true }))

export const tempDir = () => mkdtempSync(join(root, 'case-'))

export const user = (text: string): Message => ({ role: 'user', content: [{ type: 'text', text }] })
export const said = (text: string): SessionEntry => ({ type: 'message', message: user(text) })

export const anyTool = (name: string, rest: Partial<ToolDefinition<any>> = {}) =>
  tool({ name, inputSchema: { type: 'object' }, execute: () => `${name} done`, ...rest })

export function gate<T = void>() {
  let open!: (value: T) => void
  const opened = new Promise<T>((resolve) => (open = resolve))
  return { open, opened }
}

export const never = () => new Promise<never>(() => {})

export async function until(condition: () => unknown) {
  while (!(await condition())) await new Promise((resolve) => setTimeout(resolve, 2))
}

/** Resolves once the session's lock can be had, and so after the last write of a run. */
export const unlocked = (store: SessionStore, session = 's') => store.lock(session).then((release) => release())

/** What another process would find if this one died now. */
export async function afterCrash(store: SessionStore, session = 's') {
  const copy = memorySessions()
  await copy.append(session, await store.read(session))
  return copy
}

/** A conversation in short, one line for each message. */
export function outline(messages: Message[]) {
  return messages.map((message) => {
    const blocks = message.content.map((block) => {
      if (block.type === 'text') return block.text
      if (block.type === 'tool_call') return `${block.name}()`
      if (block.type !== 'tool_result') return `<${block.type}>`
      return `${block.name}=${typeof block.output === 'string' ? block.output : JSON.stringify(block.output)}`
    })
    return `${message.role}${'interrupted' in message ? ' (interrupted)' : ''}: ${blocks.join(' | ')}`
  })
}

/** Starts child.ts. */
export function child(...args: string[]) {
  const path = fileURLToPath(new URL('child.ts', import.meta.url))
  const running = spawn(process.execPath, ['--import', 'tsx', path, ...args], { stdio: ['pipe', 'pipe', 'inherit'] })
  const lines = createInterface(running.stdout)[Symbol.asyncIterator]()
  return Object.assign(running, {
    exited: once(running, 'exit'),
    line: async () => (await lines.next()).value as string,
  })
}
