import {
  answer,
  chain,
  collect,
  duplex,
  end,
  error,
  fromDuplex,
  isParam,
  isToolResult,
  loop,
  mapRequest,
} from 'it-harness'
import {
  param,
  requestFrames,
  requireReply,
  retry,
  runTools,
  sleep,
  stage,
  start,
  step,
  text,
  tool,
  toolCall,
  withTools,
  wrap,
} from 'it-harness'
import type { Frame, Layer, Message, Stage } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { history, memorySessions, readSession } from 'it-harness/sessions'
import { resolveModel } from 'it-harness/models'
import { mockProvider, scripted } from 'it-harness/testing'
import { pipe } from 'it-pipe'
import * as assert from 'uvu/assert'
import { all, never, settle } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('what tools do and give')

const resultsIn = (messages: Message[]): any[] => messages.flatMap((each) => (each.role === 'tool' ? each.content : []))
const specs = ['read', 'write'].map((name) => ({ name, inputSchema: {} }))
const readOnly = (tools) => tools?.filter(({ name }) => name === 'read')
const calls = specs.map(({ name }) => ({ id: name, name, input: {} }))

const MODELS: Record<string, () => Stage> = {
  'a scripted model': () => scripted({ calls }, 'Done'),
  'a duplex': () => {
    const model = scripted({ calls }, 'Done')
    return fromDuplex(() => duplex(model))
  },
  'a model that reads its frames by itself': () => {
    const replies = [
      [...calls.map(toolCall), step('tool_use'), end('tool_use')],
      [text('Done'), end()],
    ]
    return async function* (input) {
      for await (const _ of input);
      yield* replies.shift()!
    }
  },
}

const byLayer = mapRequest(({ messages, params }) => ({
  messages,
  params: { ...params, tools: readOnly(params.tools) },
}))
const byStage = stage({
  PARAM: (frame) => (isParam(frame, 'tools') ? param('tools', readOnly(frame.content.value)) : frame),
})
const inFront: Layer = (inner) => chain(byStage, inner)

/** The first attempt fails after its request has been filtered. */
function failsOnce(): Layer {
  const failing = chain(byStage, scripted({ error: { kind: 'overloaded' } }))
  let attempts = 0
  return (inner) => answer((request, run) => (attempts++ ? inner : failing)(requestFrames(request), run))
}

for (const [name, model] of Object.entries(MODELS)) {
  test(`a tool that is filtered out does not run for ${name}`, async () => {
    const ran: string[] = []
    const tools = specs.map((spec) => tool({ ...spec, execute: () => ran.push(spec.name) }))
    const harnesses = [
      loop(wrap(model(), withTools(tools), byLayer)),
      loop(wrap(model(), withTools(tools), retry(), inFront)),
      loop(wrap(chain(byStage, model()), withTools(tools))),
      loop(wrap(chain(byStage, model()), withTools(tools), retry({ baseDelayMs: 0 }), failsOnce())),
      loop(
        wrap(
          chain(byStage, model()),
          withTools(tools),
          mapRequest((request) => structuredClone(request)),
        ),
      ),
      loop(chain(wrap(model(), byLayer), runTools(tools))),
      loop(chain(byStage, model(), runTools(tools))),
      wrap(loop(chain(model(), runTools(tools))), byLayer),
      agent({ model: model(), tools, attemptLayers: [inFront] }),
      fromDuplex(() => duplex(chain(byStage, model(), runTools(tools)))),
    ]
    for (const [index, harness] of harnesses.entries()) {
      const { messages } = await start(harness, [param('tools', specs), 'Look'])
      assert.equal(ran.splice(0), ['read'], `Harness ${index}`)
      assert.match(String(resultsIn(messages)[1]!.output), /write was not among the tools offered/)
    }
  })
}

test('no tool runs when all are taken away, or the choice is none', async () => {
  const tools = specs.map((spec) => tool({ ...spec, execute: () => assert.unreachable() }))
  const setting = (change: object) =>
    mapRequest(({ messages, params }) => ({ messages, params: { ...params, ...change } }))
  const fronts: Layer[] = [
    setting({ tools: undefined }),
    setting({ tools: [] }),
    setting({ toolChoice: 'none' }),
    (inner) => chain(stage({ PARAM: () => null }), inner),
  ]
  for (const front of fronts) {
    for (const turn of [(model) => wrap(model, withTools(tools)), (model) => chain(model, runTools(tools))]) {
      const { messages } = await start(turn(wrap(scripted({ calls }), front)), [param('tools', specs), 'Look'])
      assert.equal(
        resultsIn(messages).map(({ output }) => /not among the tools/.test(String(output))),
        [true, true],
      )
    }
  }
})

