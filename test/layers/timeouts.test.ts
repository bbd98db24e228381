import { aborted, answer, deadline, end, idleTimeout, retry, sleep, step, text, wrap, type Clock } from 'it-harness'
import { fakeClock, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { always, ask, tokens } from './support.ts'

const test = suite('timeouts')

/** Shows a sign of life each second, with a frame or without. */
function ticking(clock: Clock, seconds: number, sign: 'frame' | 'ping') {
  return answer(async function* (_, run) {
    for (let second = 0; second < seconds; second++) {
      await sleep(1000, run?.signal, clock).catch(() => {})
      if (run?.signal.aborted) return yield aborted(run.signal)
      if (sign === 'frame') yield text('.')
      else run?.keepAlive?.()
    }
    yield* [step('end'), end()]
  })
}

test('idleTimeout fails a silent call after 5 minutes, retryably and with its usage', async () => {
  const clock = fakeClock()
  const model = scripted({ text: 'Hal', hang: true, usage: tokens(5, 1) })
  const { error, usage } = await clock.run(ask(wrap(model, idleTimeout(undefined, { clock }))))
  assert.equal([error?.kind, error?.retryable, usage], ['timeout', true, tokens(5, 1)])
  assert.equal([clock.now(), clock.pending], [300_000, 0])
})

for (const sign of ['frame', 'ping'] as const) {
  test(`a ${sign} re-arms every idleTimeout`, async () => {
    const clock = fakeClock()
    const idle = idleTimeout(1500, { clock })
    const { reason } = await clock.run(ask(wrap(ticking(clock, 10, sign), idle, idle)))
    assert.equal([reason, clock.pending], ['end', 0])
  })
}

test("the reader's time does not count", async () => {
  const clock = fakeClock()
  const types: string[] = []
  for await (const { type } of wrap(scripted(['a', 'b']), idleTimeout(10, { clock }))([text('Hi')])) {
    types.push(type)
    await clock.advance(1000)
  }
  assert.equal(types, ['TEXT', 'TEXT', 'STEP', 'END'])
})

test('a model that ignores its signal is left behind', async () => {
  const clock = fakeClock()
  const deaf = answer(async function* () {
    yield await new Promise<never>(() => {})
  })
  assert.is((await clock.run(ask(wrap(deaf, idleTimeout(10, { clock }))))).error?.kind, 'timeout')
})

test('a reply that comes just too late is billed, and does not block the retry', async () => {
  const clock = fakeClock()
  let calls = 0
  const model = answer(async function* (_, run) {
    if (++calls === 1) await sleep(Infinity, run?.signal).catch(() => {})
    yield* [text(`Call ${calls}`), step('end', { usage: tokens(1, 1) }), end()]
  })
  const result = await clock.run(ask(wrap(model, retry({ clock }), idleTimeout(10, { clock }))))
  assert.equal([result.text, result.messages.length, result.usage], ['Call 2', 1, tokens(2, 2)])
})

test("a retry's wait does not count, and the timeout is in force again after it", async () => {
  const clock = fakeClock()
  const model = wrap(scripted({ error: { status: 429, retryAfterMs: 50_000 } }, 'Hi'), retry({ clock }))
  const thenSilent = answer(async function* (_, run) {
    for await (const frame of model([text('Hi')], run)) if (frame.type === 'TEXT') yield frame
    await sleep(Infinity, run?.signal).catch(() => {})
  })
  const result = await clock.run(ask(wrap(thenSilent, idleTimeout(1000, { clock }))))
  assert.equal([result.text, result.error?.kind, clock.now()], ['Hi', 'timeout', 51_000])
})

test('deadline caps a call that never falls silent, and keeps what was shown', async () => {
  const clock = fakeClock()
  const result = await clock.run(ask(wrap(ticking(clock, 10, 'frame'), deadline(3500, { clock }))))
  assert.equal([result.text, result.error?.kind, result.error?.source], ['...', 'timeout', 'deadline'])
  assert.equal([clock.now(), clock.pending], [3500, 0])
})

test('a cancel is not a timeout, and neither layer leaves a timer', async () => {
  for (const layer of [deadline, idleTimeout]) {
    const clock = fakeClock()
    const controller = new AbortController()
    const asking = ask(wrap(always({ hang: true }), layer(100, { clock })), { signal: controller.signal })
    await clock.advance(50)
    controller.abort()
    assert.is((await asking).reason, 'aborted')
    assert.is((await ask(wrap(scripted('Hi'), layer(100, { clock })))).text, 'Hi')
    assert.is(clock.pending, 0)
    assert.throws(() => layer(0), /positive/)
  }
})

test.run()
