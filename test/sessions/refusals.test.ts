/** A session in a harness that was composed by hand, with or without `recover`. */
import { collect, loop, param, recover, text, wrap, type Layer, type Stage } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { history, memorySessions, readSession } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { holds, refusal, says, shows } from '../layers/refusals.ts'
import { suite } from '../support/suite.ts'
import { user } from './support.ts'

const test = suite('history and refusals')

const session = 's'
const picky = () => scripted((request) => (holds(request, 'BAD') ? refusal() : 'Fine.'))
const say = (harness: Stage, words: string) => collect(harness([param('session', session), text(words)]))

test('history alone gets past a refused message, and a new process does not pay for it again', async () => {
  for (const around of [loop, (model: Stage) => model]) {
    const [model, store] = [picky(), memorySessions()]
    const ask = async (words: string) => (await say(wrap(around(model), history(store)), words)).reason
    assert.equal([await ask('One.'), await ask('BAD'), await ask('Two.')], ['end', 'error', 'end'])
    const calls = model.requests.length
    assert.equal([await ask('Three.'), model.requests.length], ['end', calls + 1])
    assert.not.match(JSON.stringify(await readSession(store, session)), 'BAD')
    assert.match(JSON.stringify(await store.read(session)), 'BAD')
  }
})

test('with a recover inside, a hopeless request costs only the calls that it allows', async () => {
  const store = memorySessions()
  const before = [shows('a'), says('Seen.'), shows('b'), user('One.'), user('Two.')]
  await store.append(
    session,
    before.map((message) => ({ type: 'message', message })),
  )
  const model = scripted(() => refusal())
  await say(wrap(loop(wrap(model, recover({ maxAttempts: 3 }))), history(store)), 'Three.')
  assert.is(model.requests.length, 3)
})

test('a refusal by a layer outside recover does not leave the session stuck', async () => {
  const [model, gate] = [scripted(() => 'Fine.'), picky()]
  const screen: Layer = (inner) => (input, run) => (JSON.stringify(input).includes('BAD') ? gate : inner)(input, run)
  const bot = agent({ model, sessions: memorySessions(), modelLayers: [screen] })
  assert.equal([(await say(bot, 'BAD')).reason, (await say(bot, 'Sorry.')).reason], ['error', 'end'])
})

test('it can be turned off', async () => {
  const byHand = wrap(loop(picky()), history(memorySessions(), { recover: false }))
  for (const harness of [byHand, agent({ model: picky(), sessions: memorySessions(), recover: false })]) {
    assert.equal([(await say(harness, 'BAD')).reason, (await say(harness, 'Sorry.')).reason], ['error', 'error'])
  }
})

test.run()
