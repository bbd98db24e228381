import { collect, idleTimeout, retry, sleep, text, wrap } from 'it-harness'
import { fakeClock, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('fakeClock')

test('fires timers in order, each at its own time, and those that they set', async () => {
  const clock = fakeClock({ now: 1000 })
  const seen: string[] = []
  const note = (name: string) => () => void seen.push(`${name} ${clock.now()}`)
  clock.after(20, note('second'))
  clock.after(20, note('third'))
  clock.after(15, note('called off'))()
  clock.after(Infinity, note('never'))
  clock.after(31, note('late'))
  void sleep(5, undefined, clock).then(() => clock.after(5, note('first')))
  await clock.advance(30)
  assert.equal(seen, ['first 1010', 'second 1020', 'third 1020'])
  assert.equal([clock.now(), clock.pending], [1030, 1])
})

test('next waits for a timer that is not yet set, and jumps to it', async () => {
  const clock = fakeClock()
  const slept = sleep(1).then(() => sleep(60_000, undefined, clock))
  assert.is(await clock.next(), 60_000)
  await slept
})

test('run jumps over waits, and fires no timeout while frames flow', async () => {
  const clock = fakeClock()
  const model = scripted({ hang: true }, { error: { status: 429, retryAfterMs: 7000 } }, { text: Array(500).fill('a') })
  const patient = wrap(model, retry({ clock, random: () => 1 }), idleTimeout(30_000, { clock }))
  const result = await clock.run(collect(patient([text('Hi')])))
  assert.equal([result.reason, result.text.length, clock.now(), clock.pending], ['end', 500, 37_500, 0])
})

test('run passes on a rejection, and time does not go back', async () => {
  const clock = fakeClock()
  assert.is(await clock.run(Promise.reject(new Error('No'))).catch(({ message }) => message), 'No')
  assert.instance(await clock.advance(-1).catch((thrown) => thrown), RangeError)
})

test.run()
