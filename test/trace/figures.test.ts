import {
  answer,
  askApproval,
  chain,
  collect,
  event,
  fallback,
  loop,
  reask,
  redact,
  requestFrames,
  retry,
  sleep,
  stage,
  start,
  subAgent,
  text,
  textOf,
  withTools,
  wrap,
} from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { compaction, memorySessions } from 'it-harness/sessions'
import { fakeClock, inspectTrace, scripted, traceTo } from 'it-harness/testing'
import { readFileSync, writeFileSync } from 'node:fs'
import * as assert from 'uvu/assert'
import { diffText } from '../../src/trace/text-diff.ts'
import { suite } from '../support/suite.ts'
import { changesIn, define, newFile, stepsIn, timelineOf, traced, viewOf } from './scenario.ts'

const test = suite('what the inspector says of a run')

const CAPTURE = { capture: true }
const used = (inputTokens, outputTokens = 1) => ({ inputTokens, outputTokens })
const busy = { status: 529, message: 'Overloaded' }
const fail = (message) => () => {
  throw new Error(message)
}
const outcomesIn = (file) => viewOf(file).runs.map(({ status, problem }) => [status, problem])
const calling = (name, input = {}) => ({ calls: [{ name, input }] })

test('a throw anywhere fails the run with its message', async () => {
  const boom = fail('Boom')
  const hooks = ['beforeTurn', 'beforeContext', 'beforeLLM', 'afterLLM', 'beforeResponse', 'afterTurn']
  const parts = [
    ...hooks.map((name) => ({ hooks: { [name]: boom } })),
    ...['TEXT', 'STEP', 'END'].map((type) => ({ stages: [stage({ [type]: boom })] })),
    { layers: [() => answer(boom)] },
    { model: answer(boom) },
  ]
  for (const part of parts) {
    const file = await traced({ model: scripted('Hello.'), ...part })
    assert.equal([outcomesIn(file), changesIn(file)], [[['failed', 'Boom']], []])
    assert.match(timelineOf(file), /end +\[failed\] .*Boom\n$/)
  }
})

test('tokens that a throw kept from the result are told apart', async () => {
  const file = await traced({ model: scripted({ text: 'a', usage: used(9) }), stages: [stage({ STEP: fail('Boom') })] })
  assert.equal([viewOf(file).totals.Tokens, viewOf(file).totals['Tokens not counted']], [undefined, '9 in, 1 out'])
})

test('every other way to end has its status', async () => {
  const tools = [define('pay', () => 'Paid', { needsApproval: true }), define('look', () => 'Seen')]
  const endOf = async (options, use?) => outcomesIn(await traced({ tools, ...options }, use))[0]
  assert.equal(await endOf({ model: scripted(calling('pay')) }), ['pending', 'It waits for pay'])
  assert.is((await endOf({ model: scripted(calling('look')), maxIterations: 1 }))[0], 'stopped')
  assert.equal(await endOf({ model: scripted({ error: 'No' }), hooks: { onError: () => 'Sorry.' } }), ['ok', undefined])
  const leave = async (helper) => {
    for await (const _ of helper.run('Hi')) break
  }
  assert.is((await endOf({ model: scripted(['a', 'b']) }, leave))[0], 'cancelled')
})

test('a process that is killed after any line leaves an unfinished run, and no change', async () => {
  const model = scripted(
    { text: ['Once ', 'sk-'], error: busy },
    { text: ['Let ', 'sk-', ' see'], ...calling('look') },
    'Done.',
  )
  const options = () => ({
    model: model.fresh(),
    tools: [define('look', () => 1)],
    stages: [redact(/sk-\d+/)],
    retry: { baseDelayMs: 0 },
  })
  for (const capture of [true, false]) {
    const file = await traced(options(), undefined, { capture })
    const lines = readFileSync(file, 'utf8').trim().split('\n')
    for (let kept = 2; kept < lines.length - 1; kept++) {
      writeFileSync(file, lines.slice(0, kept).join('\n'))
      assert.equal([outcomesIn(file)[0][0], changesIn(file)], ['unfinished', []], `after line ${kept}`)
    }
  }
})

test('a failed attempt inside the model is a call of its own', async () => {
  const failing = () => ({ text: 'Half a', error: busy, usage: used(5) })
  const models = [
    () => wrap(scripted(failing()), fallback(scripted({ text: 'Whole.', usage: used(7) }))),
    () => wrap(scripted(failing(), { text: 'Whole.', usage: used(7) }), retry({ baseDelayMs: 1 })),
  ]
  for (const model of models) {
    const file = await traced({ model: model() })
    assert.equal(
      stepsIn(file, 'model').map(({ status, sections }) => [status, sections.Reply, sections.Error]),
      [
        ['failed', 'Half a', 'Overloaded'],
        [undefined, 'Whole.', ''],
      ],
    )
    assert.match(timelineOf(file), 'Tokens: 12 in, 2 out\nModel calls: 2\nTool calls: 0\nRetries: 1')
    assert.equal(changesIn(file), [])
  }
})

