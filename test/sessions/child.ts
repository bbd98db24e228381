/** `child.ts <task> <dir> [argument]`: another process that uses a session on disk. */
import { appendFileSync } from 'node:fs'
import { once } from 'node:events'
import { join } from 'node:path'
import { approve, awaitingApproval, textOf, tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { fileSessions, readSession } from 'it-harness/sessions'
import { scripted } from '../../src/testing/scripted.ts'

const [task, dir, argument] = process.argv.slice(2) as [string, string, string]
const sessions = fileSessions(dir)
const session = 's'
const log = (line: string) => appendFileSync(join(dir, 'log'), `${line}\n`)
const inputSchema = { type: 'object' }

if (task === 'hold') {
  await sessions.lock(session)
  console.log('locked')
  await once(process.stdin.resume(), 'end')
  await sessions
    .append(session, [{ type: 'note', name: 'late', data: 1 }])
    .catch((thrown) => console.log(thrown.message))
} else if (task === 'approve') {
  const pay = tool({ name: 'pay', inputSchema, needsApproval: true, execute: ({ sum }) => `paid ${sum}` })
  const decisions = awaitingApproval((await readSession(sessions, session)).pending).map(approve)
  console.log((await agent({ model: scripted('Paid.'), tools: [pay], sessions }).run([], { session, decisions })).text)
} else if (task === 'write') {
  const echo = tool({ name: 'echo', inputSchema, execute: ({ words }) => words })
  console.log('ready')
  await once(process.stdin.resume(), 'end')
  for (let turn = 0; turn < 10; turn++) {
    const words = `${argument}.${turn}`
    const model = scripted({ calls: [{ name: 'echo', input: { words } }] }, ({ messages }) => textOf(messages.at(-3)!))
    const { error } = await agent({ model, tools: [echo], sessions }).run(words, { session })
    if (error) throw new Error(error.message)
  }
} else if (task === 'die') {
  // Every tick of the event loop is a point, so some fall inside a write or between a tool and its write.
  const [frames, ticks, fatalCall] = argument.split('+').map(Number) as [number, number, number?]
  let calls = 0
  const die = (left: number) => (left === 0 ? process.kill(process.pid, 'SIGKILL') : setImmediate(die, left - 1))
  const work = tool({
    name: 'work',
    inputSchema,
    async execute({ ms }, { id }) {
      log(`ran ${id}`)
      if (calls++ === fatalCall) die(0)
      await new Promise((resolve) => setTimeout(resolve, ms))
      return `result of ${id}`
    },
  })
  const step = { text: ['One ', 'moment.'], calls: [4, 0, 2].map((ms) => ({ name: 'work', input: { ms } })) }
  for (let count = 0; ;) {
    for await (const frame of agent({ model: scripted(step, step, 'Done.'), tools: [work], sessions }).run('Go.', {
      session,
    })) {
      if (frame.type === 'TOOL' && frame.content.phase === 'result') log(`shown ${frame.content.id}`)
      if (count++ === frames) die(ticks)
    }
  }
}
