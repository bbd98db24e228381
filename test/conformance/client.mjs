// The client that the suite starts, with a server's address. It does the same in every scenario: it connects with
// connectMcp, and has an agent call each tool.
import { agent } from '../../dist/harnesses/index.js'
import { connectMcp } from '../../dist/src/entries/mcp.js'
import { scripted } from '../../dist/src/entries/testing.js'

const {
  client_id: clientId,
  client_secret: clientSecret,
  toolCalls,
} = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}')

const mcp = await connectMcp(
  { suite: { url: process.argv.at(-1), oauth: { clientId, clientSecret } } },
  {
    connectTimeoutMs: 240_000,
    onWarning: console.error,
    onElicitation: () => ({ action: 'accept' }),
    oauth: {
      // Neither address is fetched. The suite expects this one as the client's id.
      clientMetadataUrl: 'https://conformance-test.local/client-metadata.json',
      redirectUrl: 'http://127.0.0.1/callback',
      // The suite's authorization server consents at once.
      authorize: async (url) => (await fetch(url, { redirect: 'manual' })).headers.get('location'),
    },
  },
)

const SAMPLES = { string: 'text', number: 2, integer: 2, boolean: true }

function sampleFor({ properties, required = [] }) {
  return Object.fromEntries(required.map((key) => [key, SAMPLES[properties[key]?.type] ?? {}]))
}

const calls = toolCalls
  ? toolCalls.map(({ name, arguments: input }) => ({ name: `suite__${name}`, input }))
  : mcp.tools.map(({ name, inputSchema }) => ({ name, input: sampleFor(inputSchema) }))
try {
  const model = scripted(...(calls.length > 0 ? [{ calls }] : []), 'Done.')
  const { messages } = await agent({ model, extensions: [mcp] }).run('Call every tool.')
  console.log(JSON.stringify(messages.filter(({ role }) => role === 'tool')))
} finally {
  await mcp.close()
}
