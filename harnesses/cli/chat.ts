import { createBoundedPushable, type RunHandle } from 'it-harness'
import { createInterface } from 'node:readline/promises'
import { askOn } from './ask.ts'
import { printText, report } from './print.ts'
import { AGENT_FLAGS, setUpAgent } from './setup.ts'
import { note } from './terminal.ts'
import { EXIT, parse } from './usage.ts'

export async function chat(args: string[]): Promise<number> {
  const { values: flags } = parse(args, AGENT_FLAGS, 0)
  const { isTTY } = process.stdin
  const helper = await setUpAgent(flags, isTTY ? askOn(() => terminal) : undefined)
  const terminal = createInterface(process.stdin, isTTY ? process.stderr : undefined)
  const turns = createBoundedPushable<string>({ maxBufferedFrames: null })
  let running: RunHandle<unknown> | undefined
  let interrupts = 0
  let exitCode: number = EXIT.ok

  function prompt(): void {
    if (isTTY && !turns.ended) terminal.prompt()
  }

  function leave(): void {
    interrupts = Infinity
    running?.cancel()
    turns.end()
  }

  function interrupt(): void {
    if (++interrupts > 1) return leave()
    if (running) return running.cancel()
    note('[Ctrl-C again exits]')
    prompt()
  }

  terminal.on('line', (line) => {
    if (line.trim() === '') return running ? undefined : prompt()
    interrupts = 0
    const isSteering = turns.getBufferedFrameCount() === 0 && running?.steer(line)
    if (!isSteering) turns.write(line)
  })
  terminal.on('close', () => turns.end()).on('SIGINT', interrupt)
  process.on('SIGINT', interrupt).on('SIGTERM', leave)

  try {
    if (isTTY) note('Typing during an answer steers it. Ctrl-C cancels it, and a second one exits.')
    prompt()
    for await (const line of turns) {
      if (interrupts > 1) break
      const run = (running = helper.run(line, { session: flags.session ?? 'chat' }))
      await printText(run)
      running = undefined
      exitCode = report(await run)
      prompt()
    }
    return interrupts > 1 ? EXIT.cancelled : isTTY ? EXIT.ok : exitCode
  } finally {
    terminal.close()
    await helper.close()
  }
}
