import { mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { approve, awaitingApproval, tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { fileSessions, readSession } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import { z } from 'zod'

const dir = await mkdtemp(join(tmpdir(), 'sessions-'))
const session = 'order-17'
const refund = tool({
  name: 'refund',
  inputSchema: z.object({ euros: z.number() }),
  needsApproval: ({ euros }) => euros > 50,
  execute: ({ euros }) => console.log(`Refunding ${euros} euros`),
})

const asking = scripted({ calls: [{ name: 'refund', input: { euros: 80 } }] })
const first = await agent({ model: asking, tools: [refund], sessions: fileSessions(dir) }).run('Refund me.', {
  session,
})
console.log(first.reason)

// The rest needs only the folder, so it can run days later in another process.
const sessions = fileSessions(dir)
const calls = awaitingApproval((await readSession(sessions, session)).pending)
for (const { name, input } of calls) console.log(`Approving ${name} ${JSON.stringify(input)}`)

const support = agent({ model: scripted('Your refund is on its way.'), tools: [refund], sessions })
console.log((await support.run([], { session, decisions: calls.map(approve) })).text)

await rm(dir, { recursive: true })

// Output:
// tool_use
// Approving refund {"euros":80}
// Refunding 80 euros
// Your refund is on its way.