test('a reply that a layer rejects, steering and a summary are no changes', async () => {
  const picky = reask(({ text }) => (text === 'Bad' ? { problem: 'Not that' } : undefined))
  const rejected = await traced({ model: scripted('Bad', 'Good'), modelLayers: [picky] }, undefined, CAPTURE)
  assert.equal([changesIn(rejected), viewOf(rejected).totals.Retries], [[], '1'])

  const steer = { afterLLM: ({ text }, { steer }) => (text === 'One' ? void steer('And?') : undefined) }
  const steered = await traced({ model: scripted('One', 'Two'), hooks: steer })
  assert.equal(
    [changesIn(steered), stepsIn(steered, 'event').map(({ summary }) => summary.includes('And?'))],
    [[], [true]],
  )

  const long = 'word '.repeat(400)
  const options = {
    model: scripted(() => 'Noted.'),
    sessions: memorySessions(),
    extensions: [compaction({ contextWindowSize: 2000 })],
  }
  const compacted = await traced(options, async (helper) => {
    for (let turn = 0; turn < 6; turn++) await helper.run(`${turn} ${long}`, { session: 'a' })
  })
  assert.match(timelineOf(compacted), /event +compaction[^]*Message 0 has changed/)
  assert.equal(changesIn(compacted), [])
})

test("a hook's rewrite is its own change, and no retry", async () => {
  for (const name of ['afterLLM', 'beforeResponse']) {
    const options = (trace) => ({
      model: scripted(['It is ', 'red.']),
      hooks: { [name]: () => 'It is blue.' },
      stages: [redact(/x\d/), trace.tap('next')],
    })
    const file = await traced(options, undefined, CAPTURE)
    assert.equal([changesIn(file), viewOf(file).totals.Retries], [[`${name} hook  "red." became "blue."`], '0'])
    // Without capture, the old words are known only if they streamed.
    const words = name === 'afterLLM' ? '"red." became "blue."' : '"‹10 characters, not kept›" became "It is blue."'
    assert.equal(changesIn(await traced(options)), [`${name} hook  ${words}`])
  }
  const both = (trace) => ({
    model: scripted('a b'),
    hooks: { afterLLM: () => 'a c' },
    stages: [redact('a'), trace.tap('redact')],
  })
  assert.equal(changesIn(await traced(both, undefined, CAPTURE)), [
    'afterLLM hook  "b" became "c"',
    'model → redact  "a" became "[REDACTED]"',
  ])
  const recovered = { model: scripted({ text: 'Half', error: 'No' }), hooks: { onError: () => 'Sorry.' } }
  assert.equal(changesIn(await traced(recovered)), ['onError hook  answered "Sorry."'])
  const same = { model: scripted(['a', 'b']), hooks: { afterLLM: () => 'ab' }, stages: [redact(/x\d/)] }
  assert.equal(changesIn(await traced(same)), [])
})

test("a tool's time leaves out its wait for approval, wherever that is asked", async () => {
  for (const isOutside of [false, true]) {
    const clock = fakeClock()
    const approve = () => sleep(9000, undefined, clock).then(() => true)
    const pay = define('pay', () => sleep(200, undefined, clock), { needsApproval: true })
    const options = {
      model: scripted(calling('pay'), 'Done.'),
      tools: [pay],
      clock,
      timeoutMs: false,
      idleTimeoutMs: false,
    }
    const asking = isOutside ? { toolLayers: [askApproval(approve)] } : { approve }
    const file = await traced({ ...options, ...asking }, (helper) => clock.run(helper.run('Hi')), { clock })
    assert.match(
      timelineOf(file),
      /Tool calls: 1\n[^]*pay {2}200 ms · waited 9\.00 s for (the approval of pay|a decision)/,
    )
  }
})

test('a tool shows what it ran with, and malformed arguments as they were written', async () => {
  const double = (next) => (call, context) => next({ ...call, input: { n: call.input.n * 2 } }, context)
  const options = () => ({
    model: scripted(
      {
        calls: [
          { name: 'add', input: { n: 1 } },
          { name: 'gone', malformed: '{"n": oops' },
        ],
      },
      'Done.',
    ),
    tools: [define('add', ({ n }) => n)],
    hooks: {
      beforeTool: ({ name }) => (name === 'add' ? { input: { n: 20 } } : undefined),
      afterTool: ({ name }) => (name === 'add' ? { output: 'hidden' } : undefined),
    },
  })
  const extensions = [
    {
      name: 'double',
      toolLayers: [(next) => (call, context) => (call.name === 'add' ? double(next) : next)(call, context)],
    },
  ]
  const file = await traced({ ...options(), extensions }, undefined, CAPTURE)
  const [add, gone] = stepsIn(file, 'tool')
  assert.match(add.summary, '{"n":40}')
  assert.equal([add.sections.Output, add.sections['Output before hooks and stages']], ['hidden', '40'])
  assert.match(gone.summary, 'not JSON: {"n": oops')
  assert.equal(changesIn(file), ['beforeTool hook  "1" became "20"', 'afterTool hook  "40" became "hidden"'])

  const [unknown, malformed] = stepsIn(await traced(options()), 'tool')
  assert.match(unknown.summary, 'not kept› · asked as {"n":1}')
  assert.match(malformed.summary, 'not JSON: {"n": oops')
})