test('in a bare pipe, an approval rule that reads the request lets no call pass', async () => {
  const needsApproval = (_, { request }) => request.params.metadata?.isGuest === true
  const tools = specs.map((spec) => tool({ ...spec, needsApproval, execute: () => assert.unreachable() }))
  const { messages } = await pipe(
    [param('metadata', { isGuest: true }), text('Hi')],
    scripted({ calls }),
    runTools(tools),
    collect,
  )
  for (const { output } of resultsIn(messages)) assert.match(String(output), /join the stages with chain/)
})

const HOLDERS: Record<string, (cancel: () => void) => Stage> = {
  'obeys its signal': (cancel) =>
    stage({ TOOL: (frame, run) => (isToolResult(frame) ? (setImmediate(cancel), sleep(60_000, run!.signal)) : frame) }),
  'ignores its signal': (cancel) =>
    stage({ TOOL: (frame) => (isToolResult(frame) ? (setImmediate(cancel), never()) : frame) }),
  throws: () =>
    async function* (input) {
      for await (const frame of input)
        yield isToolResult(frame) ? await settle().then(() => assert.unreachable()) : frame
    },
  'gives an ERROR': () =>
    stage({
      TOOL: (frame) => (isToolResult(frame) ? settle().then(() => error({ message: 'No', source: 'guard' })) : frame),
    }),
  'gives an END': () => stage({ TOOL: (frame) => (isToolResult(frame) ? settle().then(() => end('blocked')) : frame) }),
}

for (const [name, holder] of Object.entries(HOLDERS)) {
  test(`a finished call is recorded, with its output withheld, behind a stage that ${name}`, async () => {
    const execute = [() => 'SECRET', () => assert.unreachable('SECRET')]
    const tools = specs.map((spec, index) => tool({ ...spec, execute: execute[index] }))
    const builds = [
      (model, held, sessions) => agent({ model, tools, stages: [held], sessions }),
      (model, held, sessions) => wrap(loop(chain(model, runTools(tools), held)), history(sessions)),
      (model, held, sessions) => wrap(chain(loop(wrap(model, withTools(tools))), held), history(sessions)),
    ]
    const attempts = builds.map(async (build) => {
      const sessions = memorySessions()
      const run = start(
        build(
          scripted({ calls }),
          holder(() => run.cancel()),
          sessions,
        ),
        [param('session', 's'), 'Pay'],
      )
      const { messages } = await run
      for (const each of [messages, (await readSession(sessions, 's')).messages]) {
        const [first, second] = resultsIn(each)
        assert.match(String(first!.output), /^The call ran and finished, but its output is withheld/)
        assert.match(String(second!.output), /^The call ran and failed, but its output is withheld/)
        assert.equal([first!.isError, second!.isError], [undefined, true])
      }
    })
    await Promise.all(attempts)
  })
}

test('a finished call is recorded behind a tool layer or a hook that fails', async () => {
  const tools = [tool({ ...specs[0]!, execute: () => 'SECRET' })]
  const failing = () => assert.unreachable('The log is full')
  for (const parts of [
    { hooks: { afterTool: failing } },
    { toolLayers: [(next) => (call, context) => next(call, context).then(failing)] },
  ]) {
    const { messages } = await agent({
      model: scripted({ calls: [calls[0]!] }, 'Ok'),
      tools,
      ...(parts as object),
    }).run('Go')
    assert.is(resultsIn(messages)[0]!.output, 'The call ran and finished, but its output is withheld: The log is full.')
  }
})

async function outputFor(execute: () => unknown) {
  const run = start(wrap(scripted({ calls: [calls[0]!] }), withTools([tool({ ...specs[0]!, execute })])), 'Go')
  const frames = await all(run)
  const { output, isError } = resultsIn((await run).messages)[0]!
  const progress = frames.flatMap((frame: Frame) => (frame.type === 'EVENT' ? [(frame.content.data as any).value] : []))
  return { output, isError, progress }
}

