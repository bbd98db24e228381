import { answer, approve, error, message, param, retry, step, text, tool, wrap } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { fakeClock, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { always, ask, BAD_KEY, contents, OVERLOADED, tokens } from './support.ts'

const test = suite('retry')
const atOnce = { baseDelayMs: 0 }

test('retracts a stream that failed, and counts its usage', async () => {
  const model = scripted({ ...OVERLOADED, text: 'Hal', usage: tokens(10, 1) }, { text: 'Hello', usage: tokens(10, 2) })
  const result = await ask(wrap(model, retry(atOnce)))
  assert.equal(
    result.frames.map(({ type }) => type),
    ['TEXT', 'RESET', 'TEXT', 'STEP', 'END'],
  )
  assert.equal([result.text, result.usage], ['Hello', tokens(20, 3)])
  assert.equal(model.requests[1], model.requests[0])
})

test('makes 8 attempts with growing, jittered waits, and keeps the last error as the cause', async () => {
  for (const [dice, delays] of [
    [0, [250, 500, 1000, 2000, 4000, 8000, 15_000]],
    [1, [500, 1000, 2000, 4000, 8000, 16_000, 30_000]],
  ] as const) {
    const clock = fakeClock()
    const model = always(OVERLOADED)
    const { frames, error } = await clock.run(ask(wrap(model, retry({ clock, random: () => dice }))))
    assert.equal(
      contents(frames, 'RESET').map(({ delayMs }) => delayMs),
      delays,
    )
    assert.is(
      clock.now(),
      delays.reduce((sum: number, each) => sum + each, 0),
    )
    assert.equal([model.requests.length, error?.attempts, error?.kind], [8, 8, 'overloaded'])
    assert.equal([error?.message, error?.cause?.message], ['Overloaded (after 8 attempts)', 'Overloaded'])
  }
})

test('obeys retry-after, up to its cap', async () => {
  const clock = fakeClock()
  const limited = (retryAfterMs: number) => ({ error: { status: 429, retryAfterMs } })
  const { frames } = await clock.run(ask(wrap(scripted(limited(7000), limited(3_600_000), 'Hi'), retry({ clock }))))
  assert.equal(
    contents(frames, 'RESET').map(({ delayMs }) => delayMs),
    [7000, 60_000],
  )
})

test('a cancel interrupts the wait', async () => {
  const clock = fakeClock()
  const controller = new AbortController()
  const model = always(OVERLOADED)
  const asking = ask(wrap(model, retry({ clock })), { signal: controller.signal })
  await clock.advance(1)
  controller.abort()
  assert.equal([(await asking).reason, model.requests.length, clock.pending], ['aborted', 1, 0])
})

test('stops at once where no retry can help', async () => {
  const first = always(BAD_KEY)
  assert.is((await ask(wrap(first, retry(atOnce)))).error?.message, 'Bad key')
  assert.is(first.requests.length, 1)
  const { error } = await ask(wrap(scripted(OVERLOADED, BAD_KEY, 'Never'), retry(atOnce)))
  assert.equal([error?.kind, error?.attempts], ['auth', 2])
})

test("a user's rule adds to the default, or goes against it", async () => {
  const alsoAuth = retry({ ...atOnce, shouldRetry: ({ kind }) => (kind === 'auth' ? true : undefined) })
  assert.is((await ask(wrap(scripted(BAD_KEY, OVERLOADED, 'Hi'), alsoAuth))).text, 'Hi')
  const model = always(OVERLOADED)
  await ask(wrap(model, retry(atOnce), retry({ shouldRetry: () => false })))
  assert.is(model.requests.length, 1, 'no retry further out overrules it')
})

test('repeats only the model call that failed', async () => {
  let runs = 0
  const count = tool({ name: 'count', inputSchema: {}, execute: () => ++runs })
  const calls = [{ name: 'count' }]
  const model = scripted({ calls, cut: true }, { calls }, OVERLOADED, 'Done')
  const result = await agent({ model, tools: [count], retry: atOnce }).run('Go')
  assert.equal([result.text, runs, result.messages.length], ['Done', 1, 3])
})

test('never repeats what a STEP has made final', async () => {
  let calls = 0
  const failure = error({ message: 'Late', source: 'test', retryable: true })
  const model = answer(() => (calls++, [text('Hi'), step('end'), failure]))
  assert.equal([(await ask(wrap(model, retry(atOnce)))).reason, calls], ['error', 1])
})

test('around an agent, it does not run an approved call again', async () => {
  let runs = 0
  const pay = tool({ name: 'pay', inputSchema: {}, needsApproval: true, execute: () => ++runs })
  const call = { id: 'a', name: 'pay', input: {} }
  const resuming = [
    param('decisions', [approve(call)]),
    text('Pay'),
    message({ role: 'assistant', content: [{ type: 'tool_call', ...call }] }),
  ]
  await ask(wrap(agent({ model: always(OVERLOADED), tools: [pay], retry: false }), retry(atOnce)), undefined, resuming)
  assert.is(runs, 1)
})

test('refuses bad options where it is built', () => {
  for (const maxAttempts of [0, 1.5, NaN]) assert.throws(() => retry({ maxAttempts }), /maxAttempts/)
  assert.throws(() => retry({ baseDelayMs: -1 }), /baseDelayMs/)
  assert.throws(() => retry({ shouldRetry: true as never }), /shouldRetry/)
})

test.run()