test('a sub-agent is nested and counted once, traced or not, in an agent or by hand', async () => {
  const inner = (extensions) =>
    subAgent({
      name: 'scout',
      agent: agent({
        model: scripted({ ...calling('look'), usage: used(10) }, { text: 'Found.', usage: used(20) }),
        tools: [define('look', () => 1)],
        extensions,
      }),
    })
  const model = () =>
    scripted({ ...calling('scout', { task: 'Go' }), usage: used(100) }, { text: 'Done.', usage: used(200) })
  const byHand = newFile()
  const trace = traceTo(byHand)
  await start(wrap(loop(wrap(model(), withTools([inner([trace])]), trace.modelLayer)), trace.runLayer), 'Hi')
  trace.close()
  const files = [
    byHand,
    await traced({ model: model(), tools: [inner([])] }),
    await traced((trace) => ({ model: model(), tools: [inner([trace])] })),
    await traced((trace) => ({ model: model(), tools: [inner([trace])] }), undefined, CAPTURE),
    new URL('fixtures/sub-agent-v1.jsonl', import.meta.url).pathname,
  ]
  for (const file of files) {
    assert.match(timelineOf(file), 'Tokens: 330 in, 4 out\nModel calls: 4\nTool calls: 2')
    assert.equal(
      viewOf(file).runs.map(({ steps }) => steps.map(({ kind, depth = 0 }) => ' '.repeat(depth) + kind).join()),
      ['model,tool, agent, model, tool, model, end,model,end'],
    )
    assert.match(timelineOf(file), 'scout  2 model calls · 1 tool call · answered "Found."')
  }
})

test('a run inside a tool that keeps its usage to itself still counts', async () => {
  const file = await traced((trace) => {
    const inner = agent({ model: scripted({ text: 'Inner', usage: used(10) }), extensions: [trace] })
    const ask = define('ask', async (_, { run }) => (await start(inner, 'Go', { parent: run })).text)
    return { model: scripted({ ...calling('ask'), usage: used(1) }, 'Done.'), tools: [ask] }
  })
  assert.equal([viewOf(file).runs.length, viewOf(file).totals.Tokens], [1, '11 in, 2 out'])
})

test("without capture it holds nothing that a parent's guard, an outer layer or an inner one removed", async () => {
  const hide = redact(/QZ\d/)
  const hideRequest = (inner) =>
    answer((request, run) =>
      inner(JSON.parse(JSON.stringify([...(requestFrames(request) as any)]).replaceAll('QZ3', '')), run),
    )
  const options = (trace) => {
    const inner = agent({ model: scripted(({ messages }) => `${textOf(messages[0])} QZ2`), extensions: [trace] })
    return {
      model: scripted(calling('scout', { task: 'Use QZ1' }), 'So QZ4'),
      tools: [subAgent({ name: 'scout', agent: inner })],
      stages: [redact(/QZ[12]/)],
      layers: [(inner) => chain(inner, hide)],
      extensions: [{ name: 'late', attemptLayers: [hideRequest] }],
    }
  }
  const file = await traced(options, (helper) => helper.run('Mine is QZ3'))
  assert.not.match(readFileSync(file, 'utf8'), 'QZ')
  assert.match(timelineOf(file), 'answered "Use [REDACTED] [REDACTED]"')
})

test('each edit is marked alone, in any script', () => {
  const edits = (was, is) => diffText(was, is).edits.map(({ removed, added }) => [removed, added])
  assert.equal(edits('Write to a@b.c or else to d@e.f now', 'Write to [X] or else to [X] now'), [
    ['a@b.c', '[X]'],
    ['d@e.f', '[X]'],
  ])
  assert.equal(edits('{"a":"one","bee":"two"}', '{"a":"1","bee":"2"}'), [
    ['one', '1'],
    ['two', '2'],
  ])
  assert.equal(
    edits('私の電話番号は0312345678です。東京に住んでいます。', '私の電話番号は[X]です。大阪に住んでいます。'),
    [
      ['0312345678', '[X]'],
      ['東京', '大阪'],
    ],
  )
  assert.equal(edits('a 👍 b', 'a 👎 b'), [['👍', '👎']])
})

