import { abort, cancel, end, error, event, onAbort, start, step, steerable, supervise, superviseRun } from 'it-harness'
import { finishedCalls, text, toolCall, toolResult, reset, type Frame, type SuperviseOptions } from 'it-harness'
import { settle as settleWork } from 'it-harness'
import { getEventListeners } from 'node:events'
import * as assert from 'uvu/assert'
import { all, deferred, never, rejection, settle, typesOf } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('supervise')

const usage = { inputTokens: 2, outputTokens: 1 }
const failure = { message: 'Down', source: 'test' }

/** Gives one frame, and the others once it is cancelled. */
async function afterCancel(frames: Iterable<Frame> | AsyncIterable<Frame>, options?: SuperviseOptions) {
  const reply = supervise(async function* (signal) {
    yield text('a')
    await new Promise<void>((resolve) => onAbort(signal, resolve))
    yield* frames
  }, options)
  await reply.next()
  reply.cancel('Stop')
  reply.cancel('Again')
  return all(reply)
}

test('a cancelled stage settles, and its terminal becomes an ABORT with its usage', async () => {
  const late = [text('b'), step('end')]
  assert.equal(await afterCancel([...late, cancel(), end('end', { usage }), text('c')]), [
    ...late,
    abort('Stop', { usage }),
  ])
  assert.equal(await afterCancel([text('b')]), [text('b'), abort('Stop')])
  assert.equal(await afterCancel([error({ ...failure, usage })]), [abort('Stop', { usage })])
  assert.equal(await afterCancel([abort('Mine', { error: failure })]), [abort('Stop', { error: failure })])
})

test('output from a stage that only runs on after a cancel is dropped', async () => {
  function* flood() {
    for (;;) yield text('b')
  }
  async function* then(last: () => unknown) {
    yield text('b')
    await last()
  }
  assert.equal(await afterCancel(flood(), { graceMs: 600_000 }), [abort('Stop')])
  assert.equal(await afterCancel(then(never), { graceMs: 1 }), [abort('Stop')])
  assert.equal(await afterCancel(then(() => assert.unreachable())), [abort('Stop')])
})

test('a stop after the terminal adds nothing, and a fired signal opens nothing', async () => {
  for (const how of ['cancel', 'abort', 'return'] as const) {
    let closes = 0
    const reply = supervise(() => [end(), text('late')], { onClose: () => closes++ })
    await reply.next()
    await reply[how]()
    reply.abort()
    reply.emit(text('late'))
    reply.end(end())
    assert.equal([await all(reply), closes], [[], 1])
  }
  assert.equal(await all(supervise(() => assert.unreachable() as never, { signal: AbortSignal.abort('No') })), [
    abort('No'),
  ])
})

test("an abort discards what is unread, and an owner's end keeps it", async () => {
  for (const [stop, expected] of [
    [(reply) => reply.abort('Now'), [abort('Now')]],
    [(reply) => reply.end(end('mine')), [event('unread'), end('mine')]],
  ] as const) {
    let run
    const reply = superviseRun((own) => ((run = own), [text('a'), text('b')]), undefined)
    await reply.next()
    reply.emit(event('unread'))
    stop(reply)
    assert.equal([await all(reply), run.signal.aborted, run.scope.stop.how], [expected, true, 'abort'])
  }
})

test('a throw rejects one read and fires the signal, or with catchErrors is an ABORT', async () => {
  let signal: AbortSignal
  const open = (own: AbortSignal) => ((signal = own), assert.unreachable('Broken') as never)
  const reply = supervise(open)
  assert.is((await rejection(reply.next())).message, 'Broken')
  assert.equal([(await reply.next()).done, signal!.aborted], [true, true])
  const crash = abort('Broken', { error: { message: 'Broken', source: 'harness' } })
  assert.equal(await all(supervise(open, { catchErrors: true })), [crash])
  assert.equal(typesOf(await all(supervise(() => [undefined as never], { catchErrors: true }))), ['ABORT'])
})

test('overlapping reads are answered in order, and leaving ends those that wait', async () => {
  const reply = supervise(() => [text('a'), text('b')])
  const reads = await Promise.all([reply.next(), reply.next(), reply.next()])
  assert.equal(
    reads.map(({ value }) => value),
    [text('a'), text('b'), undefined],
  )

  const stuck = supervise(() => ({ [Symbol.asyncIterator]: () => ({ next: never, return: never }) }), { graceMs: 1 })
  const waiting = stuck.next()
  assert.equal([(await stuck.return()).done, (await waiting).done], [true, true])
})

test('leaving waits for the stage to clean up', async () => {
  let isClean = false
  const reply = supervise(async function* () {
    try {
      yield text('a')
    } finally {
      await settle()
      isClean = true
    }
  })
  for await (const _ of reply) break
  assert.ok(isClean)
})

