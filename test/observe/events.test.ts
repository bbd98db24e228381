import { answer, collect, event, fallback, HarnessError, param, text, tool, wrap } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { observe } from 'it-harness/observe'
import { fakeClock, scripted } from 'it-harness/testing'
import { once } from 'node:events'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('observe')

const usage = { inputTokens: 3, outputTokens: 4 }
const work = (execute) => tool({ name: 'work', inputSchema: { type: 'object' }, execute })
const toolThenText = () => scripted({ calls: [{ name: 'work', input: { q: 'private' } }] }, { text: 'private', usage })

function recorder(options?) {
  const events = []
  return {
    events,
    observer: observe((each) => events.push(each), options),
    types: () => events.map(({ type }) => type),
  }
}

test('pairs each attempt and each tool call, and keeps content out', async () => {
  const clock = fakeClock()
  const { events, observer, types } = recorder({ clock })
  const model = scripted(
    { error: { retryable: true } },
    { calls: [{ name: 'work', input: { q: 'private' } }] },
    { text: 'private', usage },
  )
  const tools = [work(() => clock.advance(25).then(() => 'private'))]
  const options = { model, tools, system: 'private', retry: { baseDelayMs: 1 }, extensions: [observer] }
  await agent(options).run('private', { settings: { label: 'chat' }, metadata: { user: 7 } })

  assert.is(
    types().join(' '),
    'llm.request llm.error llm.request llm.response tool.call tool.result llm.request llm.response',
  )
  assert.equal(
    events.map(({ callId }) => events.findIndex((each) => each.callId === callId)),
    [0, 0, 2, 2, 4, 4, 6, 6],
  )
  assert.instance(events[1].error, HarnessError)
  assert.equal([events[5].durationMs, 'error' in events[5]], [25, false])
  const { callId: _, time: __, ...last } = events[7]
  assert.equal(last, {
    type: 'llm.response',
    model: 'scripted',
    provider: 'scripted',
    label: 'chat',
    metadata: { user: 7 },
    durationMs: 0,
    firstTokenMs: 0,
    usage,
    reason: 'end',
  })
  assert.not.match(JSON.stringify(events), 'private')
})

test('captures copies of the content when asked', async () => {
  const { events, observer } = recorder({ capture: true })
  const model = toolThenText()
  await agent({ model, tools: [work(() => 42)], system: 'Be brief.', extensions: [observer] }).run('hi')
  assert.equal([events[0].system[0].text, events[0].tools[0].name], ['Be brief.', 'work'])
  assert.equal(events[0].messages, model.requests[0].messages)
  assert.is.not(events[0].messages[0], model.requests[0].messages[0])
  assert.equal([events[2].input, events[3].output, events[5].text], [{ q: 'private' }, 42, 'private'])
})

test('gives what a tool threw, even undefined, in an agent and by hand', async () => {
  for (const thrown of [undefined, new Error('no')]) {
    const { events, observer } = recorder()
    const execute = () => Promise.reject(thrown)
    await agent({ model: toolThenText(), tools: [work(execute)], extensions: [observer] }).run('hi')
    assert.equal(await observer.runTool({ id: 'c', name: 'work', input: {} }, execute).catch((each) => [each]), [
      thrown,
    ])
    const results = events.filter(({ type }) => type === 'tool.result')
    assert.equal(
      results.map((each) => ['error' in each, each.error === thrown, each.isError]),
      [
        [true, true, true],
        [true, true, true],
      ],
    )
  }
  const { observer, types } = recorder()
  assert.equal(
    [await observer.runTool({ id: 'c', name: 'work', input: {} }, () => 5), types()],
    [5, ['tool.call', 'tool.result']],
  )
})

test("on cancel the error is the signal's reason, whatever the model or tool does", async () => {
  const reason = { why: 'mine' }
  const stalls = [
    (stop) => ({ model: scripted(() => (stop(), { hang: true })) }),
    (stop) => ({
      model: answer(async function* () {
        await new Promise(stop)
      }),
    }),
    (stop) => ({ model: toolThenText(), tools: [work(() => new Promise(stop))] }),
  ]
  for (const stall of stalls) {
    const { events, observer } = recorder()
    const controller = new AbortController()
    await agent({ ...stall(() => controller.abort(reason)), extensions: [observer] }).run('hi', {
      signal: controller.signal,
    })
    assert.is(events.length % 2, 0)
    assert.is(events.at(-1).error, reason)
  }
})

test('as a plain layer: nothing with a fired signal, and one outcome on every other way out', async () => {
  const { events, observer, types } = recorder()
  const observed = (model, run?) => wrap(model, observer.modelLayer)([param('label', 'x'), text('hi')], run)
  await collect(observed(scripted('a'), { signal: AbortSignal.abort() }))
  assert.equal(events, [])

  const thrown = new Error('bug')
  for await (const _ of observed(scripted(['a', 'b']))) break
  await collect(observed(answer(() => [text('cut')])))
  await collect(
    observed(() => {
      throw thrown
    }),
  ).catch(() => {})
  assert.is(types().join(' '), 'llm.request llm.error '.repeat(3).trim())
  assert.equal([events[1].error.name, events[3].error.content.kind, events[5].label], ['AbortError', 'truncated', 'x'])
  assert.is(events[5].error, thrown)
})

test('names the model that answered', async () => {
  const { events, observer } = recorder()
  const first = Object.assign((...args) => scripted({ error: 'down' })(...args), {
    info: { provider: 'p', model: 'first' },
  })
  await collect(wrap(first, observer.modelLayer, fallback(scripted('ok')))([text('hi')]))
  assert.equal(
    events.map(({ model }) => model),
    ['first', 'scripted'],
  )
})

test('passes on a diagnostic once, with its content only when captured', async () => {
  const data = { problem: 'empty', attempt: 1, request: { messages: [] }, response: { text: '' } }
  const model = answer(async function* (_, run) {
    yield event('diagnostic', data)
    yield* scripted('ok')([text('hi')], run)
  })
  for (const capture of [false, true]) {
    const { events, observer } = recorder({ capture })
    await agent({ model, extensions: [observer] }).run('hi')
    await collect(wrap(model, observer.modelLayer)([text('hi')]))
    const heard = events.filter(({ type }) => type === 'llm.diagnostic')
    assert.equal(
      heard.map((each) => [each.problem, 'request' in each, 'response' in each]),
      Array(2).fill(['empty', capture, capture]),
    )
  }
})

test('a listener that throws, rejects or never returns does no harm', async () => {
  const listeners = process.listeners('warning')
  process.removeAllListeners('warning')
  const runWith = (listener) =>
    agent({ model: toolThenText(), tools: [work(() => 1)], extensions: [observe(listener)] }).run('hi')
  assert.is((await runWith(() => new Promise(() => {}))).text, 'private')
  for (const listener of [() => JSON.parse('{'), () => Promise.reject(new Error('no'))]) {
    const [[warning], result] = await Promise.all([once(process, 'warning'), runWith(listener)])
    assert.match(warning.message, 'the listener failed')
    assert.is(result.text, 'private')
  }
  for (const each of listeners) process.on('warning', each)
})

test.run()
