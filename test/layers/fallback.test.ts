import { fallback, hasImageInput, message, retry, route, text, toolResult, withInfo, wrap } from 'it-harness'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { always, ask, BAD_KEY, OVERLOADED, tokens } from './support.ts'

const test = suite('fallback and route')

test('goes through the models at once, and retracts what a failed one said', async () => {
  const first = scripted({ ...OVERLOADED, text: 'Hal', usage: tokens(3, 1) })
  const third = scripted({ text: 'Hello', usage: tokens(3, 2) })
  const unused = scripted()
  const result = await ask(wrap(first, fallback(scripted(BAD_KEY), third, unused)))
  assert.equal([result.text, result.usage, unused.requests], ['Hello', tokens(6, 3), []])
  assert.equal(third.requests, first.requests)
})

test('with a retry inside it, it falls back after N attempts', async () => {
  const first = always(OVERLOADED)
  const result = await ask(wrap(first, fallback(scripted('Spare')), retry({ maxAttempts: 3, baseDelayMs: 0 })))
  assert.equal([result.text, first.requests.length], ['Spare', 3])
})

test('when all fail, the error names each failure', async () => {
  const { error } = await ask(wrap(always(OVERLOADED), fallback(always(BAD_KEY))))
  assert.is(error?.message, 'Every model failed. scripted: Overloaded; scripted: Bad key')
  assert.is(error?.cause?.kind, 'auth')
})

test('a broken spare does not stop a retry from waiting for the first model', async () => {
  const model = wrap(scripted(OVERLOADED, 'Back'), retry({ baseDelayMs: 0 }), fallback(always(BAD_KEY)))
  assert.is((await ask(model)).text, 'Back')
})

test('a cancel does not reach the next model', async () => {
  const controller = new AbortController()
  const spare = scripted('Never')
  const first = scripted(() => (controller.abort(), OVERLOADED))
  const { reason } = await ask(wrap(first, fallback(spare)), { signal: controller.signal })
  assert.equal([reason, spare.requests], ['aborted', []])
})

test('native structured output is offered only if every model has it', () => {
  const native = withInfo(scripted(), { provider: 'p', model: 'native', structuredOutput: true })
  assert.equal(wrap(native, fallback(native)).info, native.info)
  assert.is(wrap(native, fallback(scripted())).info?.structuredOutput, false)
  assert.is(wrap(native, route(hasImageInput, scripted())).info?.structuredOutput, false)
})

test('route sends images to the model that can see', async () => {
  const image = { type: 'image', mediaType: 'image/png', data: 'AAAA' } as const
  const call = { id: 'a', name: 'screenshot', input: {} }
  const model = wrap(always({ text: 'plain' }), route(hasImageInput, always({ text: 'vision' })))
  const inResult = [text('Look'), message({ role: 'assistant', content: [{ type: 'tool_call', ...call }] })]
  assert.is((await ask(model)).text, 'plain')
  assert.is((await ask(model, undefined, [message({ role: 'user', content: [image] })])).text, 'vision')
  assert.is((await ask(model, undefined, [...inResult, toolResult(call, [image])])).text, 'vision')
})

test('mistakes are named where the layer is built', () => {
  assert.throws(() => fallback(), /at least one model/)
  assert.throws(() => fallback([scripted()] as never), /model 1 must be a function/)
  assert.throws(() => fallback(scripted())([text('Hi')] as never), /wrap\(first, fallback\(second\)\)/)
  assert.throws(() => route(hasImageInput, 'name' as never), /the model must be a function/)
})

test.run()
