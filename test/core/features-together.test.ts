/** Where two features meet, and state that once travelled in frames or settings. */
import { loop, param, responseCache, start, subAgent, tool, wrap, type Layer } from 'it-harness'
import { mask } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { compaction, history, memorySessions } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('features together')

for (const order of ['inside', 'outside']) {
  test(`with mask ${order} compaction, a stored summary gives the provider nothing real after a restart`, async () => {
    const address = 'ada@example.com'
    const model = scripted(({ messages, params }) =>
      params.label === 'compaction'
        ? `Summary: ${/\[EMAIL_\d+\]|\w+@[\w.]+/.exec(JSON.stringify(messages))?.[0]}`
        : 'Noted.',
    )
    const sessions = memorySessions()
    function restart() {
      const layers: Layer[] = [compaction({ contextWindowSize: 1000 }).layer, mask()]
      return wrap(loop(wrap(model, ...(order === 'inside' ? layers : layers.reverse()))), history(sessions))
    }
    for (const words of [`I am ${address}.`, ...Array(6).fill('More words. '.repeat(70))]) {
      assert.is((await start(restart(), [param('session', 's'), words])).reason, 'end')
    }
    const sent = JSON.stringify(model.requests.map(({ messages }) => messages))
    assert.match(sent, 'Summary: [EMAIL_')
    assert.not.match(sent, address)
  })
}

test('a cache in a sub-agent hits for the same task, and keeps apart the clients that the old setting names', async () => {
  const inner = scripted(() => 'Paris')
  const expert = subAgent({ name: 'expert', agent: agent({ model: wrap(inner, responseCache()) }) })
  const counts = []
  for (const [id, client] of ['aa', 'ba', 'cb']) {
    const model = scripted({ calls: [{ id, name: 'expert', input: { task: 'The capital?' } }] }, 'Done')
    await agent({ model, tools: [expert] }).run('Go', { settings: { client } })
    counts.push(inner.requests.length)
  }
  assert.equal(counts, [1, 1, 2])
})

test('a run through within() keeps its extension open until it ends', async () => {
  const events: string[] = []
  const query = tool({ name: 'query', inputSchema: {}, execute: () => events.push('query') })
  const extensions = [{ name: 'database', tools: [query], close: () => void events.push('close') }]
  const helper = agent({ model: scripted({ text: 'Wait', calls: [{ name: 'query' }] }, 'Done'), extensions })
  for await (const frame of start(helper.within({}), 'Go')) {
    if (frame.type === 'TEXT') await helper.removeExtension('database')
  }
  await helper.close()
  assert.equal(events, ['query', 'close'])
})

test.run()
