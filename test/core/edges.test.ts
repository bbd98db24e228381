/** The rarer paths of requests, the loop, duplexes and stages that run side by side. */
import { abort, answer, cancel, chain, collect, createBoundedPushable, createLifecycleWrapper } from 'it-harness'
import { delegate, duplex, end, error, event, forward, fromDuplex, isSubAgentEvent, loop, merge } from 'it-harness'
import { message, nextExchange, param, race, reasoning, requestFrames, reset, runTools, share } from 'it-harness'
import { stage, start, step, text, textOf, tool, toolCall, toolResult, usageEvents, wrap } from 'it-harness'
import type { Frame, Stage } from 'it-harness'
import { scripted } from 'it-harness/testing'
import { mapInput, parallel } from 'it-harness'
import * as assert from 'uvu/assert'
import { all, recordingSink, rejection, settle, typesOf } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('edges of the core')

const usage = { inputTokens: 2, outputTokens: 1 }
const call = { id: 'a', name: 'work', input: {} }
const failure = error({ message: 'Down', source: 'test' })
const bare = (type: string) => ({ type }) as Frame
const giving = (...frames: Frame[]): Stage => answer(() => frames)

async function* failing(...frames: Frame[]) {
  yield* frames
  throw new Error('Broken')
}

test("a request may be another model's reply", async () => {
  const echo = answer(({ messages }) => [text(messages.map(textOf).join('|')), end()])
  const reply = [text('draft'), reset(), reasoning('Hm'), text('a'), toolCall(call), step('end'), text('b'), end()]
  assert.equal(await all(echo(reply)), [reset(), step('end'), text('a|b'), end()])
  assert.equal(await all(echo([text('a'), cancel('No')])), [abort('No')])
  assert.equal(await all(echo([bare('CANCEL')])), [abort()])
  for (const [frame, words] of [
    [{ type: 'TEXT', content: {} }, /TEXT frame needs/],
    [{ content: {} }, /needs a type/],
    [{ type: 'MESSAGE', content: { role: 'tool', content: 'a' } }, /array of blocks/],
  ] as const) {
    const { error } = await collect(echo([frame as Frame]))
    assert.equal([words.test(error!.message), error!.kind, error!.retryable], [true, 'invalid_request', false])
  }
})

test('a reply may be a handle, and forward makes up for a missing terminal', async () => {
  const handing = answer(({ messages }) => start(scripted('Ok'), messages))
  assert.is((await collect(handing([text('Hi')]))).text, 'Ok')
  assert.is(
    (
      await collect(
        handing(requestFrames({ messages: [message({ role: 'user', content: 'Hi' }).content], params: {} })),
      )
    ).text,
    'Ok',
  )
  const { value } = await forward([]).next()
  assert.equal([value.type, value.content.kind, value.content.retryable], ['ERROR', 'truncated', true])
})

test('a mistake in wrap names its place', async () => {
  const same = (inner: Stage) => inner
  assert.throws(() => wrap(1 as never), /wrap: the stage must be a function, not number/)
  assert.throws(() => wrap(giving(), same, 1 as never), /wrap: layer 2 must/)
  assert.throws(() => chain(giving(), 1 as never), /chain: stage 2 must/)
  assert.throws(() => merge(), /merge needs at least one stage/)
  const layer = () => giving()
  const mine = () => layer
  assert.throws(() => wrap(giving(), mine as never)([]), /The layer mine was not called/)
  assert.throws(() => wrap(giving(), same, (() => layer) as never)([]), /The layer 2 was not called/)
})

test('a choice of no tool counts when a transform makes it', async () => {
  const tools = [tool({ name: 'work', inputSchema: {}, execute: () => 'Ran' })]
  const none = stage({ TEXT: (frame) => [param('toolChoice', 'none'), frame] })
  const model: Stage = async function* (input) {
    await all(input as never)
    yield* [toolCall(call), end('tool_use')]
  }
  const { messages } = await start(chain(none, model, runTools(tools)), [
    param('tools', [{ name: 'work', inputSchema: {} }]),
    'Hi',
  ])
  assert.match(JSON.stringify(messages), 'not among the tools')
})

