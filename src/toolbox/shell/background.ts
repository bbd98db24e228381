import { setImmediate } from 'node:timers/promises'
import type { Tool } from '../../parts/tool.ts'
import { sleep, type Clock } from '../../streams/clock.ts'
import { noop, onAbort } from '../../streams/signals.ts'
import { tool } from '../../tools/tool.ts'
import { STOP_GRACE_MS, type Command } from './command.ts'

const MAX_RUNNING = 32
/** Commands that have ended stay readable until this many later ones have. */
const MAX_ENDED = 100
const MAX_WAIT_MS = 600_000

export interface Background {
  /** Gives the id of the command that `start` starts. */
  add(start: () => Promise<Command>): Promise<string>
  /** `shell_read` and `shell_stop`. */
  tools: Tool[]
}

/** Output that was written a moment ago may still be in its pipe. Between two immediates Node polls every pipe. */
async function pipesRead(): Promise<void> {
  await setImmediate()
  await setImmediate()
}

export function createBackground(clock: Clock): Background {
  const commands = new Map<string, Command>()
  const endedIds: string[] = []
  let running = 0

  function find(id: string): Command {
    const command = commands.get(id)
    if (command) return command
    throw new Error(`There is no background command ${id}. It may have ended long ago, or with an earlier process.`)
  }

  async function add(start: () => Promise<Command>): Promise<string> {
    if (running >= MAX_RUNNING) throw new Error(`${MAX_RUNNING} background commands are running. Stop one first.`)
    running++
    const command = await start().catch((thrown: unknown) => {
      running--
      throw thrown
    })
    // Random, so that a conversation can name only the commands that it started.
    const id = crypto.randomUUID().slice(-12)
    commands.set(id, command)
    void command.ended.then(() => {
      running--
      if (endedIds.push(id) > MAX_ENDED) commands.delete(endedIds.shift()!)
    })
    return id
  }

  const id = { type: 'string', description: 'The id that shell gave' }
  const read = tool({
    name: 'shell_read',
    description: 'Says whether a background command still runs, and gives what it wrote since you last read it.',
    inputSchema: {
      type: 'object',
      properties: {
        id,
        waitMs: { type: 'integer', minimum: 0, maximum: MAX_WAIT_MS, description: 'Wait up to this long for its end' },
      },
      required: ['id'],
      additionalProperties: false,
    },
    annotations: { readOnlyHint: true, openWorldHint: false },
    timeoutMs: Infinity,
    async execute(input: { id: string; waitMs?: number }, { signal }) {
      const command = find(input.id)
      if (input.waitMs && !command.ending) {
        const wait = new AbortController()
        const stopListening = onAbort(signal, () => wait.abort())
        void command.ended.then(() => wait.abort())
        await sleep(input.waitMs, wait.signal, clock).catch(noop)
        stopListening()
      }
      await pipesRead()
      signal.throwIfAborted() // The output stays for the next read.
      return command.report()
    },
  })
  const stop = tool({
    name: 'shell_stop',
    description: 'Stops a background command and all that it started, and gives its unread output.',
    inputSchema: { type: 'object', properties: { id }, required: ['id'], additionalProperties: false },
    annotations: { readOnlyHint: false, destructiveHint: false, idempotentHint: true, openWorldHint: false },
    async execute(input: { id: string }, { signal }) {
      const command = find(input.id)
      command.stop('was stopped', STOP_GRACE_MS)
      await command.ended
      signal.throwIfAborted()
      return command.report()
    },
  })
  return { add, tools: [read, stop] }
}