test('each run has its cost, and none where a model has no price', async () => {
  const model = scripted(
    { error: busy, usage: used(1000, 0) },
    { text: 'a', usage: used(2000, 100) },
    { text: 'b', usage: used(500, 0) },
  )
  const file = await traced({ model, retry: { baseDelayMs: 0 } }, async (helper) => [
    await helper.run('One'),
    await helper.run('Two'),
  ])
  const timeline = inspectTrace(file, { prices: { scripted: { input: 10, output: 100 } } }).timeline()
  assert.match(timeline, /Cost: 0\.0450\n[^]*\[ok\] {2}"One".* cost 0\.0400\n[^]*\[ok\] {2}"Two".* cost 0\.0050\n/)
  assert.not.match(inspectTrace(file, { prices: {} }).timeline(), /cost/i)
})

test('a request is shown as the model got it, with what changed, the cache break, a cut and a repair', async () => {
  let calls = 0
  const repair = (inner) =>
    answer(async function* ({ messages, params }, run) {
      if (++calls === 3) yield event('repair', { kind: 'setting', message: 'Left out the temperature' })
      yield* inner(
        requestFrames({
          messages,
          params: calls < 3 ? params : { ...params, temperature: undefined, system: 'Be long.' },
        }),
        run,
      )
    })
  const model = scripted(calling('read'), calling('read'), 'Done.')
  const options = {
    model,
    system: 'Be brief.',
    settings: { temperature: 1 },
    maxResultBytes: 100,
    modelLayers: [repair],
  }
  const file = await traced({ ...options, tools: [define('read', () => 'x'.repeat(5000))] }, undefined, CAPTURE)
  const { requests } = viewOf(file)
  const cut = 'The result of read was cut: the whole has 5,000 bytes.'
  assert.equal(
    requests.map(({ notes }) => notes),
    [
      [],
      ['2 new messages since the call before.', cut],
      [
        '2 new messages since the call before.',
        'The system prompt has changed.',
        'temperature was 1, and is unset.',
        cut,
      ],
    ],
  )
  assert.equal(
    requests.map(({ cacheBreak }) => cacheBreak?.change.edits),
    [undefined, undefined, [{ lead: 'Be ', removed: 'brief.', added: 'long.' }]],
  )
  assert.equal(
    stepsIn(file, 'model').map(({ notes }) => notes),
    [undefined, undefined, ['repair: Left out the temperature']],
  )
})

test("the agent's own repair is noted on the call that it mended", async () => {
  const refusal = { error: { status: 400, message: 'No images', refusal: { cause: 'attachment' } } }
  const picture = { role: 'user', content: [{ type: 'image', mediaType: 'image/png', data: 'AAAA' }] }
  const file = await traced(
    { model: scripted(refusal, 'I cannot see it.') },
    (helper) => helper.run([picture, 'Look']),
    CAPTURE,
  )
  const [refused, mended] = stepsIn(file, 'model')
  assert.equal([refused.status, refused.notes, changesIn(file)], ['failed', undefined, []])
  assert.match(mended.notes![0], /^repair: /)
  assert.is(viewOf(file).requests[mended.request!].cacheBreak!.index, 0)
})

test('a call that waited inside a sub-agent counts once', async () => {
  const file = await traced((trace) => {
    const tools = [define('pay', () => 1, { needsApproval: true })]
    const clerk = subAgent({
      name: 'clerk',
      agent: agent({ model: scripted(calling('pay'), 'Paid.'), tools, extensions: [trace] }),
    })
    return { model: scripted(calling('clerk', { task: 'Pay' }), 'Done.'), tools: [clerk], approve: () => true }
  })
  assert.match(timelineOf(file), 'Model calls: 4\nTool calls: 2')
})

test('a trace grows with the conversation, and not with its square', async () => {
  async function textAfter(turns) {
    const options = { model: scripted(() => 'Noted.'), system: 'Take notes.', sessions: memorySessions() }
    const use = async (helper) => {
      for (let turn = 0; turn < turns; turn++)
        await Promise.all(['a', 'b'].map((session) => helper.run(`${session}${turn}!`, { session })))
    }
    return readFileSync(await traced(options, use, { ...CAPTURE, clock: fakeClock() }), 'utf8')
  }
  const [short, long] = [await textAfter(8), await textAfter(24)]
  assert.equal([long.split('a0!').length, long.split('Take notes.').length], [2, 2])
  assert.ok(long.length < short.length * 3.1)
})

test('a tap in a bare pipe tells of a throw before it', async () => {
  const file = newFile()
  const { tap, close } = traceTo(file)
  await collect(chain(stage({ TEXT: fail('Boom') }), tap('after'))([text('a')])).catch(() => {})
  close()
  assert.equal(outcomesIn(file), [['failed', 'Boom']])
})

test.run()