test('a loop stops at a reason that it does not know, and takes an END with no content', async () => {
  const model = scripted(() => ({ text: 'a', reason: 'blocked' }))
  const run = start(loop(model), 'Hi')
  run.steer('More')
  assert.equal(
    [(await run).reason, model.requests.length, (await run).messages.map(textOf)],
    ['blocked', 1, ['a', 'More']],
  )
  const { reason, text: words } = await start(loop(giving(text('a'), bare('END'))), 'Hi')
  assert.equal([reason, words], ['end', 'a'])
  assert.is((await start(loop(giving(bare('END'))), 'Hi')).error?.kind, 'empty_reply')
  assert.is((await start(loop(giving(event('shown'), end())), 'Hi')).reason, 'end')
  assert.is((await start(loop(giving(event('usage', undefined, usage), end())), 'Hi')).reason, 'error')
})

test('steering may answer an open call, and any other message closes it with an error', async () => {
  for (const [steering, isError] of [
    [toolResult(call, 'Mine'), undefined],
    ['Never mind', true],
  ] as const) {
    const model = scripted({ calls: [call] }, 'Ok')
    const run = start(loop(model), 'Hi')
    run.steer(steering)
    assert.is((await run).text, 'Ok')
    assert.equal(
      model.requests[1]!.messages[2]!.content.map((block: any) => block.isError),
      [isError],
    )
  }
})

test('steering that is left over ends the wait for pending calls', async () => {
  const run = start(giving(toolCall(call), end('tool_use', { pending: [{ ...call, awaiting: 'approval' }] })), 'Hi')
  run.steer('Never mind')
  assert.equal(typesOf(await all(run)), ['TOOL', 'STEP', 'MESSAGE', 'END'])
  assert.is((await run).pending, undefined)
})

test('a duplex takes bare control frames, and refuses what is no frame', async () => {
  for (const type of ['CANCEL', 'ABORT']) {
    const line = duplex(scripted({ text: 'a', hang: true }))
    for (const frame of [text('Hi'), bare('END')]) line.sink.write(frame)
    await line.source.next()
    line.sink.write(bare(type))
    assert.equal(await all(nextExchange(line)), [abort(`aborted via ${type}`)])
  }
  const line = duplex(scripted())
  line.sink.write('Hi' as never)
  assert.match((await collect(line.source)).error!.message, /needs a type and a content/)
})

test('steering that a CANCEL overtakes is given back, and is no part of the next request', async () => {
  const model = scripted({ text: 'a', hang: true }, 'b')
  const line = duplex(model)
  for (const frame of [text('Hi'), end()]) line.sink.write(frame)
  await line.source.next()
  for (const frame of [text('More'), cancel(), end(), text('Next'), end()]) line.sink.write(frame)
  line.sink.end()
  assert.equal(typesOf(await all(line.source)), ['MESSAGE', 'ABORT', 'TEXT', 'STEP', 'END'])
  assert.equal(model.requests[1]!.messages.map(textOf), ['Next'])
})

test('a duplex reads a request longer than its buffer, and tells a failure once, however its stage reports it', async () => {
  const long = duplex(scripted(({ messages }) => String(textOf(messages[0]!).length)))
  long.sink(
    (async function* () {
      for (let count = 0; count < 600; count++) yield text('a')
    })(),
  )
  await settle()
  assert.is((await collect(long.source)).text, '600')

  const reporting: Stage = async function* (input) {
    yield await all(input as never).then(
      () => end(),
      ({ message }) => error({ message, source: 'mine' }),
    )
  }
  for (const [frames, types] of [
    [[text('a')], ['ERROR']],
    [
      [text('a'), end()],
      ['END', 'ABORT'],
    ],
  ] as const) {
    const line = duplex(reporting)
    line.sink(failing(...frames))
    assert.equal(typesOf(await all(line.source)), types)
  }
})

test('fromDuplex throws what its input throws, and takes a source that can only be piped', async () => {
  const silent = fromDuplex(() => ({ source: createBoundedPushable(), sink: recordingSink() }))
  assert.is((await rejection(all(silent(failing(text('a')))))).message, 'Broken')

  function piped() {
    const queue = createBoundedPushable()
    for (const frame of [text('a'), end()]) queue.write(frame)
    return { source: { pipe: queue.pipe }, sink: recordingSink() }
  }
  assert.is((await start(fromDuplex(piped), 'Hi')).text, 'a')
  assert.is((await collect(nextExchange(createLifecycleWrapper(piped())))).text, 'a')
})

