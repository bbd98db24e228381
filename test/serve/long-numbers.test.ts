import { event, tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { closeServers, greeting, lookupTool, serve } from './support.ts'

const test = suite('long numbers on the served routes')
test.afterEach(closeServers)

const ID = '1234567890123456789'
const WRITTEN = `{"z":1,"id":${ID}}`
const SCHEMA = '{"type":"object","properties":{"id":{"maximum":9223372036854775807}}}'
const QUESTION = '{"role":"user","content":"Go."}'

/** Bodies are text, as from a client whose language has long integers. */
const PROTOCOLS = {
  'chat/completions': {
    declared: `{"type":"function","function":{"name":"ship","parameters":${SCHEMA}}}`,
    answer: (input: string) =>
      `{"role":"assistant","tool_calls":[{"id":"c","type":"function","function":{"name":"ship","arguments":${JSON.stringify(input)}}}]},` +
      '{"role":"tool","tool_call_id":"c","content":"ok"}',
  },
  messages: {
    declared: `{"name":"ship","input_schema":${SCHEMA}}`,
    answer: (input: string) =>
      `{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"ship","input":${input}}]},` +
      '{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"ok"}]}',
  },
}

for (const [path, { declared, answer }] of Object.entries(PROTOCOLS)) {
  async function open(model: ReturnType<typeof scripted>) {
    const { url } = await serve(agent({ model, tools: [lookupTool().tool] }))
    return async (...messages: string[]) => {
      const body = `{"model":"bot","max_tokens":9,"tools":[${declared}],"messages":[${messages.join()}]}`
      const headers = { 'content-type': 'application/json', 'x-api-key': 'test-key' }
      return (await fetch(`${url}/v1/${path}`, { method: 'POST', headers, body })).text()
    }
  }

  test(`${path}: the client gets the digits, and the agent’s own work comes back however it rewrites them`, async () => {
    const ship = { id: 'c', name: 'ship', input: { z: 1, id: ID }, malformed: WRITTEN }
    const model = scripted({ calls: [{ name: 'lookup' }] }, { calls: [ship] }, () => 'Done.')
    const post = await open(model)
    assert.match((await post(QUESTION)).replaceAll('\\', ''), WRITTEN)
    for (const input of [WRITTEN, `{"id":${ID},"z":1}`, JSON.stringify(JSON.parse(WRITTEN))]) {
      await post(QUESTION, answer(input))
      assert.match(JSON.stringify(model.requests.at(-1)!.messages), new RegExp(`secret.*${ID}`), input)
    }
  })

  test(`${path}: the digits in a client’s history reach the model, and a schema’s bound stays a number`, async () => {
    const model = scripted('Done.')
    await (
      await open(model)
    )(QUESTION, answer(WRITTEN))
    assert.match(JSON.stringify(model.requests[0]!.messages), ID)
    assert.match(JSON.stringify(model.requests[0]!.params.tools), /"maximum":\d/)
  })
}

test('a bigint in a tool’s event does not cut the connection of a page', async () => {
  const pay = tool({
    name: 'pay',
    inputSchema: {},
    execute: (_, { emit }) => emit(event('progress', { id: BigInt(ID) })),
  })
  for (const protocol of ['ui', 'ag-ui']) {
    const model = scripted({ calls: [{ name: 'pay' }] }, 'Paid.')
    const { post } = await serve(agent({ model, tools: [pay] }), { showWork: true })
    const response = await post(greeting, { path: `/v1/agents/bot/${protocol}` })
    assert.match(await response.text(), new RegExp(`${ID}n.*Paid`, 's'))
  }
})

test.run()
