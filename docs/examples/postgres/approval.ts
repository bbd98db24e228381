// A durable run waits for an approval while no worker is up. It needs DATABASE_URL.
import { approve, awaitingApproval, tool } from 'it-harness'
import { connectClient, startWorker } from 'it-harness/durable'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'

const refund = tool({
  name: 'refund',
  inputSchema: { type: 'object', properties: { order: { type: 'number' } }, required: ['order'] },
  needsApproval: true,
  idempotent: true,
  execute(_, { id, request }) {
    console.log(`Refunding with the key ${String(request.params.metadata?.runId)}:${id}`)
    return 'Refunded'
  },
})
const model = scripted({ calls: [{ name: 'refund', input: { order: 42 } }] }, 'Your money is on its way.')

const databaseUrl = process.env.DATABASE_URL!
const agents = { support: agent({ model, tools: [refund] }) }

const client = await connectClient({ databaseUrl })
const run = await client.start('support', 'Please refund order 42', { id: 'ticket-7' })

const first = await startWorker({ databaseUrl, agents })
const { pending } = await run.result()
await first.stop()
console.log(await run.status())

await run.resume({ decisions: awaitingApproval(pending).map(approve) })
const second = await startWorker({ databaseUrl, agents })
console.log((await run.result()).text)

await run.delete()
await Promise.all([second.stop(), client.close()])

// Output:
// waiting
// Refunding with the key ticket-7:call_1
// Your money is on its way.