test("a lifecycle tells someone else's duplex how it ended", async () => {
  const ending = async (act: (line: ReturnType<typeof createLifecycleWrapper>, source: any) => unknown) => {
    const [source, sink, reasons] = [createBoundedPushable(), recordingSink(), [] as string[]]
    const line = createLifecycleWrapper(
      { source, sink },
      { name: 'mine', onAbort: (reason) => void reasons.push(reason) },
    )
    line.sink.write(text('Hi'))
    assert.is((await line.source.next()).value.content.name, 'mine')
    const frames = all(line.source)
    await act(line, source)
    const { error } = await collect(await frames)
    return [typesOf(sink.frames).slice(1).join(), reasons.join(), error?.source, sink.endings.length]
  }
  assert.equal(await ending((line) => line.source.return!()), ['ABORT', 'The reader left', 'harness', 1])
  assert.equal(await ending((line) => line.sink.write(cancel())), ['CANCEL', 'aborted via CANCEL', undefined, 1])
  assert.equal(await ending((line) => line.abort()), ['ABORT', 'aborted', undefined, 1])
  assert.equal(await ending((line) => line.sink.end(new Error('Broken'))), ['ABORT', 'Broken', 'mine', 1])
  assert.equal(await ending((line) => line.sink.write(param('maxIterations', -1))), [
    'ABORT',
    'maxIterations must be a whole number, not -1',
    'mine',
    1,
  ])
  assert.equal(await ending((_, source) => source.write(abort())), ['ABORT', 'aborted', undefined, 1])
  assert.equal(await ending((_, source) => (source.write(end()), source.end())), ['', '', undefined, 1])
})

test('a lifecycle that is left between exchanges closes the duplex inside', async () => {
  const inner = duplex(scripted('a'))
  const written: Frame[] = []
  const sink = Object.assign(() => {}, { ...inner.sink, write: (frame: Frame) => written.push(frame) })
  await createLifecycleWrapper({ source: inner.source, sink }).source.return!()
  assert.equal(typesOf(written), ['ABORT'])
})

test('a source goes on for a sink that was paused', async () => {
  const [line, sink] = [duplex(scripted('a')), Object.assign(recordingSink(), { paused: true })]
  line.sink([text('Hi')])
  line.source.pipe(sink)
  await settle()
  assert.equal(sink.frames, [])
  sink.paused = false
  line.source.resume()
  await settle()
  assert.equal(typesOf(sink.frames), ['TEXT', 'STEP', 'END'])
})

test('a merge leaves out what is retracted, and closes what a stage leaves open', async () => {
  const merged = (...frames: Frame[]) => all(merge(giving(...frames))([text('Hi')]))
  const billed = event('usage', undefined, usage)
  assert.equal(await merged(text('draft'), toolCall(call), reset({ usage }), text('a'), end()), [
    billed,
    text('a'),
    step('end'),
    end(),
  ])
  assert.equal(await merged(text('draft'), toolCall(call), failure), [failure])
  const unrun = toolResult(call, 'The call was not run.', { isError: true })
  assert.equal(await merged(toolCall(call), step('tool_use'), end('tool_use')), [
    toolCall(call),
    step('tool_use'),
    unrun,
    end(),
  ])
  assert.equal(await merged(toolCall(call), step('tool_use'), failure), [
    toolCall(call),
    step('tool_use'),
    unrun,
    failure,
  ])
  assert.equal(typesOf(await merged(text('cut'))), ['ERROR'])
})

test('only the winner of a race is counted and steered, and has the last word', async () => {
  const winner = scripted({ text: 'a', reason: 'pause' }, () => ({ text: 'b', reason: 'pause' }))
  const slow = loop(scripted({ hang: true }))
  const run = start(race(slow, loop(winner)), 'Hi', { maxIterations: 3 })
  run.steer('More')
  const { reason, messages } = await run
  assert.equal([reason, messages.map(textOf), run.getState().iteration], ['max_iterations', ['a', 'More', 'b', 'b'], 3])

  const lingering = answer(async function* (_, own) {
    await new Promise((resolve) => own!.signal.addEventListener('abort', resolve))
    await settle()
    yield failure
  })
  assert.is((await start(race(lingering, scripted('a')), 'Hi')).reason, 'end')
  assert.is((await start(race(giving()), 'Hi')).error?.source, 'race')
})

test('a shared run fails each reader, and is closed though nobody read it', async () => {
  const shared = share(failing(text('a')))
  for (const thrown of await Promise.all([shared.reader(), shared.reader()].map((each) => rejection(all(each))))) {
    assert.is(thrown.message, 'Broken')
  }
  assert.is((await rejection(all(shared.reader()))).message, 'Broken')
  assert.throws(() => shared.reader({ whenSlow: 'skip' as never }), /whenSlow must be one of wait/)

  const source = createBoundedPushable()
  await share(source).reader().return!()
  assert.ok(source.ended)
})

