/** What a person can tell `chat` itself. */
import { textOf, type Message, type Stage } from 'it-harness'
import type { RunOptions } from 'it-harness/harnesses'
import { readSession, readTranscript, rewindSession, type SessionStore } from 'it-harness/sessions'
import type { AgentFlags } from './flags.ts'
import { linesOf } from './sessions.ts'
import { modelFor } from './setup.ts'
import { note, noteLines, oneLine } from './terminal.ts'
import { positiveNumber } from './usage.ts'

export interface Chat {
  flags: AgentFlags
  sessions: SessionStore
  session: string
  /** `stage` is absent while it is the agent's own. */
  model: { name: string; stage?: Stage }
  /** Fires on Ctrl-C. */
  signal: AbortSignal
  /** Runs the agent with no new prompt, and shows what happens. */
  carryOn(options: RunOptions): Promise<void>
  exit(): void
}

interface Command {
  argument?: string
  help: string
  run(chat: Chat, argument: string | undefined): void | Promise<void>
}

const SHOWN_TURNS = 3
const SHOWN_LINES = 12
const SHOWN_WIDTH = 400

export const COMMANDS = new Map<string, Command>([
  ['help', { help: 'Show this list', run: help }],
  ['model', { argument: 'NAME', help: 'Show the model, or go on with another', run: switchModel }],
  ['compact', { help: 'Summarise the conversation so far, to make room', run: compact }],
  ['rewind', { argument: 'N', help: 'Take back your last N prompts and what followed. Files stay', run: rewind }],
  ['exit', { help: 'Leave, as Ctrl-D does', run: (chat) => chat.exit() }],
])

/** A line such as `/etc/hosts is empty` is no command, nor is one that starts with a space. */
export function parseCommand(line: string): { name: string; argument?: string } | undefined {
  const [, name, argument] = /^\/([a-z]+)(?: +(\S.*))?$/.exec(line.trimEnd()) ?? []
  return name === undefined ? undefined : { name, argument }
}

export async function runCommand(chat: Chat, name: string, argument: string | undefined): Promise<void> {
  const command = COMMANDS.get(name)
  if (!command) throw new Error(`There is no command /${name}. See /help, or start with a space to send it as it is`)
  if (argument !== undefined && !command.argument) throw new Error(`/${name} takes nothing after it`)
  await command.run(chat, argument)
}

function help(): void {
  noteLines([
    ...[...COMMANDS].map(
      ([name, each]) => `/${name}${each.argument ? ` [${each.argument}]` : ''}`.padEnd(16) + each.help,
    ),
    'Typing during an answer steers it. Ctrl-C cancels it, and a second one exits.',
  ])
}

function switchModel(chat: Chat, name: string | undefined): void {
  if (name !== undefined) chat.model = { name, stage: modelFor(chat.flags, name) }
  note(`[The model is ${chat.model.name}]`)
}

async function compact(chat: Chat): Promise<void> {
  if (chat.flags['no-compaction']) throw new Error('Compaction is off, because of --no-compaction')
  const { messages } = await readSession(chat.sessions, chat.session)
  if (messages.length === 0) return note('[There is nothing to compact]')
  await chat.carryOn({ settings: { compact: true } })
}

async function rewind({ sessions, session, signal }: Chat, argument: string | undefined): Promise<void> {
  const count = positiveNumber(argument, '/rewind') ?? 1
  const prompts = (await readTranscript(sessions, session)).messages.filter(({ message }) => message.role === 'user')
  const first = prompts.at(-count)
  if (!first)
    throw new Error(`This session has ${prompts.length} ${prompts.length === 1 ? 'prompt' : 'prompts'} to take back`)
  await rewindSession(sessions, session, { before: first.id }, { signal })
  note(`[Rewound to before "${oneLine(textOf(first.message), 60)}". Files are not put back.]`)
}

/** The end of a conversation that is being resumed: its last prompts, and the end of what followed each. */
export function showLastTurns(messages: readonly Message[]): void {
  const starts = messages.flatMap(({ role }, at) => (role === 'user' ? at : []))
  const shown = starts.slice(-SHOWN_TURNS)
  if (starts.length > shown.length) note(`[The last ${shown.length} of ${starts.length} turns]`)
  shown.forEach((start, at) => {
    const [prompt, ...replies] = messages.slice(start, shown[at + 1])
    const spoken = (message: Message): string[] =>
      linesOf(message).flatMap((line) => (message.role === 'tool' ? oneLine(line, 160) : line.split(/\r?\n/)))
    const [asked, answered] = [spoken(prompt!), replies.flatMap(spoken)]
    const gap = (lines: string[]): string[] =>
      lines.length > SHOWN_LINES ? [`[${lines.length - SHOWN_LINES} more lines]`] : []
    const lines = [...asked.slice(0, SHOWN_LINES), ...gap(asked), ...gap(answered), ...answered.slice(-SHOWN_LINES)]
    noteLines(lines.map((line) => (line.length > SHOWN_WIDTH ? `${line.slice(0, SHOWN_WIDTH)}...` : line)))
  })
}
