import { approve, awaitingApproval, committed, deny, type Decision } from 'it-harness'
import { readSession } from 'it-harness/sessions'
import { fstatSync } from 'node:fs'
import { personAt } from './ask.ts'
import { AGENT_FLAGS, TRACE_FLAGS } from './flags.ts'
import { openKeyboard, type Ask } from './keyboard.ts'
import { printJson, printText, report } from './print.ts'
import { openSessions } from './sessions.ts'
import { setUpAgent, type CommandAgent } from './setup.ts'
import { EXIT, parse, UsageError, type Parsed } from './usage.ts'

const FLAGS = {
  ...AGENT_FLAGS,
  ...TRACE_FLAGS,
  json: { type: 'boolean' },
  whole: { type: 'boolean' },
  approve: { type: 'boolean' },
  deny: { type: 'boolean' },
} as const

const MAX_INPUT_BYTES = 32 * 1024 * 1024

export async function run(args: string[]): Promise<number> {
  const { values: flags, positionals: words } = parse(args, FLAGS, Infinity)
  const decisions = flags.approve || flags.deny ? await decide(flags, words) : undefined
  const stop = new AbortController()
  const interrupt = (): void => (stop.signal.aborted ? process.exit(EXIT.cancelled) : stop.abort())

  /** The terminal is taken only for a question, so that until then it behaves as under any other command. */
  const ask: Ask = async (...question) => {
    const keyboard = openKeyboard({ onLine() {}, onInterrupt: interrupt, onClose: () => isAsking && stop.abort() })
    let isAsking = true
    try {
      return await keyboard.ask(...question)
    } finally {
      isAsking = false
      keyboard.close()
    }
  }
  const person = process.stdin.isTTY ? personAt(ask, () => helper.listTools()) : undefined
  const helper: CommandAgent = await setUpAgent(flags, person?.approve, person)
  try {
    const prompt = decisions ? [] : await readPrompt(words)
    process.on('SIGINT', interrupt).on('SIGTERM', interrupt)
    const running = helper.run(prompt, { signal: stop.signal, session: flags.session, decisions })
    await (flags.json ? printJson : printText)(flags.whole ? committed()(running) : running)
    return report(await running)
  } finally {
    await helper.close()
  }
}

/** Standard input is read when there are no words, when one of them is `-`, or when a shell has redirected it. */
async function readPrompt(words: string[]): Promise<string> {
  const input = fstatSync(0)
  const isWanted = words.includes('-') || (words.length === 0 ? !process.stdin.isTTY : input.isFIFO() || input.isFile())
  const parts = [words.filter((word) => word !== '-').join(' '), isWanted ? await readInput() : '']
  const prompt = parts.filter((part) => part.trim() !== '').join('\n\n')
  if (prompt === '') throw new UsageError('Give a prompt, as an argument or on standard input')
  return prompt
}

async function readInput(): Promise<string> {
  const pieces: Buffer[] = []
  let size = 0
  for await (const piece of process.stdin as AsyncIterable<Buffer>) {
    if ((size += piece.length) > MAX_INPUT_BYTES) throw new UsageError('Standard input is over the limit of 32 MiB')
    pieces.push(piece)
  }
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(pieces))
  } catch {
    throw new UsageError('Standard input is not text in UTF-8')
  }
}

async function decide(flags: Parsed<typeof FLAGS>['values'], words: string[]): Promise<Decision[]> {
  if (flags.session === undefined || words.length > 0 || (flags.approve && flags.deny)) {
    throw new UsageError('Give one of --approve and --deny, with --session and no prompt')
  }
  const waiting = awaitingApproval((await readSession(openSessions(flags['sessions-dir']), flags.session)).pending)
  if (waiting.length === 0) throw new Error(`No call of session ${flags.session} waits for approval`)
  return waiting.map((call) => (flags.approve ? approve(call) : deny(call)))
}
