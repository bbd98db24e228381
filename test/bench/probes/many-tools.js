/** The size of the first request of an agent that has 300 tools. */
import { tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { resolveModel } from 'it-harness/models'
import { job, report } from '../measure.js'

const field = (name) => [name, { type: 'string', description: `The ${name} of the record, as the service lists it.` }]
const tools = Array.from({ length: 300 }, (_, at) =>
  tool({
    name: `service${at % 20}_action${at}`,
    description: `Does action ${at} on one record of the service, and gives the record as it is afterwards.`,
    inputSchema: { type: 'object', properties: Object.fromEntries(['id', 'owner', 'title', 'state'].map(field)) },
    deferLoading: job.deferLoading,
    execute: () => 'Done.',
  }),
)

let sent
async function fetch(_, { body }) {
  sent ??= JSON.parse(body)
  return new Response(null, { status: 401 })
}
await agent({ model: resolveModel(job.model, { apiKey: 'none', fetch }), tools }).run('Hello')
const kbOf = (body) => Buffer.byteLength(JSON.stringify(body)) / 1000
report({ kb: kbOf(sent), loadedKb: kbOf({ ...sent, tools: sent.tools.filter((each) => !each.defer_loading) }) })
