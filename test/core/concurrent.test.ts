import {
  collect,
  delegate,
  end,
  event,
  merge,
  parallel,
  race,
  retry,
  share,
  start,
  text,
  textOf,
  tool,
  toolResult,
  wrap,
  type Frame,
  type Run,
  type Stage,
} from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { all, deferred, rejection, settle, shown } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('concurrency')
const usage = { inputTokens: 1, outputTokens: 1 }

function counter(make: (count: number) => Frame = (count) => text(String(count))) {
  const seen = { pulled: 0, closed: false }
  async function* frames(limit = Infinity) {
    try {
      while (seen.pulled < limit) yield make(++seen.pulled)
    } finally {
      seen.closed = true
    }
  }
  return { seen, frames }
}

test('parallel waits for its reader, and break closes every task', async () => {
  const counters = [1, 2].map(() => counter((count) => event('tick', count)))
  for await (const _ of parallel(
    counters.map(
      ({ frames }) =>
        () =>
          frames(),
    ),
    undefined,
  )) {
    await settle()
    break
  }
  for (const { seen } of counters) assert.ok(seen.closed && seen.pulled <= 2)
})

test('parallel gives values in order, and a throw cancels the rest', async () => {
  const ask = (model: Stage) => (run: Run) => delegate('child', model, 'go', run)
  const harness: Stage = async function* (_, run) {
    const results = yield* parallel([scripted({ text: 'a', usage }), scripted({ text: 'b', usage })].map(ask), run, {
      concurrency: 1,
    })
    yield* [text(results.map((each) => each!.text).join('')), end()]
  }
  const result = await start(harness, 'go')
  assert.equal([result.text, result.usage.inputTokens], ['ab', 2])

  async function* broken(): AsyncGenerator<Frame, never> {
    throw new Error('bug')
  }
  assert.is((await rejection(all(parallel([ask(scripted({ hang: true })), broken], undefined)))).message, 'bug')
})

test('merge keeps each step whole, with its results, and a slow tool holds up no other stage', async () => {
  const gate = deferred<string>()
  const slow = agent({
    model: scripted({ calls: [{ name: 'wait' }], usage }, ['sl', 'ow']),
    tools: [tool({ name: 'wait', inputSchema: {}, execute: () => gate.promise })],
  })
  const run = start(merge(slow, scripted({ text: ['qu', 'ick'], usage })), 'go')
  for await (const frame of run) if (frame.type === 'STEP') gate.resolve('ok')
  const result = await run
  assert.equal(
    result.messages.map((each) => textOf(each) || each.role),
    ['quick', 'assistant', 'tool', 'slow'],
  )
  assert.equal([result.reason, result.usage.inputTokens], ['end', 2])
})

test('a failure in a merge cancels the others, and all usage counts once', async () => {
  const result = await start(
    merge(scripted({ hang: true, usage }), scripted({ text: 'half', error: 'down', usage })),
    'go',
  )
  assert.equal([result.error?.message, result.usage.inputTokens], ['down', 2])
})

test('the first to give output wins a race, and the loser is cancelled and counted', async () => {
  const result = await start(
    race(scripted({ hang: true, usage }), scripted({ error: 'down', usage }), scripted({ text: ['w', 'on'], usage })),
    'go',
  )
  assert.equal([result.text, result.reason, result.usage.inputTokens], ['won', 'end', 3])
})

test('a race that all lose fails, and its winner streams with backpressure', async () => {
  assert.is((await start(race(scripted({ error: 'down' }), scripted({ error: 'down' })), 'go')).error?.message, 'down')
  const { seen, frames } = counter()
  for await (const _ of race(() => frames(), scripted({ hang: true }))([text('go')])) {
    await settle()
    break
  }
  assert.ok(seen.closed && seen.pulled <= 2)
})

test('every reader of a shared run sees all of it', async () => {
  const shared = share(agent({ model: scripted(['a', 'b']) }).run('go'))
  const results = await Promise.all([shared.reader(), shared.reader()].map(collect))
  assert.equal(
    results.map((each) => each.text),
    ['ab', 'ab'],
  )
  assert.equal(await all(shared.reader()), [])
})

test('a slow reader holds the run back until it leaves, and the last to leave closes it', async () => {
  const { seen, frames } = counter()
  const shared = share(frames())
  const [slow, fast] = [shared.reader({ maxBufferedFrames: 2 }), shared.reader()]
  const reading = (async () => {
    for await (const _ of fast) if (seen.pulled >= 10) break
  })()
  await settle()
  assert.is(seen.pulled, 3)
  await slow.return!()
  await reading
  assert.equal(seen, { pulled: 10, closed: true })
})

test('a slow reader can lose frames or fail instead', async () => {
  const shared = share(counter().frames(5))
  const [lossy, strict] = (['drop-oldest', 'error'] as const).map((whenSlow) =>
    shared.reader({ whenSlow, maxBufferedFrames: 2 }),
  )
  assert.is(shown(await all(shared.reader())), '12345')
  assert.is(shown(await all(lossy!)), '45')
  assert.match((await rejection(all(strict!))).message, /Buffer overflow/)
})

test('a long step of a merge streams unbroken, with backpressure', async () => {
  const endless = [counter(), counter()]
  for await (const _ of merge(...endless.map((each) => () => each.frames()))([text('go')])) {
    await settle()
    break
  }
  await settle()
  for (const { seen } of endless) assert.ok(seen.closed && seen.pulled < 300)

  const pieces = (letter: string) => Array<string>(600).fill(letter)
  const retried = wrap(scripted({ text: pieces('x'), cut: true }, pieces('a')), retry({ baseDelayMs: 0 }))
  const { messages } = await start(merge(retried, scripted(pieces('b')), scripted('c')), 'go')
  assert.equal(messages.map(textOf).sort(), ['a'.repeat(600), 'b'.repeat(600), 'c'])
})

test('a merge says so when a reply stopped short', async () => {
  assert.is(
    (await start(merge(scripted('a'), scripted({ text: 'b', reason: 'max_tokens' })), 'go')).reason,
    'max_tokens',
  )
})

test('a tool result is output, so the winner of a race loses none', async () => {
  const resuming: Stage = async function* () {
    yield* [toolResult({ id: '1', name: 't' }, 'kept'), end()]
  }
  assert.is((await start(race(resuming, scripted({ hang: true })), 'go')).messages.length, 1)
})

test('the last reader can leave a shared run in the middle of a read', async () => {
  const reader = share(scripted({ hang: true })([text('go')])).reader()
  const reading = reader.next()
  await settle()
  await reader.return!()
  assert.ok((await reading).done)
})

test.run()
