import { randomUUID } from 'node:crypto'
import { mapRequest, wrap, type Layer } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { compaction, history, longTermMemory, memoryFacts, memorySessions } from 'it-harness/sessions'
import { assertLaws, checkLayer, checkStage, scripted } from 'it-harness/testing'
import { suite } from '../support/suite.ts'
import { anyTool, user } from './support.ts'

const test = suite('laws of sessions')

/** A session is shared on purpose, so each of the kit's calls gets its own. */
const newSession = mapRequest(({ messages, params }) => ({ messages, params: { ...params, session: randomUUID() } }))

test('history', async () => {
  const layer: Layer = (inner) => wrap(inner, newSession, history(memorySessions()))
  await assertLaws(checkLayer(layer, { readAhead: 260 }))
})

test('an agent with sessions and tools', async () => {
  const model = scripted({ text: 'Wait.', calls: [{ name: 'a' }, { name: 'b' }] }, 'Done.')
  const tools = [anyTool('a'), anyTool('b')]
  await assertLaws(checkStage(wrap(agent({ model, tools, sessions: memorySessions() }), newSession)))
})

test('compaction', async () => {
  const { layer } = compaction({ model: scripted(() => 'Summary.'), contextWindowSize: 1000 })
  const inputs = [[user('old '.repeat(1000)), { role: 'assistant', content: 'Yes.' } as const, user('New?')]]
  await assertLaws(checkLayer(layer, { inputs, breaks: { 3: 'A summary is made once, and reused' } }))
  await assertLaws(checkLayer(layer))
})

test('longTermMemory', async () => {
  const store = memoryFacts()
  await store.add('u1', ['The user likes alpha.'])
  await store.search('u1', 'alpha', { limit: 1 }) // Loads the search library.
  await assertLaws(checkLayer(longTermMemory({ model: scripted(() => '{}'), store, user: () => 'u1' }).layer))
})

test.run()
