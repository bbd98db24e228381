/**
 * A chat as its user saw it, kept as notes in a session of its own. The agent's session cannot stand in for it: that
 * has results as text and cut short, no data parts, and none of what the layers outside `history` changed.
 */
import { HarnessError } from '../../frames/errors.ts'
import { isTerminal } from '../../frames/guards.ts'
import type { Frame, Terminal } from '../../frames/types.ts'
import type { History, SessionEntry } from '../../sessions/store.ts'
import type { Replies } from '../replies.ts'
import type { UIMessage } from '../ui/types.ts'

const VERSION = 1

/** What began one run: the user's messages, or else the page's replies to the run before. */
export interface RunStart {
  id: string
  createdAt: number
  messages?: UIMessage[]
  replies?: Replies
  /** The exchange that this one takes the place of, with all that followed it. */
  replaces?: string
  /** The tools that the page declared. */
  pageTools?: string[]
}

export interface LoggedRun extends RunStart {
  frames: Frame[]
}

/** The user's messages and the one message that answers them, which has the id of its first run. */
export interface Exchange {
  id: string
  messages: UIMessage[]
  runs: LoggedRun[]
}

export interface ChatLog {
  exchanges: Exchange[]
  /** The ids of the exchanges that an edit or a regenerate took out. */
  dropped: Set<string>
}

export function startEntry(start: RunStart): SessionEntry {
  return { type: 'note', name: 'chat.run', data: { version: VERSION, ...start } }
}

export function askedEntry({ id, messages }: Exchange): SessionEntry {
  return { type: 'note', name: 'chat.asked', data: { version: VERSION, run: id, messages } }
}

export function framesEntry(run: string, frames: Frame[]): SessionEntry {
  return { type: 'note', name: 'chat.frames', data: { version: VERSION, run, frames } }
}

export function terminalOf(run: LoggedRun | undefined): Terminal | undefined {
  const last = run?.frames.at(-1)
  return last && isTerminal(last) ? last : undefined
}

export function lastRun({ exchanges }: ChatLog): LoggedRun | undefined {
  return exchanges.at(-1)?.runs.at(-1)
}

export function addRun({ exchanges, dropped }: ChatLog, start: RunStart): LoggedRun {
  const run = { ...start, frames: [] }
  const at = start.replaces === undefined ? -1 : exchanges.findIndex(({ id }) => id === start.replaces)
  if (at >= 0) for (const { id } of exchanges.splice(at)) dropped.add(id)
  if (start.messages) exchanges.push({ id: start.id, messages: start.messages, runs: [run] })
  else exchanges.at(-1)?.runs.push(run)
  return run
}

export async function readLog(store: Pick<History, 'read'>, session: string): Promise<ChatLog> {
  const log: ChatLog = { exchanges: [], dropped: new Set() }
  const runs = new Map<string, LoggedRun>()
  for (const entry of await store.read(session)) {
    if (entry.type !== 'note' || !entry.name.startsWith('chat.')) continue
    const { version, ...data } = entry.data as { version: number } & RunStart & { run: string; frames: Frame[] }
    if (version !== VERSION) {
      const message = `The chat ${session} has version ${version}, and this release reads ${VERSION}`
      throw new HarnessError({ message, source: 'chat', kind: 'storage', retryable: false })
    }
    if (entry.name === 'chat.run') runs.set(data.id, addRun(log, data))
    else if (entry.name === 'chat.asked') {
      const exchange = log.exchanges.findLast(({ id }) => id === data.run)
      if (exchange) exchange.messages = data.messages!
    } else {
      const run = runs.get(data.run)
      // Each host that followed a durable run to its end has saved it.
      if (run && !terminalOf(run)) for (const frame of data.frames) run.frames.push(frame)
    }
  }
  return log
}

/** Whether a question or an answer has this id. */
export function hasMessage({ exchanges }: ChatLog, id: string): boolean {
  return exchanges.some((exchange) => exchange.id === id || exchange.messages.some((message) => message.id === id))
}
