/** An agent behind `serveAcp`, for tests that start it as a process. Its model goes by the last message. */
import { textOf, tool } from 'it-harness'
import { serveAcp } from 'it-harness/acp'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'

const usage = { inputTokens: 10, outputTokens: 5, cacheReadTokens: 4 }

const model = scripted(({ messages }) => {
  const last = messages.at(-1)!
  if (last.role === 'tool') return { text: `It gave ${JSON.stringify(last.content[0]!.output)}.`, usage }
  const words = textOf(last)
  if (words === 'look' || words === 'pay') return { reasoning: 'Hm.', text: 'Wait.', calls: [{ name: words }], usage }
  if (words === 'fail') return { text: 'So far', error: { status: 401, message: 'Bad key' } }
  if (words === 'retry' && attempts++ % 2 === 0) return { text: 'Draft', error: { status: 529 } }
  return { text: ['Message ', `${messages.length}.`], usage }
})
let attempts = 0

const look = tool({ name: 'look', inputSchema: {}, execute: () => (console.log('Not protocol'), 'Seen') })
const pay = tool({ name: 'pay', inputSchema: {}, needsApproval: true, execute: () => 'Paid' })

await serveAcp(agent({ model, tools: [look, pay], retry: { baseDelayMs: 0 } }))
