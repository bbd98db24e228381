import {
  answer,
  chain,
  collect,
  end,
  error,
  loop,
  mapRequest,
  param,
  stage,
  start,
  text,
  wrap,
  type Layer,
  type Stage,
} from 'it-harness'
import { scripted } from 'it-harness/testing'
import { pipe } from 'it-pipe'
import * as assert from 'uvu/assert'
import { all, never, rejection, shown, typesOf } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('composition')
const append = (suffix: string) => stage({ TEXT: ({ content }) => text(content.text + suffix) })

test('a handler keeps, drops, replaces or multiplies a frame', async () => {
  const each = stage({
    TEXT: async ({ content }) =>
      ({ keep: undefined, drop: null, one: text('1'), two: [text('2'), text('2')] })[content.text],
  })
  assert.is(shown(await all(each(['keep', 'drop', 'one', 'two'].map(text)))), 'keep122')
})

test('state belongs to one call', async () => {
  const number = stage(() => {
    let count = 0
    return { TEXT: () => text(String(++count)) }
  })
  const twice = await Promise.all([1, 2].map(() => all(number([text('a'), text('b')]))))
  assert.equal(twice.map(shown), ['12', '12'])
})

test('mistakes throw where the stage is built', () => {
  assert.throws(() => stage({ text: () => {} } as never), /text is not a frame type/)
  assert.throws(() => chain(Promise.resolve() as never), /await it first/)
  assert.throws(() => wrap(scripted(), append('!') as never), /belongs in chain/)
  assert.throws(() => chain(mapRequest((request) => request) as never)([]), /A layer was used as a stage/)
})

test('chain runs left to right, in a bare pipe too', async () => {
  const result = await pipe([text('hi')], chain(scripted('a'), append('b'), append('c')), collect)
  assert.is(result.text, 'abc')
})

test('the first layer is outermost, and the model stays named', async () => {
  const layer =
    (suffix: string): Layer =>
    (inner) =>
      chain(inner, append(suffix))
  const wrapped = wrap(
    scripted('a'),
    layer('outer'),
    layer('inner'),
    mapRequest((request) => request),
  )
  assert.is((await collect(wrapped([text('hi')]))).text, 'ainnerouter')
  assert.is(wrapped.info?.provider, 'scripted')
})

test('a request ends at its END, and a failed one is not answered', async () => {
  const model = scripted('a')
  await all(model([param('temperature', 0), text('one '), text('two'), end(), text('three')]))
  assert.equal(model.requests, [
    { params: { temperature: 0 }, messages: [{ role: 'user', content: [{ type: 'text', text: 'one two' }] }] },
  ])
  assert.equal(typesOf(await all(model([text('x'), error({ message: 'bad', source: 'input' })]))), ['ERROR'])
  assert.is(model.requests.length, 1)
})

test('a malformed request is an ERROR that names the cause', async () => {
  const { error } = await collect(
    scripted('a')([{ type: 'MESSAGE', content: { role: 'system', content: 'x' } } as never]),
  )
  assert.match(error!.message, /"system" setting/)
  assert.match((await rejection(collect(scripted('a')('hi' as never)))).message, /takes frames/)
})

test('a loop goes on after a pause, up to its cap', async () => {
  const model = scripted(() => ({ text: '.', reason: 'pause' }))
  const frames = await all(loop(model)([param('maxIterations', 3), text('go')]))
  assert.equal(
    [model.requests.length, frames.filter(({ type }) => type === 'END')],
    [
      3,
      [end('max_iterations', { detail: 'The run stopped unfinished, at its limit of 3 model calls (maxIterations)' })],
    ],
  )
})

test('steering is answered, and is refused once the run has ended', async () => {
  const model = scripted('first', 'second')
  const run = start(loop(model), 'go')
  for await (const frame of run)
    if (frame.type === 'TEXT' && frame.content.text === 'first') run.steer(['more', param('maxTokens', 5)])
  const { messages } = await run
  assert.equal(
    messages.map(({ role }) => role),
    ['assistant', 'user', 'assistant'],
  )
  assert.equal(
    model.requests.map(({ params }) => params.maxTokens),
    [undefined, 5],
  )
  assert.not(run.steer('late'))
})

test('steering that a cancel overtakes follows the interrupted reply', async () => {
  const run = start(loop(scripted({ text: 'a', calls: [{ name: 't' }], hang: true })), 'go')
  for await (const frame of run)
    if (frame.type === 'TOOL' && frame.content.phase === 'call' && run.steer('x')) run.cancel()
  assert.equal((await run).messages, [
    { role: 'assistant', content: [{ type: 'text', text: 'a' }], interrupted: true },
    { role: 'user', content: [{ type: 'text', text: 'x' }] },
  ])
})

test('steering closes the calls that would have been left pending', async () => {
  const run = start(loop(scripted({ calls: [{ name: 't' }] }, 'ok')), 'go')
  run.steer('never mind')
  const { messages, pending, reason } = await run
  assert.equal(
    [messages.map(({ role }) => role), pending, reason],
    [['assistant', 'tool', 'user', 'assistant'], undefined, 'end'],
  )
})

test('the reply of a model that sends no STEP is final before steering', async () => {
  const run = start(loop(answer(() => [text('a'), end()])), 'go')
  run.steer('more')
  assert.equal((await run).messages[0], { role: 'assistant', content: [{ type: 'text', text: 'a' }] })
})

test('a run settles when its stage ignores the signal', async () => {
  const deaf: Stage = async function* () {
    yield text('shown')
    await never()
  }
  const run = start(deaf, 'go')
  for await (const _ of run) run.cancel()
  const result = await run
  assert.equal([result.reason, result.text], ['aborted', 'shown'])
})

test('a throw is an error result under start, and a rejection in a bare pipe', async () => {
  const broken = answer(() => {
    throw new Error('bug')
  })
  assert.is((await start(broken, 'go')).error?.message, 'bug')
  assert.is((await rejection(collect(broken([text('go')])))).message, 'bug')
})

test.run()