test('only final calls whose tools finished get a result at a stop', async () => {
  const [a, b, c] = ['a', 'b', 'c'].map((id) => ({ id, name: 'work', input: {} }))
  async function added(...frames: Frame[]) {
    const output = await all(
      superviseRun((run) => {
        for (const id of 'ac') finishedCalls(run).set(id, {})
        return frames
      }, undefined),
    )
    return output.filter((frame) => !frames.includes(frame)).map(({ content }: any) => content.id)
  }
  const calls = [a, b, c].map(toolCall)
  assert.equal(await added(...calls, step('tool_use'), abort()), ['a', 'c'])
  assert.equal(await added(...calls, step('tool_use')), ['a', 'c'])
  assert.equal(await added(...calls, toolResult(a!, 1), abort()), ['c'])
  assert.equal(await added(...calls, step('tool_use'), toolResult(b!, 1), toolResult(c!, 1), end()), ['a'])
  assert.equal(await added(calls[0]!, reset(), calls[2]!, step('tool_use'), abort()), ['c'])
  assert.equal(await added(...calls, step('tool_use'), end('tool_use')), [])
  assert.equal(await added(...calls, step('tool_use'), step('end'), end()), [])
  assert.equal(await added(...calls, abort()), [])
})

test('a steerable stage hears of steering from both runs, and refuses it once it is ending', async () => {
  const outer = [text('a')]
  let heard = 0
  const go = deferred()
  const taken: unknown[] = []
  const inner = steerable(
    async function* ({ inbox }) {
      const stopWatching = inbox!.watch!(() => heard++)
      await go.promise
      stopWatching()
      taken.push(await inbox!.take(true), inner.steer('c'), await inbox!.take(false))
      taken.push(await inbox!.take(true), inner.steer('d'), await inbox!.take(false), inner.steer('e'))
      yield end()
    },
    { inbox: { take: () => outer.splice(0), watch: (onArrival) => (onArrival(), () => heard++) } },
  )
  const frames = all(inner)
  assert.ok(inner.steer('b'))
  go.resolve()
  assert.equal(typesOf(await frames), ['MESSAGE', 'END'])
  assert.equal([heard, taken], [3, [[text('a'), text('b')], true, [text('c')], [], false, [], true]])
  assert.not(inner.steer('f'))
})

test('a handle has one reader, and its result is there at the terminal', async () => {
  const stage = async function* () {
    yield* [text('a'), end()]
  }
  const iterated = start(stage, 'Hi')
  const frames = iterated[Symbol.asyncIterator]()
  assert.throws(() => iterated[Symbol.asyncIterator](), /already has a reader/)
  const result = iterated.then(({ text }) => text)
  await settle()
  assert.equal([(await frames.next()).value, (await frames.next()).value, await result], [text('a'), end(), 'a'])
  assert.not(iterated.steer('Late'))

  let closes = 0
  const awaited = start(stage, 'Hi', { finish: ({ text }) => assert.unreachable(text), onClose: () => closes++ })
  assert.is(await awaited.catch(({ message }) => message), 'a')
  await rejection(awaited.finally(() => closes++))
  assert.is(closes, 2)
  assert.throws(() => awaited[Symbol.asyncIterator](), /already has a reader/)
})

test('a run that stops itself is marked as aborted, with its reason', async () => {
  const reasons: string[] = []
  for (const terminal of [abort('Mine'), abort()]) {
    await start(
      async function* () {
        yield terminal
      },
      'Hi',
      { onAbort: (reason) => void reasons.push(reason) },
    )
  }
  assert.equal(reasons, ['Mine', 'aborted'])
})

test('a stage is read once at a time, and not after its end', async () => {
  let [reads, answer] = [0, (_: IteratorResult<Frame>) => {}]
  const next = () => (reads++, new Promise<IteratorResult<Frame>>((resolve) => (answer = resolve)))
  const reply = supervise(() => ({ [Symbol.asyncIterator]: () => ({ next }) }))
  const waiting = [reply.next(), reply.next()]
  reply.cancel()
  assert.is(reads, 1)
  reply.abort()
  answer({ value: text('late') })
  assert.equal([(await Promise.all(waiting)).map(({ value }) => value?.type), reads], [['ABORT', undefined], 1])
})

test('neither a stage nor a piece of work leaves a listener on the signal', async () => {
  const { signal } = new AbortController()
  await all(supervise(() => [text('a'), end()], { signal }))
  await settleWork(() => {}, { signal })
  assert.equal(getEventListeners(signal, 'abort'), [])
})

test('an abort inside counts as one, though the run around was only cancelled', async () => {
  let how
  const outer = superviseRun(async function* (run) {
    const inner = superviseRun(
      (own) => (onAbort(own.signal, () => queueMicrotask(() => (how = own.scope.stop.how))), [text('a')]),
      { scope: run.scope },
    )
    yield (await inner.next()).value
    inner.abort()
  }, undefined)
  await outer.next()
  outer.cancel()
  await all(outer)
  assert.is(how, 'abort')
})

test.run()