test('a value that JSON cannot hold keeps its meaning', async () => {
  class Point {
    x = 1
  }
  class Bag {
    *[Symbol.iterator]() {
      yield 1
    }
  }
  const raw = (JSON as any).rawJSON?.('7300000000000000123') ?? '7300000000000000123'
  const pairs: [unknown, string][] = [
    [[NaN, Infinity, -Infinity], '["NaN","Infinity","-Infinity"]'],
    [new Map([['a', new Set([1])]]), '{"a":[1]}'],
    [
      new Map<unknown, number>([
        [1, 2],
        ['a', 3],
      ]),
      '[[1,2],["a",3]]',
    ],
    [[new Date(0), new Date(NaN), null], '["1970-01-01T00:00:00.000Z","Invalid Date",null]'],
    [Object.assign(new RangeError('Far'), { code: 7 }), '{"code":7,"name":"RangeError","message":"Far"}'],
    [[/a/g, Object(1), Object('a'), Object(true), Object(NaN)], '["/a/g",1,"a",true,"NaN"]'],
    [[Uint8Array.of(1), new Point(), new Bag(), {}, Object.create(null)], '[[1],{"x":1},[1],{},{}]'],
    [{ a: 1, method() {}, absent: undefined }, '{"a":1}'],
    [{ [Symbol.toStringTag]: 'Row', a: 1 }, '{"a":1}'],
    [{ id: raw }, '{"id":"7300000000000000123"}'],
    [undefined, ''],
  ]
  for (const [value, json] of pairs)
    assert.equal(await outputFor(() => value), { output: json, isError: undefined, progress: [] })
})

test('any other is an error result that says why', async () => {
  class Hidden {
    #state = 1
    read() {
      return this.#state
    }
  }
  const cycle: any = {}
  cycle.self = cycle
  const pairs: [unknown, RegExp][] = [
    [{ id: 1n }, /"id" is a bigint/],
    [Object(1n), /it is a bigint/],
    [[Symbol('a')], /"0" is a symbol/],
    [[() => {}], /"0" is a function/],
    [() => {}, /it is a function/],
    [{ later: Object.assign(Promise.resolve(), { id: 1 }) }, /"later" is a Promise/],
    [{ rows: { async *[Symbol.asyncIterator]() {} } }, /"rows" is a stream/],
    [new Map().keys(), /Map Iterator/],
    [new ArrayBuffer(1), /ArrayBuffer/],
    [new Hidden(), /it is a Hidden/],
    [cycle, /circular/],
  ]
  for (const [value, why] of pairs) {
    const { output, isError } = await outputFor(() => value)
    assert.ok(isError)
    assert.match(String(output), /^The tool ran, but its result is not JSON/)
    assert.match(String(output), why)
  }
})

test("a generator's values are progress, and the last is the result", async () => {
  async function* steps(last: () => unknown) {
    yield 'a'
    yield new Set([1])
    return last()
  }
  assert.equal(await outputFor(() => steps(() => {})), { output: '[1]', isError: undefined, progress: ['a', [1]] })
  assert.is((await outputFor(() => steps(() => 'b'))).output, 'b')
  assert.equal(await outputFor(() => steps(() => assert.unreachable('No'))), {
    output: 'No',
    isError: true,
    progress: ['a', [1]],
  })
})

test('an empty reply, or a stop for a call that is not there, is no success', async () => {
  const tools = [tool({ ...specs[0]!, execute: () => 'Found' })]
  const calling = { calls: [calls[0]!] }
  const usage = { inputTokens: 1, outputTokens: 0 }
  const outcome = async (...lines) => {
    const { reason, error } = await start(loop(wrap(scripted(...lines), withTools(tools))), 'Hi')
    return error?.message ?? reason
  }
  for (const empty of ['', ' \n', { reasoning: 'Hm' }]) assert.match(await outcome(empty), /empty reply/)
  assert.match(await outcome({ reason: 'tool_use' }), /gave no call/)
  assert.match(await outcome(calling, { reason: 'tool_use' }), /gave no call/)
  assert.is(await outcome(calling, ''), 'end')
  assert.is(await outcome({ reason: 'refusal' }), 'refusal')
  assert.is(await outcome({ text: 'a', reason: 'pause' }, ''), 'end')
  assert.equal((await start(loop(answer(() => [end('end', { usage })])), 'Hi')).usage, usage)
  assert.is((await start(loop(answer(() => [end('end', { output: 0 })])), 'Hi')).output, 0)

  for (const build of [(model) => agent({ model }), (model) => wrap(model, requireReply())]) {
    const again = await start(build(scripted({ usage }, { text: 'I will.', reason: 'tool_use', usage }, 'Ok')), 'Hi')
    assert.equal([again.text, again.messages.length, again.usage.inputTokens], ['Ok', 1, 2])
    assert.is((await start(build(scripted(() => '')), 'Hi')).error?.kind, 'empty_reply')
  }
})

test('a first reply with only reasoning is asked for again, though the provider signed it', async () => {
  for (const name of [
    'anthropic/claude-sonnet-5-6',
    'openai/gpt-5.6',
    'deepseek/deepseek-v4-pro',
    'gemini/gemini-3-flash',
  ]) {
    const { fetch } = mockProvider({ reasoning: 'Hm.' }, 'Yes.').strict()
    assert.is((await agent({ model: resolveModel(name, { apiKey: 'any', fetch }) }).run('Hi')).text, 'Yes.', name)
  }
})

test.run()
