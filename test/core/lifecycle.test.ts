import fc from 'fast-check'
import {
  abort,
  cancel,
  collect,
  createBoundedPushable,
  createLifecycleWrapper,
  duplex,
  end,
  error,
  loop,
  param,
  text,
  tool,
  withTools,
  wrap,
  type Frame,
  type Frames,
  type Stage,
} from 'it-harness'
import { scripted } from 'it-harness/testing'
import { pipe } from 'it-pipe'
import * as assert from 'uvu/assert'
import { all, never, recordingSink, settle, typesOf, withoutState } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('createLifecycleWrapper')

/** Someone else's duplex, driven by hand. */
function manual() {
  const source = createBoundedPushable()
  const sink = recordingSink()
  return { source, sink }
}

test('counts by hand', () => {
  const reached: number[] = []
  const life = createLifecycleWrapper(manual(), {
    maxIterations: 2,
    onMaxIterations: ({ iteration }) => reached.push(iteration),
  })
  assert.equal(life.getState(), { iteration: 0, running: false, aborted: false, completed: false, maxIterations: 2 })
  life.startRun()
  life.incrementIteration()
  assert.equal([life.isRunning(), life.isMaxIterations(), reached], [true, false, []])
  life.incrementIteration()
  assert.equal([life.isMaxIterations(), reached], [true, [2]])
  life.sink.write(param('maxIterations', 5))
  assert.not(life.isMaxIterations())
  assert.is(createLifecycleWrapper(manual()).getState().maxIterations, 10)
})

for (const control of [cancel(), abort()]) {
  for (const [kind, inner] of Object.entries({ stage: () => scripted({ hang: true }), duplex: manual })) {
    test(`${control.type} over a ${kind} sets the flags, fires the signal, calls back, writes ABORT and ends`, async () => {
      const calls: unknown[] = []
      const life = createLifecycleWrapper(inner(), {
        onAbort: (reason) => calls.push([reason, life.isAborted(), life.signal.aborted]),
      })
      const reading = all(life.source)
      for (const frame of [text('go'), end()]) life.sink.write(frame)
      await settle()
      life.sink.write(control)
      life.sink.write(control)
      const reason = `aborted via ${control.type}`
      assert.equal(withoutState(await reading), [abort(reason)])
      assert.equal([calls, life.isRunning()], [[[reason, true, true]], false])
    })
  }
}

test('an abort reaches a push sink in the same tick, and closes an inner source that was never read', () => {
  const life = createLifecycleWrapper(manual())
  const out = life.source.pipe(recordingSink())
  life.abort('enough')
  assert.equal([withoutState(out.frames), out.endings.length], [[abort('enough')], 1])
  const inner = manual()
  createLifecycleWrapper(inner).sink([abort()])
  assert.ok(inner.source.ended)
})

test('a source that is piped in can abort the run, and the stage hears why', async () => {
  let signal!: AbortSignal
  const life = createLifecycleWrapper(async function* (_, run) {
    signal = run!.signal
    await never()
  })
  const input = createBoundedPushable()
  input.pipe(life.sink)
  input.write(text('go'))
  const reading = all(life.source)
  await settle()
  input.abort()
  assert.equal([typesOf(await reading), signal.reason], [['ABORT'], 'aborted via ABORT'])
})

test('takes an inner source that can only be piped', async () => {
  const { source, sink } = manual()
  const life = createLifecycleWrapper({ source: { pipe: source.pipe, resume: source.resume }, sink })
  source.write(text('a'))
  source.end()
  assert.equal(typesOf(await all(life.source)), ['TEXT'])
})

test('END clears running, and ERROR also sets completed', async () => {
  for (const [terminal, completed] of [
    [end(), false],
    [error({ message: 'x', source: 's' }), true],
  ] as const) {
    const inner = manual()
    const life = createLifecycleWrapper(inner)
    const out = life.source.pipe(recordingSink())
    life.startRun()
    inner.source.write(terminal)
    await settle()
    assert.equal([life.isRunning(), life.getState().completed], [false, completed])
    assert.ok(out.frames.some(({ type }) => type === 'STATE'))
    life.abort()
  }
})

