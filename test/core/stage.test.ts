import {
  abort,
  answer,
  cancel,
  chain,
  collect,
  committed,
  declareFrame,
  end,
  error,
  escalate,
  event,
  fallback,
} from 'it-harness'
import {
  isParam,
  loop,
  mapInput,
  message,
  param,
  race,
  redact,
  reset,
  responseCache,
  retry,
  runTools,
} from 'it-harness'
import { stage, start, step, text, textOf, tool, toolCall, withTools, wrap, type Frame, type Stage } from 'it-harness'
import { mask } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { compaction, memorySessions } from 'it-harness/sessions'
import { replayResults } from 'it-harness/tools'
import { assertFrames, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { all, rejection, settle, typesOf } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('stage()')

const usage = { inputTokens: 3, outputTokens: 1 }
const twice = { inputTokens: 6, outputTokens: 2 }
const blocked = error({ message: 'Blocked', source: 'guard' })
const call = { id: 'a', name: 'remove', input: {} }
const exact = { exact: true }

function removal() {
  const state = { runs: 0, tools: [tool({ name: 'remove', inputSchema: {}, execute: () => ++state.runs })] }
  return state
}

for (const terminal of [blocked, abort('No'), end('blocked'), end()]) {
  for (const type of ['TEXT', 'TOOL', 'STEP']) {
    test(`${terminal.type} ${JSON.stringify(terminal.content)} from a ${type} handler keeps the calls from running`, async () => {
      const state = removal()
      const guard = stage({ [type]: (frame) => (frame.content.phase === 'input' ? frame : terminal) })
      const model = () => scripted({ text: 'a', calls: [{ name: 'remove' }], usage }, 'Done')
      const harnesses = [
        loop(chain(wrap(model(), withTools(state.tools)), guard)),
        loop(chain(model(), guard, runTools(state.tools))),
        loop(chain(model(), runTools(state.tools), guard)),
        agent({ model: model(), tools: state.tools, stages: [guard] }),
        agent({ model: model(), tools: state.tools, modelLayers: [(inner) => chain(inner, guard)] }),
      ]
      for (const harness of harnesses) {
        const result = await start(harness, 'Hi')
        assert.is(state.runs, 0)
        assert.is(result.pending, undefined)
        if (type === 'STEP') assert.equal(result.usage, usage)
      }
    })
  }
}

test('upstream is closed before the terminal is read, and what follows it in a list is dropped', async () => {
  let isClosed = false
  async function* upstream() {
    try {
      yield* [text('a'), text('b')]
    } finally {
      isClosed = true
    }
  }
  const output = stage({ TEXT: (frame) => [frame, blocked, text('late')] })(upstream())[Symbol.asyncIterator]()
  assert.equal((await output.next()).value, text('a'))
  assert.equal([(await output.next()).value, isClosed], [blocked, true])
  assert.ok((await output.next()).done)
})

test('an early END closes the calls that have gone by, unless it asks for them to run', async () => {
  const input = [toolCall(call), text('a'), text('b')]
  const ending = (terminal: Frame) => all(stage({ TEXT: () => terminal })(input))
  await assertFrames(await ending(end('blocked')), [toolCall(call), step('blocked'), 'TOOL', end('blocked')], exact)
  await assertFrames(await ending(end('tool_use')), [toolCall(call), end('tool_use')], exact)
  await assertFrames(await ending(blocked), [toolCall(call), blocked], exact)
  await assertFrames(await ending({ type: 'END' } as Frame), [toolCall(call), step('end'), 'TOOL', 'END'], exact)
})

test("the input's own terminals do not end a stream of many exchanges", async () => {
  const input = [text('a'), end(), text('b'), blocked, text('c'), end()]
  const marked = stage({ END: (frame) => [event('over'), frame, text('late')] })
  assert.equal(typesOf(await all(marked(input))), ['TEXT', 'EVENT', 'END', 'TEXT', 'ERROR', 'TEXT', 'EVENT', 'END'])
})

test('the END handler flushes at the end of the input, and adds no END', async () => {
  const flushing = stage({ END: (frame) => [text('held'), frame, text('late')] })
  assert.equal(await all(flushing([text('a')])), [text('a'), text('held')])
  assert.equal(await all(flushing([])), [text('held')])
  for (const last of [blocked, abort(), cancel()]) assert.equal(await all(flushing([last])), [last])
  assert.equal(await all(stage({ END: () => [blocked, text('late')] })([text('a')])), [text('a'), blocked])
  assert.equal(await all(stage({ END: () => {} })([text('a')])), [text('a')])
  assert.is((await collect(flushing([text('a')]))).error?.kind, 'truncated')
})

test('the usage of a dropped frame goes on the terminal, once', async () => {
  const input = [event('usage', undefined, usage), text('a'), reset({ usage }), step('end', { usage }), end()]
  const dropping = stage({ EVENT: () => null, RESET: () => [] })
  assert.equal((await all(dropping(input))).at(-1), end('end', { usage: twice }))
  const anew = stage({ EVENT: () => null, END: () => end() })
  assert.equal(await all(anew([input[0]!, end('end', { usage: { ...usage } })])), [end('end', { usage: twice })])

  // A stage that gives the usage later, as it was or in a copy, is not billed for it again.
  for (const copy of [(each) => each, structuredClone]) {
    const later = stage(() => {
      let held: Frame
      return { EVENT: (frame) => ((held = frame), null), TEXT: (frame) => [copy(held), frame] }
    })
    assert.equal((await collect(later([input[0]!, text('a'), end()]))).usage, usage)
  }
})

test('a loop keeps the usage of a model that sends no STEP', async () => {
  const model = answer(({ messages }) =>
    messages.length === 1 ? [toolCall(call), end('tool_use', { usage })] : [text('Done'), end('end', { usage })],
  )
  assert.equal((await start(loop(wrap(model, withTools(removal().tools))), 'Hi')).usage, twice)
  assert.equal((await start(loop(wrap(model, withTools(removal().tools))), 'Hi', { maxIterations: 1 })).usage, usage)
})

test("a model that reads another's reply keeps its usage", async () => {
  const first = answer(() => [text('A draft'), end('end', { usage })])
  assert.equal((await start(chain(first, scripted({ text: 'Better', usage })), 'Hi')).usage, twice)
})

const chart = declareFrame('CHART' as never, { provisional: true }) as (content: object) => Frame
const hint = declareFrame('HINT' as never, { inRequest: true }) as (content: object) => Frame
const ping = declareFrame('PING' as never) as (content: object) => Frame

test('a declared type has a handler, and a misspelt one is refused', async () => {
  const counted = stage({ CHART: ({ content }) => text(`${content.points}`) } as never)
  assert.equal(await all(counted([chart({ points: 2 })])), [text('2')])
  assert.throws(() => stage({ CHARTS: () => {} } as never), /CHARTS is not a frame type.*Did you mean CHART\?/)
  assert.throws(() => stage({ text: () => {} } as never), /Did you mean TEXT\?/)
  assert.throws(() => stage({ GRAPH: () => {} } as never), /declareFrame/)
  assert.throws(() => stage({ TEXT: 'a' } as never), /the TEXT handler must be a function, not string/)
  assert.not.throws(() => stage({ TEXT: undefined }))
  assert.match((await rejection(all(stage(() => ({ TXT() {} }) as never)([])))).message, /TXT is not a frame type/)
})

test('a type is declared in capitals, and once', () => {
  for (const type of ['chart', 'A-B', '1A', '', undefined]) assert.throws(() => declareFrame(type as never), /capitals/)
  assert.throws(() => declareFrame('TEXT'), /built-in/)
  assert.throws(() => declareFrame('CHART' as never), /other traits/)
  assert.throws(() => declareFrame('HINT' as never), /other traits/)
  assert.not.throws(() => declareFrame('CHART' as never, { provisional: true }))
})

test('a RESET retracts a declared frame only if it is provisional', async () => {
  const input = [ping({}), chart({ points: 1 }), reset(), chart({ points: 2 }), step('end'), end()]
  assert.equal(await all(committed()(input)), input.toSpliced(1, 1))
})

test('a frame that is part of the request reaches every model call, and another passes by', async () => {
  const model = scripted({ error: { kind: 'overloaded' } }, { calls: [{ name: 'remove' }] }, 'Done')
  const helper = agent({ model, tools: removal().tools, retry: { baseDelayMs: 0 } })
  const frames = await all(helper.run(['Hi', hint({ tone: 1 }), hint({ tone: 2 }), ping({})]))
  for (const { params } of model.requests) assert.equal(params.frames, [hint({ tone: 1 }), hint({ tone: 2 })])
  assert.equal([model.requests.length, typesOf(frames).filter((type) => /HINT|PING/.test(type))], [3, ['PING']])

  const seen: string[] = []
  const tap = stage({ HINT: () => void seen.push('HINT') } as never)
  await start(wrap(chain(tap, scripted('Hi')), retry()), ['Hi', hint({})])
  assert.equal(seen, ['HINT'])
})

test('declared output survives a cache and a hook, and wins a race', async () => {
  const drawing = (points: number) => answer(() => [chart({ points }), text('See.'), step('end'), end()])
  const charts = async (harness: Stage) => (await all(start(harness, 'Hi'))).filter(({ type }) => type === 'CHART')
  const cached = wrap(drawing(1), responseCache())
  for (const _ of [1, 2]) assert.equal(await charts(cached), [chart({ points: 1 })])
  const hooked = chain(agent({ model: drawing(1), hooks: { afterLLM: () => 'Look.' } }), committed())
  assert.equal(await charts(hooked), [chart({ points: 1 })])
  assert.equal(await charts(race(drawing(1), drawing(2))), [chart({ points: 1 })])
  assert.is((await start(loop(answer(() => [chart({}), end()])), 'Hi')).reason, 'end')
})

test('the usual mistakes are named', async () => {
  const model = scripted(() => 'Hi')
  const failure = async (build: () => Stage) => {
    try {
      return (await start(build(), 'Hi')).error?.message
    } catch (thrown) {
      return thrown.message
    }
  }
  const returning = (value: unknown) => () => chain(model, stage({ TEXT: () => value as never }))
  const sdkModel = { specificationVersion: 'v3', doStream() {} } as never
  const record = { remove: removal().tools[0] } as never
  const mistakes: [() => Stage, RegExp][] = [
    ...[retry, responseCache, withTools, mask, mapInput, escalate].flatMap((maker: any): [() => Stage, RegExp][] => [
      [() => wrap(model, maker), /was not called/],
      [() => agent({ model, modelLayers: [maker] }), /was not called/],
    ]),
    [() => wrap(model, fallback as never), /write wrap\(first, fallback\(second\)\)/],
    [() => agent({ model, retry: retry as never }), /was not called/],
    [() => chain(model, retry() as never), /A layer was used as a stage/],
    [() => chain(model, committed as never), /was not called/],
    [() => wrap(model, redact([/a/]) as never), /belongs in chain/],
    [returning('a'), /TEXT handler.*a bare string/],
    [returning(['a']), /a bare string/],
    [returning(Promise.resolve('a')), /a bare string/],
    [returning({ text: 'a' }), /\{ text \}/],
    [returning({ type: 'TEXT', text: 'a' }), /\{ text \}/],
    [returning({ ...text('a'), text: 'b' }), /\{ text \} beside its content/],
    [returning({ type: 'TEXT', content: 'a' }), /content\.text is not a string/],
    [returning([text({ text: 'a' } as never)]), /content\.text is not a string/],
    [returning({ type: 'text', content: { text: 'a' } }), /spelt TEXT/],
    [() => answer(() => ['Hi'] as never), /a bare string/],
    [() => retry() as never, /A layer was used as a stage/],
    [() => loop(withTools([]) as never), /A layer was used as a stage/],
    [() => (async () => [text('a')]) as never, /async function\*/],
    [() => wrap(model, [retry()] as never), /spread it/],
    [() => wrap(model, compaction() as never), /an agent's extensions/],
    [() => agent({ model, sessions: memorySessions as never }), /makes its store, was not called/],
    [() => agent({ model, toolLayers: [replayResults as never] }), /replayResults was not called/],
    [returning(1), /not number\. A frame has/],
    [returning([null]), /not null\. A frame has/],
    [() => answer(() => 'Hi' as never), /a reply is frames/],
    [() => () => model('Hi' as never), /takes frames/],
    [
      () =>
        wrap(
          model,
          mapInput(() => 'Hi' as never),
        ),
      /must return nothing/,
    ],
    [() => agent({ model, tools: record }), /not a record/],
    [() => wrap(model, withTools(record)), /not a record/],
    [() => chain(model, runTools(record)), /not a record/],
    [() => loop(Promise.resolve(model) as never), /await it first/],
    ...[(each) => agent({ model: each }), loop, chain, (each) => wrap(each, retry()), (each) => each].map(
      (build): [() => Stage, RegExp] => [() => build(sdkModel), /fromAiSdk/],
    ),
  ]
  const unnamed = []
  for (const [build, words] of mistakes) {
    const said = await failure(build)
    if (!words.test(said)) unnamed.push(`${String(build)}: ${said}`)
  }
  assert.equal(unnamed, [])
})

test('a setting that is nearly right gives one warning, which names the right one', async () => {
  const warnings: string[] = []
  const listeners = process.listeners('warning')
  process.removeAllListeners('warning').on('warning', ({ name, message }) => warnings.push(`${name}: ${message}`))
  try {
    const settings = { maxToken: 1, top_p: 1, maxSteps: 1, temprture: 1, seeds: 1, sed: 1, tenant: 1, labour: 1 }
    for (const _ of [1, 2]) await agent({ model: scripted('Hi'), settings }).run('Hi')
    await collect(scripted('Hi')([param('stop_sequence', []), param('x'.repeat(101), 1), text('Hi')]))
    await settle()
  } finally {
    process.removeAllListeners('warning')
    for (const each of listeners) process.on('warning', each)
  }
  assert.is(warnings[0], 'SettingWarning: No built-in stage reads the setting "maxToken". Did you mean "maxTokens"?')
  assert.equal(
    warnings.map((each) => /mean "(\w+)"/.exec(each)![1]),
    ['maxTokens', 'topP', 'maxIterations', 'temperature', 'seed', 'stopSequences'],
  )
})

test('mapInput sees the request and all steering, and may change or refuse them', async () => {
  const seen: unknown[] = []
  const upper = mapInput(({ messages, params }, { isSteering, request }) => {
    seen.push([isSteering, messages.map(textOf), textOf(request.messages[0]!)])
    if (messages.some((each) => textOf(each) === 'bad')) return end('blocked', { detail: 'No.' })
    if (messages.some((each) => textOf(each) === 'throw')) throw new Error('Broken')
    if (messages.some((each) => textOf(each) === 'same')) return
    return {
      params,
      messages: messages.map((each) => message({ role: 'user', content: textOf(each).toUpperCase() }).content),
    }
  })
  async function steered(...steering: (string | Frame)[]) {
    const model = scripted(() => ({ text: 'Ok', usage }))
    const run = start(wrap(loop(model), upper), 'hi')
    run.steer(steering)
    const frames = await all(run)
    return { ...(await run), frames, last: model.requests.at(-1)! }
  }
  const changed = await steered('more', param('seed', 1), event('mine'))
  assert.equal(seen, [
    [false, ['hi'], 'hi'],
    [true, ['more'], 'hi'],
  ])
  assert.equal([changed.last.messages.map(textOf), changed.last.params.seed], [['HI', 'Ok', 'MORE'], 1])
  assert.ok(changed.frames.some((frame) => frame.type === 'EVENT' && frame.content.name === 'mine'))
  assert.not(changed.frames.some((frame) => isParam(frame, 'seed')))
  assert.equal((await steered('same')).last.messages.map(textOf), ['HI', 'Ok', 'same'])

  const refused = await steered('bad')
  assert.equal([refused.reason, refused.detail, refused.usage], ['blocked', 'No.', usage])
  assert.equal(refused.messages.map(textOf), ['Ok'])
  assert.equal((await steered('throw')).error, { message: 'Broken', source: 'mapInput' })

  const model = scripted('Ok')
  assert.is((await start(wrap(model, upper), 'bad')).reason, 'blocked')
  assert.is((await collect(wrap(model, upper)([text('hi')]))).text, 'Ok')
  assert.equal(
    model.requests.map(({ messages }) => messages.map(textOf)),
    [['HI']],
  )
})

test.run()
