import {
  approve,
  awaitingApproval,
  createBoundedPushable,
  deny,
  describeError,
  type Decision,
  type PendingCall,
  type Prompt,
  type RunHandle,
} from 'it-harness'
import type { RunOptions } from 'it-harness/harnesses'
import { readSession } from 'it-harness/sessions'
import { personAt, type Person } from './ask.ts'
import { COMMANDS, parseCommand, runCommand, showLastTurns, type Chat } from './chat-commands.ts'
import { createMeter } from './cost.ts'
import { AGENT_FLAGS } from './flags.ts'
import { openKeyboard, type Keyboard } from './keyboard.ts'
import { printText, report } from './print.ts'
import { modelName, setUpAgent, type CommandAgent } from './setup.ts'
import { note } from './terminal.ts'
import { EXIT, parse } from './usage.ts'

const FLAGS = { ...AGENT_FLAGS, price: { type: 'string' } } as const

export async function chat(args: string[]): Promise<number> {
  const { values: flags } = parse(args, FLAGS, 0)
  const { isTTY } = process.stdin
  let keyboard: Keyboard | undefined
  const person = isTTY ? personAt(ask, () => helper.listTools()) : undefined
  const meter = await createMeter(modelName(flags), flags.price)
  const helper: CommandAgent = await setUpAgent(flags, person?.approve, { ...person, extensions: [meter.extension] })
  const lines = createBoundedPushable<string>({ maxBufferedFrames: null })
  /** Present while a line is being dealt with. */
  let work: AbortController | undefined
  let steerable: RunHandle<unknown> | undefined
  let interrupts = 0
  let isLeaving = false
  let exitCode: number = EXIT.ok

  const state: Chat = {
    flags,
    sessions: helper.sessions,
    session: flags.session ?? 'chat',
    model: { name: modelName(flags) },
    get signal() {
      return work!.signal
    },
    carryOn: (options) => takeTurn([], options),
    exit: leave,
  }

  /** Where nobody can answer, as after Ctrl-D, the run is cancelled. */
  async function ask(question: string, signal: AbortSignal): Promise<string> {
    if (!keyboard) throw new Error('Nobody can answer before the chat has begun.')
    return keyboard.ask(question, signal).catch((thrown: unknown) => {
      if (!signal.aborted) work?.abort()
      throw thrown
    })
  }

  async function takeTurn(prompt: Prompt, options?: RunOptions): Promise<void> {
    const { session, signal, model } = state
    const run = helper.run(prompt, { session, signal, model: model.stage, ...options })
    steerable = options?.settings?.compact ? undefined : run
    await printText(run)
    steerable = undefined
    exitCode = report(await run)
    const used = meter.take()
    if (used) note(used)
  }

  async function resume(): Promise<void> {
    if (!person) return
    const { messages, pending } = await readSession(helper.sessions, state.session)
    showLastTurns(messages)
    note('Typing during an answer steers it. Ctrl-C cancels it, and a second one exits. /help lists the commands.')
    const decisions = await decide(pending, person, state.signal)
    if (decisions.length > 0) await takeTurn([], { decisions })
  }

  /** From a pipe, a line that only looks like a command is a prompt. */
  function commandIn(line: string): ReturnType<typeof parseCommand> {
    const command = parseCommand(line)
    return command && (isTTY || COMMANDS.has(command.name)) ? command : undefined
  }

  async function perform(task: () => Promise<void>): Promise<void> {
    const { signal } = (work = new AbortController())
    await task().catch((thrown: unknown) => {
      note(signal.aborted ? '[Cancelled]' : `it-harness: ${describeError(thrown)}`)
      exitCode = EXIT.failed
    })
    work = undefined
    if (!lines.ended && lines.getBufferedFrameCount() === 0) keyboard!.prompt()
  }

  function onLine(line: string): void {
    if (line.trim() === '') return work ? undefined : keyboard!.prompt()
    interrupts = 0
    const command = commandIn(line)
    if (isTTY && command?.name === 'exit') return leave()
    const isSteering = !command && lines.getBufferedFrameCount() === 0 && steerable?.steer(line)
    if (!isSteering && !lines.ended) lines.write(line)
  }

  function leave(): void {
    isLeaving = true
    work?.abort()
    lines.end()
  }

  function terminate(): void {
    interrupts = Infinity
    leave()
  }

  function onInterrupt(): void {
    if (++interrupts > 1) return terminate()
    if (work) return work.abort()
    note('[Ctrl-C again exits]')
    keyboard!.prompt()
  }

  keyboard = openKeyboard({ onLine, onInterrupt, onClose: () => lines.end() })
  process.on('SIGINT', onInterrupt).on('SIGTERM', terminate)
  try {
    await perform(resume)
    for await (const line of lines) {
      if (isLeaving) break
      const command = commandIn(line)
      await perform(() => (command ? runCommand(state, command.name, command.argument) : takeTurn(line)))
    }
    return interrupts > 1 ? EXIT.cancelled : isTTY ? EXIT.ok : exitCode
  } finally {
    keyboard.close()
    await helper.close()
  }
}

/** Asks about the calls that an earlier process left waiting. */
async function decide(pending: PendingCall[], person: Person, signal: AbortSignal): Promise<Decision[]> {
  const decisions: Decision[] = []
  for (const call of awaitingApproval(pending)) {
    const said = await person.approve(call, { signal })
    const answer = typeof said === 'object' ? said : { approved: said }
    decisions.push(answer.approved ? approve(call, answer) : deny(call, answer.reason))
  }
  return decisions
}
