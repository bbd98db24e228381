/** An ACP agent with no SDK. The last line of a prompt is its script: JSON for a list of steps, or else words to answer. */
import { spawn } from 'node:child_process'
import { appendFileSync, closeSync, writeSync } from 'node:fs'
import { createInterface } from 'node:readline'

const { capabilities = {}, version = 1, log, mute, refuse = {} } = JSON.parse(process.argv[2] ?? '{}')
const answers = new Map()
const cancels = new Map()
let count = 0

/** It blocks while the pipe is full. A string such as "12n" goes out as a number. */
function send(message) {
  const bytes = Buffer.from(`${JSON.stringify({ jsonrpc: '2.0', ...message }).replace(/"(\d+)n"/g, '$1')}\n`)
  for (let sent = 0; sent < bytes.length;) sent += writeSync(1, bytes, sent)
}

const record = (entry) => log && appendFileSync(log, `${JSON.stringify({ pid: process.pid, ...entry })}\n`)

async function prompt({ sessionId, prompt }) {
  const update = (update) => send({ method: 'session/update', params: { sessionId, update } })
  const say = (text) => update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } })
  const cancelled = new Promise((resolve) => cancels.set(sessionId, resolve))
  const last = prompt.at(-1).text ?? ''

  for (const step of last.startsWith('[{') ? JSON.parse(last) : [{ say: 'Fine.' }]) {
    if (step.say) say(step.say)
    if (step.update) update(step.update)
    if (step.print) writeSync(1, step.print)
    if (step.env) say(JSON.stringify({ env: process.env, cwd: process.cwd() }))
    if (step.spawn) say(String(spawn(process.execPath, ['-e', 'setInterval(() => {}, 1e3)'], { detached: true }).pid))
    if (step.stubborn) process.on('SIGTERM', () => {})
    for (let index = 1; index <= (step.flood ?? 0); index++) {
      say('x'.repeat(10_000))
      record({ flooded: index })
    }
    if (step.ask) {
      const kinds = step.kinds ?? ['allow_always', 'reject_always', 'allow_once', 'reject_once']
      const options = kinds.map((kind) => ({ kind, name: kind, optionId: `my_${kind}` }))
      const id = `ask-${++count}`
      send({ id, method: 'session/request_permission', params: { sessionId, toolCall: step.ask, options } })
      if (step.exit === undefined) {
        const { outcome } = await new Promise((resolve) => answers.set(id, resolve))
        say(outcome.optionId ?? outcome.outcome)
      }
    }
    if (step.wait) await cancelled
    if (step.hang) await new Promise(() => {})
    if (step.closeOutput) await new Promise(() => closeSync(1))
    if (step.stderr) writeSync(2, step.stderr)
    if (step.exit !== undefined) process.exit(step.exit)
    if (step.error) throw step.error
    if (step.end) return step.end
  }
  return { stopReason: 'end_turn' }
}

const handlers = {
  initialize: () => ({ protocolVersion: version, agentCapabilities: capabilities }),
  'session/new': () => ({ sessionId: `s${process.pid}-${++count}` }),
  'session/load': ({ sessionId }) => {
    const update = { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: 'Replayed.' } }
    send({ method: 'session/update', params: { sessionId, update } })
    return {}
  },
  'session/close': () => ({}),
  'session/cancel': ({ sessionId }) => cancels.get(sessionId)?.(),
  'session/prompt': prompt,
}

createInterface(process.stdin).on('line', async (line) => {
  const { id, method, params, result } = JSON.parse(line)
  record({ method, params, result })
  if (!method) return answers.get(id)(result)
  if (method === mute) return
  try {
    if (refuse[method]) throw refuse[method]
    const result = await handlers[method](params)
    if (id !== undefined) send({ id, result })
  } catch (error) {
    send({ id, error })
  }
})
