import { Duplex as NodeDuplex, PassThrough } from 'node:stream'
import { abort, cancel, collect, createBoundedPushable, createLifecycleWrapper, duplex, end, error } from 'it-harness'
import { fromDuplex, loop, message, nextExchange, sleep, start, step, text, textOf, type Frame } from 'it-harness'
import { checkStage, assertLaws, fakeClock, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { all, deferred, settle, typesOf } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('one duplex for many exchanges')

const reply = (words: string) => [text(words), step('end'), end()]
const echoing = () => scripted(({ messages }) => `Re ${textOf(messages.at(-1)!)}`.split(''))

/** A peer that the test answers by hand. */
function peer() {
  const source = createBoundedPushable({ maxBufferedFrames: null })
  const heard: Frame[] = []
  const sink = {
    isEnded: false,
    write: (frame: Frame) => void heard.push(frame),
    end: () => void (sink.isEnded = true),
  }
  const say = async (...frames: Frame[]) => (frames.forEach(source.write), settle())
  return { source, sink, heard, say }
}

async function until(condition: () => unknown) {
  while (!condition()) await sleep(1)
}

/** Answers each request with its words. */
function parrot(give: (frame: Frame) => void) {
  let words = ''
  return (frame: Frame) => {
    if (frame.type === 'TEXT') words += frame.content.text
    if (frame.type !== 'END') return
    reply(`Re ${words}`).forEach(give)
    words = ''
  }
}

const KINDS = {
  'a duplex': () => duplex(echoing()),
  'a copy of one': () => {
    const { source, sink } = duplex(echoing())
    return { source, sink: { write: sink.write, end: sink.end } }
  },
  'one that reads an iterable': () => {
    const { source, sink } = duplex(echoing())
    return { source, sink: (input) => sink(input) }
  },
  'a Node Duplex': () => {
    const take = parrot((frame) => stream.push(frame))
    const stream = new NodeDuplex({ objectMode: true, read() {}, write: (frame, _, done) => (take(frame), done()) })
    return stream
  },
  'a web pair': () => {
    let take
    return new TransformStream<Frame, Frame>({
      start: (out) => void (take = parrot((frame) => out.enqueue(frame))),
      transform: (frame) => take(frame),
    })
  },
}

for (const [name, open] of Object.entries(KINDS)) {
  test(`${name}: exchanges take turns, and one that is cancelled or abandoned does not reach the next`, async () => {
    const line = fromDuplex(open())
    const texts = await Promise.all(['a', 'b', 'c'].map(async (words) => (await start(line, words)).text))
    assert.equal(texts, ['Re a', 'Re b', 'Re c'])
    for await (const _ of start(line, 'left')) break
    const cancelled = start(line, 'cancelled')
    for await (const _ of cancelled) cancelled.cancel()
    assert.is((await cancelled).reason, 'aborted')
    assert.is((await start(line, 'd')).text, 'Re d')
    line.close()
    assert.equal((await start(line, 'e')).error, {
      message: 'The duplex is closed',
      source: 'duplex',
      kind: 'network',
      retryable: false,
    })
  })

  test(`${name} is opened for one call`, async () => assert.is((await start(fromDuplex(open), 'a')).text, 'Re a'))
}

test('a request is sent whole and in its turn, or not at all', async () => {
  const { heard, say, ...ends } = peer()
  const line = fromDuplex(ends)
  const failure = error({ message: 'Broken', source: 'test' })
  assert.equal(await all(line([text('a'), failure])), [failure])
  assert.equal(await all(line([text('a'), cancel('No')])), [abort('No')])
  const [first, second, third] = ['1', '2', '3'].map((words) => start(line, words))
  const results = Promise.all([first, second, third])
  await settle()
  second!.cancel()
  assert.is((await second!).reason, 'aborted')
  assert.equal(heard, [text('1'), end()])
  await say(...reply('One'))
  assert.equal(heard.slice(2), [text('3'), end()])
  await say(...reply('Three'))
  assert.equal(
    (await results).map(({ text }) => text),
    ['One', '', 'Three'],
  )
})

test('a cancel is sent once, and a reply that does not end costs the connection', async () => {
  const clock = fakeClock()
  const peers: ReturnType<typeof peer>[] = []
  const line = fromDuplex(() => peers[peers.push(peer()) - 1]!, { keepOpen: true, drainMs: 50, clock })
  const first = start(line, '1')
  const next = Promise.all([first, start(line, '2')])
  await settle()
  first.abort()
  await until(() => peers[0]!.heard.length === 3)
  await peers[0]!.say(text('Unwanted'))
  await clock.advance(50)
  await settle()
  assert.equal([typesOf(peers[0]!.heard), peers[0]!.sink.isEnded], [['TEXT', 'END', 'CANCEL', 'ABORT'], true])
  await peers[1]!.say(...reply('Two'))
  assert.equal([(await next)[1].text, clock.pending], ['Two', 0])
  assert.throws(() => fromDuplex(peer(), { drainMs: 0 }), /drainMs/)
})

test('a connection that fails ends its exchange, and one that closes while idle costs no exchange', async () => {
  const peers: ReturnType<typeof peer>[] = []
  const line = fromDuplex(async () => peers[peers.push(peer()) - 1]!, { keepOpen: true })
  async function ask(act: (latest: ReturnType<typeof peer>) => unknown) {
    const result = start(line, 'Hi').then()
    await settle()
    act(peers.at(-1)!)
    return result
  }
  assert.is((await ask(({ source }) => source.end())).error?.kind, 'truncated')
  assert.equal((await ask(({ source }) => source.end(new Error('Reset')))).error, {
    message: 'Reset',
    source: 'duplex',
  })
  for (const failure of [undefined, new Error('Idle')]) {
    assert.is((await ask(({ say }) => say(...reply('Ok')))).text, 'Ok')
    peers.at(-1)!.source.end(failure)
    await settle()
  }
  assert.is((await ask(() => line.close())).error?.message, 'The duplex is closed')
  assert.is((await start(line, 'Hi')).error?.message, 'The duplex is closed')
  assert.is(peers.length, 5)
})

test('a lifecycle closes at a cancel, and the caller who waits gets a new one', async () => {
  const model = scripted({ text: 'a', hang: true }, 'b')
  const line = fromDuplex(() => createLifecycleWrapper(model), { keepOpen: true })
  const first = start(line, '1')
  const frames = first[Symbol.asyncIterator]()
  while ((await frames.next()).value.type !== 'TEXT');
  const second = start(line, '2').then()
  first.cancel()
  assert.is((await second).text, 'b')
  line.close()
})

test('a shared duplex keeps the laws', () =>
  assertLaws(checkStage(fromDuplex(KINDS['a Node Duplex']()), { breaks: { 3: 'Calls take turns' } })))

/** A harness whose first reply waits, so that it can be steered. */
function steerableHarness() {
  const go = deferred()
  const model = scripted(
    async () => (await go.promise, 'One'),
    ({ messages }) => `Re ${textOf(messages.at(-1)!)}`,
  )
  return { model, go: go.resolve, harness: loop(model) }
}

const STEERED = {
  'opened for the call': (harness) => fromDuplex(() => duplex(harness)),
  'that is shared': (harness) => fromDuplex(duplex(harness)),
  'under a lifecycle': (harness) => fromDuplex(() => createLifecycleWrapper(harness)),
  'inside another': (harness) => fromDuplex(() => duplex(fromDuplex(() => duplex(harness)))),
}

for (const [name, build] of Object.entries(STEERED)) {
  test(`steering reaches a duplex ${name}, and is in the result once`, async () => {
    const { model, go, harness } = steerableHarness()
    const run = start(build(harness), 'Hi')
    const result = run.then()
    await until(() => model.requests.length > 0)
    assert.ok(run.steer('More'))
    for (const _ of [1, 2, 3]) await sleep(0)
    go()
    assert.equal((await result).messages.map(textOf), ['One', 'More', 'Re More'])
  })
}

test('requests that follow each other are no steering', async () => {
  const line = duplex(fromDuplex(() => duplex(loop(echoing()))))
  line.sink(
    (async function* () {
      for (const words of 'abcdefgh') yield* [text(words), end()]
    })(),
  )
  for (const words of 'abcdefgh')
    assert.equal((await collect(nextExchange(line))).messages.map(textOf), [`Re ${words}`])
})

test('steering that a shared duplex does not take is in the result, and not in the next request', async () => {
  const go = deferred()
  const model = scripted(
    async () => (await go.promise, 'One'),
    () => 'Two',
  )
  const line = fromDuplex(duplex(model))
  const run = start(line, 'Hi')
  const result = run.then()
  await settle()
  run.steer('Private')
  await settle()
  go.resolve()
  assert.equal((await result).messages.map(textOf), ['One', 'Private'])
  assert.is((await start(line, 'Next')).text, 'Two')
  assert.not.match(JSON.stringify(model.requests), 'Private')
})

test('steer says false for a duplex that takes none, and `steering` says that one does', async () => {
  assert.not(start(fromDuplex(peer()), 'Hi').steer('More'))
  assert.not(
    start(
      fromDuplex(() => duplex(echoing()), { steering: false }),
      'Hi',
    ).steer('More'),
  )
  for (const keepOpen of [false, true]) {
    for (const steering of [undefined, true]) {
      const { heard, say, ...ends } = peer()
      const run = start(
        fromDuplex(() => ends, { keepOpen, steering }),
        'Hi',
      )
      const result = run.then()
      await settle()
      assert.is(run.steer('More'), Boolean(steering))
      await settle()
      const more = steering ? [message({ role: 'user', content: 'More' })] : []
      assert.equal(heard, [text('Hi'), end(), ...more])
      await say(...more, ...reply('Ok'))
      assert.equal((await result).messages.map(textOf), steering ? ['More', 'Ok'] : ['Ok'])
    }
  }
})

test('nextExchange leaves any source open', async () => {
  const frames = [...reply('a'), ...reply('b')]
  const node = new PassThrough({ objectMode: true })
  for (const frame of frames) node.write(frame)
  const web = new ReadableStream<Frame>({ start: (out) => frames.forEach((frame) => out.enqueue(frame)) })
  const generator = (async function* () {
    yield* frames
  })()
  for (const source of [node, web, generator]) {
    for (const words of 'ab') assert.is((await collect(nextExchange({ source }))).text, words)
  }
})

test('nextExchange takes a Node Duplex and a web pair as they are', async () => {
  const node = new PassThrough({ objectMode: true })
  const web = new TransformStream<Frame, Frame>()
  const writer = web.writable.getWriter()
  for (const words of 'ab') {
    for (const frame of reply(words)) {
      node.write(frame)
      void writer.write(frame)
    }
    for (const each of [node, web]) assert.is((await collect(nextExchange(each))).text, words)
  }
})

test('a burst on a default pushable reaches a run whole, and a writer that waits is still held back', async () => {
  const burst = [...Array.from({ length: 300 }, () => text('x')), step('end'), end()]
  for (const keepOpen of [false, true]) {
    for (const when of [(write: () => void) => write(), setImmediate]) {
      const model = fromDuplex(
        () => {
          const source = createBoundedPushable()
          const write = ({ type }: Frame) => type === 'END' && when(() => burst.forEach(source.write))
          return { source, sink: { write, end() {} } }
        },
        { keepOpen },
      )
      assert.is((await start(model, 'Hi')).text.length, 300)
    }
  }

  const source = createBoundedPushable({ maxBufferedFrames: 5 })
  let pushed = 0
  const writing = (async () => {
    while (await source.push(text('x'))) pushed++
  })()
  const reader = fromDuplex(() => ({ source, sink() {} }))([text('Hi')])[Symbol.asyncIterator]()
  await reader.next()
  await settle()
  assert.ok(pushed <= 12, `${pushed} frames were taken for one read`)
  await reader.return!()
  await writing
})

test('a loop that waits on a lifecycle, or on two, gets a whole burst from a default pushable', async () => {
  for (const around of [createLifecycleWrapper, (inner) => createLifecycleWrapper(createLifecycleWrapper(inner))]) {
    const source = createBoundedPushable()
    const reading = collect(nextExchange(around({ source, sink: peer().sink })))
    await settle()
    for (const frame of [...Array.from({ length: 300 }, () => text('x')), end()]) source.write(frame)
    assert.is((await reading).text.length, 300)
  }
})

test('what is no duplex is refused by name', async () => {
  for (const given of [{}, null, { source: [] }, { sink() {} }, { source: [], sink: {} }]) {
    assert.throws(() => fromDuplex(given as never), /fromDuplex: its argument.* must be a duplex/)
    assert.throws(() => createLifecycleWrapper(given as never), /must be a duplex/)
  }
  assert.match(
    (
      await start(
        fromDuplex(() => ({}) as never),
        'Hi',
      )
    ).error!.message,
    /what open returns must be/,
  )
  assert.match(
    (
      await start(
        fromDuplex(() => new PassThrough() as never),
        'Hi',
      )
    ).error!.message,
    /object mode/,
  )
})

test('a lifecycle loses no frame of a burst, for a sink or a loop that is ready', async () => {
  const burst = [...Array.from({ length: 300 }, () => text('x')), end()]
  const source = createBoundedPushable()
  const got: Frame[] = []
  createLifecycleWrapper({ source, sink: peer().sink }).source.pipe({
    write: (frame) => void got.push(frame),
    end() {},
  })
  burst.forEach(source.write)
  assert.equal(typesOf(got), typesOf(burst))

  const { heard, ...ends } = peer()
  const line = createLifecycleWrapper(ends)
  line.sink(burst)
  assert.equal(heard, burst)
  burst.forEach(ends.source.write)
  assert.equal(typesOf(await all(nextExchange(line))), typesOf(burst))
})

test.run()
