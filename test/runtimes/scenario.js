/** What each runtime runs. The agents are made at the top of the module, where workerd allows no I/O. */
import { isText, responseCache, tool } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { chatHandler } from 'it-harness/chat'
import { agent } from 'it-harness/harnesses'
import { statistics } from 'it-harness/observe'
import { openaiChat, openaiResponses } from 'it-harness/openai'
import { compaction, memorySessions, readTranscript, rewindSession } from 'it-harness/sessions'

const sessions = memorySessions()
const stats = statistics()
const add = tool({
  name: 'add',
  inputSchema: { type: 'object', properties: { a: { type: 'number' }, b: { type: 'number' } }, required: ['a', 'b'] },
  execute: ({ a, b }) => a + b,
})
const connection = { apiKey: 'test', baseURL: MOCK_URL }
const models = [
  anthropic({ ...connection, model: 'claude-sonnet-5-6' }),
  openaiChat({ ...connection, model: 'gpt-4.1' }),
  openaiResponses({ ...connection, model: 'gpt-4.1' }),
]
const agents = models.map((model) =>
  agent({ model, tools: [add], sessions, extensions: [stats, compaction()], modelLayers: [responseCache()] }),
)

const handler = chatHandler({ agent: agents[0], identify: () => ({ user: 'ann' }) })

/** A page sends a message and leaves, attaches again, stops the answer, and loads the chat. */
async function chat() {
  const id = crypto.randomUUID()
  const call = (path, init) => handler(new Request(`http://app.example/api/chat${path}`, init))
  const body = JSON.stringify({ id, message: { id: '1', role: 'user', parts: [{ type: 'text', text: 'Hang.' }] } })
  await (await call('', { method: 'POST', headers: { 'content-type': 'application/json' }, body })).body.cancel()
  const reader = (await call(`/${id}/stream`)).body.getReader()
  while (!new TextDecoder().decode((await reader.read()).value).includes('text-delta'));
  await call(`/${id}/stop`, { method: 'POST' })
  await reader.cancel()
  const { parts, metadata } = (await (await call(`/${id}`)).json()).messages[1]
  return [parts[1].text, metadata.status]
}

export async function play() {
  const report = []
  for (const bot of agents) {
    const session = crypto.randomUUID()
    const sum = await bot.run('Add.', { session })
    const stopped = bot.run('Hang.', { session, sessionTurn: { messageId: 'hang' } })
    for await (const frame of stopped) if (isText(frame)) stopped.cancel()
    const { reason, text } = await stopped
    await rewindSession(sessions, session, { before: 'hang' })
    const refused = await bot.run('Fail.')
    const { messages } = await readTranscript(sessions, session)
    report.push([
      sum.error?.message ?? sum.text,
      reason,
      text,
      refused.error?.kind,
      messages.length,
      stats.session(session).runs,
    ])
  }
  return [...report, await chat()]
}
