/** What each runtime runs. The agents are made at the top of the module, where workerd allows no I/O. */
import { isText, responseCache, tool } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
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
  return report
}