test('an inner failure leaves as an ABORT that carries the error', async () => {
  const broken: Stage = async function* () {
    throw new Error('bug')
  }
  const rejecting = { source: createBoundedPushable(), sink: () => Promise.reject(new Error('bug')) }
  for (const inner of [broken, { source: broken([]), sink() {} }, rejecting]) {
    const frames = await pipe([text('go')], createLifecycleWrapper(inner), all<Frame>)
    const result = await collect(frames)
    assert.equal([typesOf(frames), result.reason, result.error?.message], [['ABORT'], 'error', 'bug'])
  }
})

test('the gate stops a loop at the cap, with no extra model call', async () => {
  const model = scripted(() => ({ calls: [{ name: 'again' }] }))
  const again = tool({ name: 'again', inputSchema: {}, execute: () => 'ok' })
  const life = createLifecycleWrapper(duplex(loop(wrap(model, withTools([again])))), { maxIterations: 3 })
  const result = await pipe([text('go')], life, collect)
  assert.equal([result.reason, model.requests.length, life.getState().iteration], ['max_iterations', 3, 3])
})

test('CANCEL keeps finished results when a tool ignores the signal and the reader has stalled', async () => {
  const tools = [
    tool({ name: 'quick', inputSchema: {}, execute: () => 'done' }),
    tool({ name: 'deaf', inputSchema: {}, execute: never }),
  ]
  const life = createLifecycleWrapper(
    loop(wrap(scripted({ calls: [{ name: 'deaf' }, { name: 'quick' }] }), withTools(tools))),
  )
  for (const frame of [text('go'), end()]) life.sink.write(frame)
  const frames: Frame[] = []
  while (!frames.some((frame) => frame.type === 'TOOL' && frame.content.phase === 'result'))
    frames.push((await life.source.next()).value)
  life.sink.write(cancel())
  const { reason, messages } = await collect([...frames, ...(await all(life.source))])
  assert.is(reason, 'aborted')
  assert.equal(
    messages[1]!.content.map((block: any) => block.isError ?? block.output),
    [true, 'done'],
  )
})

test('keeps the backpressure of a duplex that pulls', async () => {
  let pulled = 0
  async function* source(): Frames {
    for (;;) yield text(String(++pulled))
  }
  for await (const frame of pipe(
    [text('go')],
    createLifecycleWrapper({ source: source(), sink() {} }),
    (frames) => frames,
  )) {
    if (frame.type !== 'TEXT') continue
    await settle()
    break
  }
  assert.is(pulled, 1)
})

test('property: under any input the source ends, with at most one ABORT, last', async () => {
  const action = fc.constantFrom<Frame | 'wait'>(
    text('a'),
    end(),
    cancel(),
    abort(),
    param('maxIterations', 1),
    'wait',
    'wait',
  )
  const property = fc.asyncProperty(fc.array(action, { maxLength: 10 }), fc.boolean(), async (actions, isReading) => {
    const reasons: string[] = []
    const life = createLifecycleWrapper(loop(scripted(() => ['x', 'y'])), { onAbort: (reason) => reasons.push(reason) })
    const early = isReading ? all(life.source) : undefined
    for (const each of actions) {
      if (each === 'wait') await settle()
      else life.sink.write(each)
    }
    life.sink.end()
    const types = typesOf(await (early ?? all(life.source)))
    const stop = actions.find((each) => each !== 'wait' && ['CANCEL', 'ABORT'].includes(each.type)) as Frame | undefined
    assert.equal(reasons, stop ? [`aborted via ${stop.type}`] : [])
    assert.is(types.indexOf('ABORT'), stop ? types.length - 1 : -1)
    assert.equal([life.isAborted(), life.signal.aborted, life.isRunning()], [Boolean(stop), Boolean(stop), false])
    if (stop) assert.ok(types.length > 0)
  })
  await fc.assert(property, { seed: 5, numRuns: 300 })
})

test.run()