test("a delegate's events say who billed them", async () => {
  const model = scripted({ text: 'a', usage })
  const frames = await all(delegate('side', chain(model, stage({ TEXT: () => event('mine') })), 'Hi', undefined))
  assert.equal([frames.every(isSubAgentEvent), isSubAgentEvent(event('mine'))], [true, false])
  assert.equal(
    frames.map(({ content }: any) => [content.data.path, content.data.model, content.usage]),
    [
      [['side'], undefined, undefined],
      [['side'], 'scripted', usage],
      [['side'], undefined, undefined],
    ],
  )
  assert.equal(usageEvents(event('mine', 1, usage)), [event('mine', 1, usage)])
  assert.equal(usageEvents(step('end', { usage }), model.info), [event('usage', { ...model.info }, usage)])
})

test('leftover steering adds a STEP only after output that none has made final', async () => {
  for (const [reply, types] of [
    [[text('a'), event('b')], 'TEXT EVENT STEP'],
    [[text('a'), step('end')], 'TEXT STEP'],
    [[text('a'), reset()], 'TEXT RESET'],
    [[event('b')], 'EVENT'],
  ] as const) {
    const run = start(giving(...reply, end()), 'Hi')
    run.steer('More')
    assert.is(typesOf(await all(run)).join(' '), `${types} MESSAGE END`)
  }
})

test('a setting that is steered starts no model call, and a loop inside another takes steering', async () => {
  const model = scripted(() => 'a')
  const run = start(loop(model), 'Hi')
  run.steer(param('seed', 1))
  assert.is((await run).iterations, 1)

  const inner = scripted({ text: 'a', reason: 'pause' }, 'b')
  const nested = start(loop(loop(inner)), 'Hi')
  nested.steer('More')
  assert.equal((await nested).messages.map(textOf), ['a', 'More', 'b'])
})

test('mapInput leaves a cancel as it is, and passes on the arrival of steering', async () => {
  const same = mapInput(() => {})
  let arrivals = 0
  const watching = answer((_, own) => (own!.inbox!.watch!(() => arrivals++), [text('a'), text('b'), end()]))
  const run = start(wrap(watching, same), 'Hi')
  for await (const frame of run) if (frame.type === 'TEXT' && run.steer('More')) run.cancel('Enough')
  assert.equal([arrivals, (await run).detail], [1, 'Enough'])
})

test('fromDuplex keeps the usage of an ABORT from upstream, and a shared one answers a long request', async () => {
  const passing = fromDuplex(() => duplex(stage({})))
  assert.equal((await collect(passing([text('a'), abort('Stop', { usage })]))).usage, usage)
  const shared = fromDuplex(duplex(scripted(({ messages }) => textOf(messages[0]!))))
  assert.is((await start(shared, ['a', 'b'])).text, 'ab')
})

test('what a stage leaves unread of a request does not fill the duplex', async () => {
  const line = duplex(async function* () {
    yield end()
  })
  for (let count = 0; count < 300; count++) line.sink.write(text('a'))
  assert.ok(line.sink.paused)
  await all(nextExchange(line))
  const next = line.source.next()
  await settle()
  for (let count = 0; count < 300; count++) line.sink.write(text('a'))
  assert.not(line.sink.paused)
  line.sink.end()
  assert.ok((await next).done)
})

test('a call that was counted by hand may start at the cap', async () => {
  const line = createLifecycleWrapper(loop(scripted('a')), { maxIterations: 1 })
  const { signal } = line
  line.startRun()
  line.incrementIteration()
  line.sink([text('Hi')])
  assert.equal([(await collect(line.source)).text, line.signal === signal], ['a', true])
})

test('parallel keeps to its concurrency, a chain names its model, and a race passes early events', async () => {
  const task = (name: string) =>
    async function* () {
      yield* [event(name), event(name)]
    }
  const frames = await all(parallel([task('a'), task('b')], undefined, { concurrency: 1 }))
  assert.is(frames.map(({ content }: any) => content.name).join(''), 'aabb')
  assert.is(chain(scripted(), stage({})).info?.model, 'scripted')
  assert.equal(typesOf(await all(race(giving(event('a'), reset(), text('b'), end()))([]))), ['EVENT', 'TEXT', 'END'])
})

test('a setting that is undefined is not sent', () => {
  assert.equal(
    [...(requestFrames({ messages: [], params: { seed: undefined, frames: [text('a')] } }) as never as Frame[])],
    [param('frames', [text('a')]), end()],
  )
})

test.run()
