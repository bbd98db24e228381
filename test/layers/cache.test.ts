import { readFileSync } from 'node:fs'
import { answer, param, responseCache, text, textOf, withInfo, wrap, type Frame } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { memorySessions } from 'it-harness/sessions'
import { fakeClock, scripted, type Reply } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { always, ask, contents, OVERLOADED, tokens } from './support.ts'

const test = suite('responseCache')

const FULL: Reply = { reasoning: 'Hm.', text: ['Let me ', 'look.'], calls: [{ name: 'find', input: { q: 'x' } }] }
const sample = readFileSync(new URL('fixtures/cache-entry-v1.json', import.meta.url), 'utf8')
const events = (frames: Frame[]) => contents(frames, 'EVENT').map(({ name }) => name)

test('gives the same reply again, without a call and without usage', async () => {
  const model = wrap(scripted({ ...FULL, usage: tokens(5, 5) }), responseCache())
  const first = await ask(model)
  const again = await ask(model)
  assert.equal([again.messages, again.reason], [first.messages, 'tool_use'])
  assert.equal([again.usage, events(again.frames)], [tokens(0, 0), ['cache.hit']])
})

test('what can change a reply is in the key, and nothing else', async () => {
  const inner = always({ text: 'Hi' })
  const model = wrap(inner, responseCache())
  const callsAfter = async (...input: Frame[]) => (await ask(model, undefined, input), inner.requests.length)
  assert.is(await callsAfter(param('maxTokens', 9), param('system', 'S'), text('A')), 1)
  assert.is(await callsAfter(param('system', 'S'), param('label', 'x'), param('maxTokens', 9), text('A')), 1)
  assert.is(await callsAfter(param('maxTokens', 9), param('system', 'T'), text('A')), 2)
  assert.is(await callsAfter(param('maxTokens', 9), param('system', 'S'), text('B')), 3)
})

test('stores nothing that failed, was cut off, refused, empty, malformed or abandoned', async () => {
  const store = new Map<string, string>()
  const malformed = { calls: [{ name: 'find', malformed: '{' }] }
  const unfinished = [
    { ...OVERLOADED, text: 'Hal' },
    { text: 'Hal', cut: true },
    { text: 'Hal', reason: 'max_tokens' },
  ]
  for (const reply of [...unfinished, { text: 'No', reason: 'refusal' }, { text: ' ' }, malformed]) {
    await ask(wrap(scripted(reply), responseCache({ store })))
  }
  for await (const _ of wrap(scripted(['a', 'b']), responseCache({ store }))([text('Hi')])) break
  assert.is(store.size, 0)
})

test('models that share a store are kept apart', async () => {
  const store = new Map<string, string>()
  const named = (model: string) => withInfo(scripted(model), { provider: 'p', model })
  assert.is((await ask(wrap(named('a'), responseCache({ store })))).text, 'a')
  assert.is((await ask(wrap(named('b'), responseCache({ store })))).text, 'b')
  const nameless = answer(() => [])
  assert.throws(() => wrap(nameless, responseCache({ store })), /namespace/)
})

test('entries expire, and the least recently used leaves', async () => {
  const clock = fakeClock()
  const inner = always({ text: 'Hi' })
  const model = wrap(inner, responseCache({ maxEntries: 2, ttlMs: 1000, clock }))
  for (const words of 'abacab') await ask(model, undefined, [text(words)])
  assert.is(inner.requests.length, 4)
  await clock.advance(1000)
  await ask(model, undefined, [text('b')])
  assert.is(inner.requests.length, 5)
})

test('a store that fails is reported, and the call goes on', async () => {
  const down = () => Promise.reject(new Error('Down'))
  const result = await ask(wrap(scripted('Hi'), responseCache({ store: { get: down, set: down } })))
  assert.equal([result.text, events(result.frames)], ['Hi', ['cache.error', 'cache.error']])
})

test('writes and reads version 1, and refuses a newer or a broken entry', async () => {
  const store = new Map<string, string>()
  await ask(wrap(scripted(FULL), responseCache({ store, clock: fakeClock() })))
  assert.equal(JSON.parse([...store.values()][0]!), JSON.parse(sample))

  const from = (stored: string) =>
    ask(wrap(scripted('Fresh'), responseCache({ store: { get: () => stored, set() {} } })))
  assert.is((await from(sample)).text, 'Let me look.')
  const newer = await from(JSON.stringify({ ...JSON.parse(sample), version: 2 }))
  assert.is(newer.text, 'Fresh')
  assert.match(JSON.stringify(newer.frames[0]), 'version 2')
  for (const broken of ['{', 'null', '{"version":1,"content":[null]}']) assert.is((await from(broken)).text, 'Fresh')
})

test('sessions share a reply only when their whole conversations are equal, wherever the cache stands', async () => {
  for (const [place, calls] of Object.entries({ layers: 6, modelLayers: 4 })) {
    const model = scripted(({ messages }) => textOf(messages[0]!))
    const bot = agent({ model, sessions: memorySessions(), [place]: [responseCache()] })
    for (const [session, name] of Object.entries({ a: 'Ada', b: 'Bob', c: 'Ada' })) {
      await bot.run(name, { session })
      assert.is((await bot.run('Who am I?', { session })).text, name)
    }
    assert.is(model.requests.length, calls)
  }
})

test.run()
