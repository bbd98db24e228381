import { idleTimeout, limiter, start, text, wrap } from 'it-harness'
import { fakeClock, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { always, ask, OVERLOADED } from './support.ts'

const test = suite('limiter')

const turn = () => new Promise(setImmediate)
const timers = () => process.getActiveResourcesInfo().filter((each) => each === 'Timeout').length

test('models and runs that share it share its places', async () => {
  const limit = limiter({ concurrency: 2 })
  let open = 0
  let most = 0
  const slow = () =>
    scripted(async () => {
      most = Math.max(most, ++open)
      await turn()
      open--
      return 'Hi'
    })
  const models = [wrap(slow(), limit), wrap(slow(), limit)]
  const results = await Promise.all(Array.from({ length: 20 }, (_, at) => ask(models[at % 2]!)))
  assert.equal([most, results.every((each) => each.text === 'Hi')], [2, true])
})

test('a place is freed by a failure, a throw, a reader that leaves, and a cancel under a stalled reader', async () => {
  const limit = limiter({ concurrency: 1 })
  await ask(wrap(always(OVERLOADED), limit))
  const broken = scripted(() => Promise.reject(new Error('Bug')))
  await ask(wrap(broken, limit)).catch(() => {})
  for await (const _ of wrap(scripted(['a', 'b']), limit)([text('Hi')])) break

  const controller = new AbortController()
  const stalled = wrap(scripted(['a', 'b']), limit)([text('Hi')], { signal: controller.signal })
  await stalled[Symbol.asyncIterator]().next()
  const next = scripted('Through')
  const asking = ask(wrap(next, limit))
  await turn()
  assert.is(next.requests.length, 0)
  controller.abort()
  assert.is((await asking).text, 'Through')
})

test('a call over the rate waits, and a cancel takes it out of the queue with no timer left', async () => {
  const before = timers()
  const model = always({ text: 'Hi' })
  const limited = wrap(model, limiter({ requests: 2, intervalMs: 3_600_000 }))
  await Promise.all([ask(limited), ask(limited)])
  const third = start(limited, 'Hi')
  const waiting = third.then(({ reason }) => reason)
  await turn()
  third.cancel()
  assert.equal([await waiting, model.requests.length, timers()], ['aborted', 2, before])
})

test('calls over the rate go on in a later interval', async () => {
  const limited = wrap(always({ text: 'Hi' }), limiter({ requests: 2, intervalMs: 20 }))
  const begun = Date.now()
  await Promise.all(Array.from({ length: 5 }, () => ask(limited)))
  // The fifth call is in the third interval. Each of the two timers may fire a millisecond early.
  assert.ok(Date.now() - begun >= 38)
})

test('time in the queue is not silence', async () => {
  const clock = fakeClock()
  const limit = limiter({ concurrency: 1 })
  const holder = start(wrap(always({ hang: true }), limit), 'Hi')
  void holder.then(() => {})
  await turn()
  const asking = ask(wrap(scripted('Hi'), idleTimeout(100, { clock }), limit))
  await clock.advance(10_000)
  holder.cancel()
  assert.is((await asking).text, 'Hi')
})

test('refuses bad limits', () => {
  assert.throws(() => limiter({}), /concurrency or requests/)
  assert.throws(() => limiter({ concurrency: 0 }), /concurrency/)
  assert.throws(() => limiter({ requests: 1, intervalMs: 0 }), /intervalMs/)
})

test.run()
