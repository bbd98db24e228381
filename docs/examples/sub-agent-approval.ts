import { approve, awaitingApproval, isSubAgentEvent, subAgent, tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { memorySessions } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import { z } from 'zod'

const refund = tool({
  name: 'refund',
  inputSchema: z.object({ order: z.number() }),
  needsApproval: true,
  execute: ({ order }) => `Order ${order} is refunded.`,
})
const billing = subAgent({
  name: 'billing',
  description: 'Handles payments and refunds',
  agent: agent({ model: scripted({ calls: [{ name: 'refund', input: { order: 7 } }] }, 'Refunded.'), tools: [refund] }),
})
const support = agent({
  model: scripted({ calls: [{ name: 'billing', input: { task: 'Refund order 7.' } }] }, 'Your money is on its way.'),
  tools: [billing],
  sessions: memorySessions(),
})

const { pending } = await support.run('Order 7 never came.', { session: 'demo' })
const requests = awaitingApproval(pending)
for (const { name, input } of requests) console.log(`Approve ${name} ${JSON.stringify(input)}?`)

const run = support.run([], { session: 'demo', decisions: requests.map(approve) })
for await (const event of run) {
  if (!isSubAgentEvent(event)) continue
  const { agent: name, frame } = event.content.data
  if (frame.type === 'TEXT') console.log(`[${name}] ${frame.content.text}`)
}
console.log((await run).text)

// Output:
// Approve refund {"order":7}?
// [billing] Refunded.
// Your money is on its way.
