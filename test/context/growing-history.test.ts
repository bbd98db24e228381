import { perMessage, textOf, tool, withInfo, type Message } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { mask } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { compaction, longTermMemory, memoryFacts, memorySessions } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { user } from '../sessions/support.ts'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'

const test = suite('a history that only grows')

const session = 's'
const metadata = { user: 'u' }
const look = (output: (call: number) => string, calls = 0) =>
  tool({ name: 'look', inputSchema: { type: 'object' }, execute: () => output(++calls) })

function claude(reply: () => object = () => ({ text: 'Fine.' })) {
  const provider = mockProvider(() => ({ reasoning: 'Hm.', ...reply() }))
  return {
    model: anthropic({ model: 'claude-sonnet-5-6', apiKey: 'any', fetch: provider.fetch }),
    bodies: () => provider.requests.map(({ body }) => JSON.stringify(body)),
    thinking: () => provider.requests.map(({ body }) => JSON.stringify(body).split('"signature"').length - 1),
    refusals: () => provider.requests.flatMap(({ refusals }) => refusals ?? []),
  }
}

test('thinking goes back only behind the prompt that it answered, with no refusal on the way', async () => {
  const { model, thinking, refusals } = claude()
  const bot = agent({ model, sessions: memorySessions(), recover: false })
  for (const systemSuffix of ['A', 'A', 'B', 'B', 'A']) await bot.run('Hi', { session, systemSuffix })
  await bot.run('Hi', { session, systemSuffix: 'A', tools: [look(String)] })
  assert.equal([thinking(), refusals()], [[0, 1, 0, 1, 2, 0], []])
})

test('a compaction costs only the thinking that follows its first change', async () => {
  let calls = 0
  const { model, thinking, refusals } = claude(() => (++calls < 12 ? { calls: [{ name: 'look' }] } : { text: 'Done.' }))
  const extensions = [compaction({ contextWindowSize: 8000, model: scripted(() => 'It looked.') })]
  const result = await agent({ model, tools: [look(() => 'word '.repeat(600))], extensions, recover: false }).run('Go.')
  assert.equal([result.text, refusals()], ['Done.', []])
  assert.equal(thinking(), [0, 1, 2, 3, 4, 5, 6, 7, 1, 2, 3, 4])
})

test('recalled facts are appended, stay where they were, and go when they are forgotten', async () => {
  const { model, bodies, thinking, refusals } = claude()
  const [store, sessions] = [memoryFacts(), memorySessions()]
  await store.add('u', ['The user likes peanuts.', 'The user owns a boat.'])
  const extensions = [longTermMemory({ model: scripted(() => '{}'), store })]
  const say = (words: string) => agent({ model, sessions, extensions }).run(words, { session, metadata })
  for (const words of ['Any peanuts?', 'Is my boat ready?', 'Hello?', 'And the boat?']) await say(words)
  assert.equal([thinking(), refusals()], [[0, 1, 2, 3], []])
  assert.equal(
    bodies().map((body) => body.split('owns a boat').length - 1),
    [0, 1, 1, 1],
  )
  assert.not.match(JSON.stringify(await sessions.read(session)), /owns|likes/)
  await store.forget('u')
  await say('Still there?')
  assert.not.match(bodies().at(-1)!, /owns|likes/)
})

test('compaction counts each message a fixed number of times, with a mask around it too', async () => {
  async function counted(rounds: number) {
    let [chars, calls] = [0, 0]
    const countTokens = (text: string) => ((chars += text.length), text.length / 4)
    const model = scripted(() => (++calls > rounds ? 'Done.' : { calls: [{ name: 'look' }] }))
    const tools = [look((call) => `user${call}@example.com ${'word '.repeat(400)}`)]
    const extensions = [compaction({ model: scripted(() => 'GIST'), contextWindowSize: 5000, countTokens })]
    await agent({ model, tools, extensions, modelLayers: [mask()], maxIterations: 99 }).run('Go.')
    assert.not.match(JSON.stringify(model.requests), '@example')
    return chars
  }
  const perChar = (await counted(60)) / (60 * 2000)
  assert.ok(perChar < 5, `Each character was counted ${perChar} times`)
})

test('compaction asks the service for the window only when a request may not fit', async () => {
  let asked = 0
  const model = scripted(() => 'Fine.')
  const lookUp = async () => (asked++, { contextWindowSize: 4000 })
  const bot = agent({
    model: withInfo(model, { provider: 'p', model: 'm', lookUp }),
    sessions: memorySessions(),
    extensions: [compaction({ model: scripted(() => 'GIST') })],
  })
  await bot.run('Hi', { session })
  assert.is(asked, 0)
  for (let turn = 0; turn < 4; turn++) await bot.run('word '.repeat(700), { session })
  assert.match(textOf(model.requests.at(-1)!.messages[0]!), 'GIST')
})

test('the compact setting summarises at once and calls no model for an answer', async () => {
  const model = scripted(() => 'Fine.')
  const bot = agent({ model, sessions: memorySessions(), extensions: [compaction({ model: scripted('GIST') })] })
  for (let turn = 0; turn < 5; turn++) await bot.run(`Q${turn} ${'word '.repeat(50)}`, { session })
  assert.is((await bot.run([], { session, settings: { compact: true } })).reason, 'compacted')
  assert.is(model.requests.length, 5)
  await bot.run('And now?', { session })
  assert.match(JSON.stringify(model.requests[5]), /^(?!.*Q0).*GIST.*And now/)
})

test('perMessage derives once, and again after an edit in place', () => {
  let calls = 0
  const sizeOf = perMessage((message) => (calls++, JSON.stringify(message).length))
  const message = user('Hi') as Message & { content: Record<string, unknown>[] }
  const edits = [
    () => undefined,
    () => (message.content[0]!.text = 'Hello'),
    () => (message.content[0]!.cachePoint = true),
    () => message.content.push({ type: 'text', text: '!' }),
    () => message.content.pop(),
    () => delete message.content[0]!.cachePoint,
  ]
  for (const edit of edits) {
    edit()
    assert.equal([sizeOf(message), sizeOf(message)], Array(2).fill(JSON.stringify(message).length))
  }
  assert.is(calls, edits.length)
})

test.run()
