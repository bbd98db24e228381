import type { Message } from 'it-harness'
import { fileSessions, readSession, type SessionStore } from 'it-harness/sessions'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { oneLine, write } from './terminal.ts'
import { EXIT, parse, UsageError } from './usage.ts'

export function stateFolder(name: string): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'it-harness', name)
}

export function sessionsFolder(folder: string | undefined): string {
  return folder ?? stateFolder('sessions')
}

export function openSessions(folder: string | undefined): SessionStore {
  return fileSessions(sessionsFolder(folder))
}

export async function sessions(args: string[]): Promise<number> {
  const { values: flags, positionals } = parse(
    args,
    { json: { type: 'boolean' }, 'sessions-dir': { type: 'string' } },
    2,
  )
  const [action, id] = positionals
  const store = openSessions(flags['sessions-dir'])
  const print = (data: unknown, lines: string[]): Promise<boolean> =>
    write((flags.json ? [JSON.stringify(data)] : lines).map((line) => `${line}\n`).join(''))

  if (action === 'list' && id === undefined) {
    const listed = await store.list()
    await print(
      listed,
      listed.map((each) => `${new Date(each.updatedAt).toISOString()}  ${oneLine(each.id)}`),
    )
  } else if (action === 'show' && id !== undefined) {
    const session = await readSession(store, id)
    if (session.messages.length === 0) throw new Error(`There is no session ${id}`)
    const waiting = session.pending.map(({ name, awaiting }) => `[${name} waits for its ${awaiting}]`)
    await print(session, [...session.messages.flatMap(linesOf), ...waiting])
  } else if (action === 'delete' && id !== undefined) {
    if (!(await store.delete(id))) throw new Error(`There is no session ${id}`)
  } else throw new UsageError('Use sessions list, sessions show ID or sessions delete ID')
  return EXIT.ok
}

export function linesOf(message: Message): string[] {
  const speaker = message.role === 'assistant' && message.interrupted ? 'assistant (interrupted)' : message.role
  return message.content.filter(({ type }) => type !== 'reasoning').map((block) => `${speaker}: ${describe(block)}`)
}

function describe(block: Message['content'][number]): string {
  if (block.type === 'text') return block.text
  if (block.type === 'tool_call') return `-> ${block.name} ${JSON.stringify(block.input)}`
  if (block.type !== 'tool_result') return `[${block.type}]`
  return typeof block.output === 'string' ? block.output : block.output.map(describe).join('\n')
}
