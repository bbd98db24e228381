/** The agents of the worker processes. What they say depends on the conversation alone. */
import { appendFileSync, existsSync, readFileSync } from 'node:fs'
import { setTimeout as delay } from 'node:timers/promises'
import {
  answer,
  end,
  requestFrames,
  stage,
  step,
  text,
  textOf,
  tool,
  type ModelRequest,
  type ToolContext,
} from 'it-harness'
import { agent } from 'it-harness/harnesses'
import type { SessionStore } from 'it-harness/sessions'
import { scripted, type Reply } from 'it-harness/testing'

export interface Act {
  run: string
  /** A tool call's id, or `model N`. */
  what: string
  pid: number
  at: number
}

export const now = () => performance.timeOrigin + performance.now()

export function readActs(file: string): Act[] {
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : []
  return lines.map((line) => JSON.parse(line))
}

const words = (subject: string) => Array.from({ length: 20 }, (_, index) => `${subject}${index} `)

/** Three model calls. The first asks for three tools at once, which finish out of order, and the second for one. */
function plan({ messages }: ModelRequest): Reply {
  const asked = messages.findLastIndex(({ role }) => role === 'user')
  const task = textOf(messages[asked]!)
  const turn = (messages.length - asked - 1) / 2
  const call = (name: string, weight: number) => ({ name, input: { task, weight } })
  if (turn === 0) return { text: words('look'), calls: [call('look', 3), call('look', 1), call('look', 2)] }
  if (turn === 1) return { text: words('act'), calls: [call(/charge|refund/.exec(task)?.[0] ?? 'look', 4)] }
  return { text: [...words('done'), `after ${messages.length} messages: ${JSON.stringify(messages.at(-1))}`] }
}

/** `paceMs` is the time of a word, and a tenth of a tool's weight. Each act is logged as it starts. */
export function createAgents({
  sessions,
  log,
  paceMs = 0,
}: {
  sessions?: SessionStore
  log?: string
  paceMs?: number
}) {
  /** A run whose metadata has `stall` stops at those acts until the file `<log>.go` exists. */
  async function act({ params }: ModelRequest, what: string, signal?: AbortSignal) {
    const { label, stall = [] } = (params.metadata ?? {}) as { label?: string; stall?: string[] }
    if (log) appendFileSync(log, `${JSON.stringify({ run: label, what, pid: process.pid, at: now() })}\n`)
    while (stall.includes(what) && !existsSync(`${log}.go`)) await delay(20, undefined, { signal })
  }

  const model = answer(async function* (request, run) {
    let pieces = 0
    const what = `model ${request.messages.filter(({ role }) => role === 'assistant').length + 1}`
    for await (const frame of scripted(plan)(requestFrames(request), run)) {
      if (frame.type === 'TEXT' && ++pieces === 3) await act(request, what, run?.signal)
      if (frame.type === 'TEXT' && paceMs > 0) await delay(paceMs)
      yield frame
    }
  })

  async function execute({ task, weight }: { task: string; weight: number }, { id, request, signal }: ToolContext) {
    await act(request, id, signal)
    if (paceMs > 0) await delay(weight * 10 * paceMs)
    return { task, weight }
  }

  const inputSchema = { type: 'object' }
  const tools = [
    tool({ name: 'look', inputSchema, execute, idempotent: true }),
    tool({ name: 'refund', inputSchema, execute, idempotent: true, needsApproval: true }),
    tool({ name: 'charge', inputSchema, execute }),
  ]

  /** Each word is the time at which it was said. */
  const clock = answer(async function* () {
    for (let count = 0; count < 200; count++) yield await delay(10).then(() => text(String(now())))
    yield* [step('end'), end()]
  })

  const shout = stage({ TEXT: ({ content }) => text(content.text.toUpperCase()) })
  return { clerk: agent({ model, tools, sessions, stages: [shout] }), clock: agent({ model: clock }) }
}
