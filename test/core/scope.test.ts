import { answer, chain, childRun, collect, createLifecycleWrapper, deadline, delegate, duplex, end } from 'it-harness'
import { forward, fromDuplex, LINEAGE, listenForWaits, loop, merge, message, nextExchange, param } from 'it-harness'
import {
  requestFrames,
  retry,
  runTools,
  scopeKey,
  settle as settleWork,
  stage,
  start,
  step,
  subAgent,
} from 'it-harness'
import { superviseRun, text, textOf, tool, whileWaiting, withTools, wrap } from 'it-harness'
import type { Layer, Run, Stage } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { history, memorySessions, readSession } from 'it-harness/sessions'
import { fakeClock, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { all, deferred, never, rejection, settle } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite("a run's scope and its owner")

const KEY = scopeKey<string>('test')
const work = tool({ name: 'work', inputSchema: {}, execute: () => 'Done' })
const endless = () => scripted(() => ({ calls: [{ name: 'work' }] }))
const working = (model: Stage) => loop(wrap(model, withTools([work])))
const ownSignal: Layer = (inner) => (input, run) => inner(input, { ...run, signal: AbortSignal.any([run!.signal]) })
const done = [text('Done'), step('end'), end()]

test('a key provides inward, and keeps state for one run', () => {
  const run = childRun(undefined, { context: 'user' })
  const inner = KEY.provide(run, 'a')
  assert.equal([KEY.get(run), KEY.get(inner), KEY.get(KEY.provide(inner, 'b'))], [undefined, 'a', 'b'])
  assert.equal([inner.scope.id, inner.scope.context, inner.signal], [run.scope.id, 'user', run.signal])
  assert.is(scopeKey('test').get(inner), undefined)
  assert.equal([KEY.state(inner, () => 'first'), KEY.state(run, () => 'second')], ['first', 'first'])
  assert.is(
    KEY.state(childRun(run), () => 'own'),
    'own',
  )
  for (const bare of [undefined, { signal: run.signal }]) {
    assert.equal([KEY.get(bare), KEY.state(bare, () => 'shared')], [undefined, undefined])
    assert.is(KEY.get(KEY.provide(bare, 'a')), 'a')
  }
})

test('a child run has its own id and signal, and the gate and the inbox only when asked', () => {
  const [outer, own] = [new AbortController(), new AbortController()]
  const base = childRun(undefined, { signal: outer.signal, context: 1 })
  const count = {} as never
  const parent = KEY.provide(
    { ...base, scope: { ...base.scope, count }, gate: () => true, inbox: { take: () => [] } },
    'a',
  )
  const child = childRun(parent, { signal: own.signal })
  assert.equal([child.gate, child.inbox, child.scope.count], [undefined, undefined, undefined])
  assert.equal([child.scope.context, KEY.get(child), child.scope.parent?.id], [1, 'a', parent.scope.id])
  assert.is.not(child.scope.id, parent.scope.id)
  const sharing = childRun(parent, { gate: true, inbox: true, context: 2 })
  assert.ok(sharing.gate === parent.gate && sharing.inbox === parent.inbox && sharing.scope.count === count)
  assert.is(sharing.scope.context, 2)
  own.abort()
  assert.equal([child.signal.aborted, parent.signal.aborted, sharing.signal.aborted], [true, false, false])
  outer.abort()
  assert.ok(sharing.signal.aborted)
  assert.not(childRun(undefined, { gate: true, inbox: true }).signal.aborted)
})

test('the context reaches stages, layers, tools, hooks and sub-agents, and no model or store', async () => {
  const context = { secret: 'hunter2' }
  const seen: Record<string, unknown> = {}
  const see = (name: string, value: unknown) => void (seen[name] = value)
  const peek = (name: string) => tool({ name, inputSchema: {}, execute: (_, given) => see(name, given.context) })
  const models = [
    scripted({ calls: [{ name: 'inner' }] }, 'Ok'),
    scripted({ calls: [{ name: 'outer' }, { name: 'sub', input: { task: 'Go' } }] }, 'Ok'),
  ]
  const sub = subAgent({ name: 'sub', agent: agent({ model: models[0]!, tools: [peek('inner')] }) })
  const sessions = memorySessions()
  const run = agent({
    model: models[1]!,
    sessions,
    tools: [peek('outer'), sub],
    layers: [ownSignal],
    modelLayers: [
      (inner) => (input, own) => (see('layer', own?.scope?.context), see('id', own?.scope?.id), inner(input, own)),
    ],
    stages: [stage({ END: (_, own) => see('stage', own?.scope?.context) })],
    hooks: { beforeTool: (_, given) => see('hook', given.context) },
  }).run('Hi', { context, session: 's' })
  const frames = await all(run)
  for (const name of ['inner', 'outer', 'layer', 'stage', 'hook']) assert.is(seen[name], context, name)
  assert.is(seen.id, run.id)
  assert.not.match(
    JSON.stringify([frames, models.map(({ requests }) => requests), await readSession(sessions, 's')]),
    'hunter2',
  )
})

test('a duplex and a lifecycle give each exchange a run of its own, with their context', async () => {
  const ids = new Set()
  const echo = answer((_, run) => (ids.add(run!.scope!.id), [text(String(run!.scope!.context)), end()]))
  const lines = [
    duplex(echo, { context: 'a' }),
    createLifecycleWrapper(echo, { context: 'a' }),
    createLifecycleWrapper({ ...duplex(echo, { context: 'a' }) }),
  ]
  for (const line of lines) {
    line.sink([text('1'), end(), text('2'), end()])
    for (const _ of [1, 2]) assert.is((await collect(nextExchange(line))).text, 'a')
  }
  assert.is(ids.size, 6)
})

test('runTools and withTools give a tool the same context', async () => {
  const specs = [{ name: 'peek', inputSchema: {} }]
  const seen: unknown[] = []
  const peek = tool({
    name: 'peek',
    inputSchema: {},
    execute: (_, { request, context, run, id }) => void seen.push({ request, context, id, key: KEY.get(run) }),
  })
  const keyed: Layer = (inner) => (input, run) => inner(input, KEY.provide(run, 'a'))
  const turns = [
    (model: Stage) => wrap(model, withTools([peek])),
    (model: Stage) => chain(model, runTools([peek])),
    (model: Stage) => chain(wrap(model, ownSignal, retry()), stage({}), runTools([peek])),
    (model: Stage) =>
      chain(
        fromDuplex(() => ({ ...duplex(model) })),
        runTools([peek]),
      ),
  ]
  for (const turn of turns) {
    const harness = wrap(loop(turn(scripted({ calls: [{ name: 'peek' }] }, 'Ok'))), keyed)
    await start(harness, [param('tools', specs), param('metadata', { user: 1 }), 'Hi'], { context: 'c' })
  }
  assert.is(seen.length, turns.length)
  for (const each of seen) assert.equal(each, seen[0])
  assert.equal((seen[0] as any).request.params, { tools: specs, metadata: { user: 1 } })
})

test('the old subAgent setting is still read', async () => {
  let path
  const inner = answer((_, run) => ((path = LINEAGE.get(run)?.path), done))
  const model = scripted({ calls: [{ id: 'b', name: 'sub', input: { task: 'Go' } }] }, 'Ok')
  await agent({ model, tools: [subAgent({ name: 'sub', agent: inner })] }).run('Hi', {
    settings: { subAgent: { path: ['a'] } },
  })
  assert.equal(path, ['a', 'b'])
})

test('a run chooses its tools and its model, and neither reaches another run or a sub-agent', async () => {
  const names = ({ requests }) => requests.map(({ params }) => params.tools?.map(({ name }) => name))
  const [usual, inner] = [scripted(() => 'Usual'), scripted(() => 'Inner')]
  const chosen = scripted({ calls: [{ name: 'work' }, { name: 'sub', input: { task: 'Go' } }] }, 'Chosen')
  const sub = subAgent({ name: 'sub', agent: agent({ model: inner, tools: [work] }) })
  const helper = agent({ model: usual, tools: [work] })
  const [one, other] = await Promise.all([helper.run('Hi', { model: chosen, tools: [sub] }), helper.run('Hi')])
  assert.equal([one.text, other.text], ['Chosen', 'Usual'])
  assert.equal([names(chosen)[0], names(usual), names(inner)], [['sub'], [['work']], [['work']]])
  assert.equal(
    one.messages[1]!.content.map((block: any) => block.isError),
    [true, undefined],
  )
})

test("a run's handle shows its state", async () => {
  const state = (change: object) => ({
    iteration: 0,
    running: false,
    aborted: false,
    completed: false,
    maxIterations: 2,
    ...change,
  })
  const run = agent({ model: endless(), tools: [work], maxIterations: 2 }).run('Hi')
  assert.is(run.getState().running, false)
  for await (const frame of run) if (frame.type === 'STEP') assert.is(run.getState().running, true)
  assert.equal(run.getState(), state({ iteration: 2 }))
  assert.match((await run).detail!, /limit of 2 model calls/)

  const reasons: string[] = []
  const options = { maxIterations: 2, onAbort: (reason: string) => void reasons.push(reason) }
  const stopped = start(scripted({ text: 'a', hang: true }), 'Hi', options)
  for await (const _ of stopped) stopped.cancel('Enough')
  assert.equal([stopped.getState(), reasons], [state({ aborted: true }), ['Enough']])

  const failed = start(scripted({ error: 'Down' }), 'Hi', options)
  await failed
  failed.cancel()
  assert.equal([failed.getState(), reasons.length], [state({ completed: true }), 1])

  const cut = start(
    answer(() => [text('a')]),
    'Hi',
    options,
  )
  assert.equal([(await cut).error?.kind, cut.getState()], ['truncated', state({})])
})

const debate = (model: Stage, rounds = 50) =>
  answer(async function* ({ messages }, run) {
    for (let round = 0; round < rounds; round++) {
      const { reason } = yield* delegate('side', model, messages, run)
      if (reason === 'max_iterations') return yield end(reason)
    }
    yield* done
  })

const CAPPED: Record<string, (model: Stage) => Stage> = {
  'a loop': working,
  'a loop under its own signal': (model) => wrap(working(model), ownSignal),
  'a loop with runTools': (model) => loop(chain(model, runTools([work]))),
  'an agent': (model) => agent({ model, tools: [work] }),
  'a loop in a loop': (model) => loop(working(model)),
  'an agent as the model of an agent': (model) => agent({ model: agent({ model, tools: [work] }) }),
  'a merge of loops': (model) => merge(working(model), working(model)),
  'a loop around a merge': (model) => loop(merge(working(model), working(model))),
  'delegates that are models': debate,
  'delegates that are loops': (model) => debate(working(model)),
  'delegates of delegates': (model) => debate(debate(model, 2)),
  'a loop around delegates': (model) => loop(debate(model)),
  'a loop around a copied duplex': (model) => working(fromDuplex(() => ({ ...duplex(model) }))),
}

for (const [name, build] of Object.entries(CAPPED)) {
  test(`the cap holds, and no call counts twice, for ${name}`, async () => {
    for (const face of ['start', 'lifecycle']) {
      const model = endless()
      const counts: number[] = []
      const options = { maxIterations: 5, onMaxIterations: ({ iteration }) => void counts.push(iteration) }
      const line = createLifecycleWrapper(build(model), options)
      if (face === 'lifecycle') line.sink([text('Hi'), end()])
      const { reason } = await collect(face === 'start' ? start(build(model), 'Hi', options) : line.source)
      assert.equal([reason, model.requests.length, counts], ['max_iterations', 5, [5]])
    }
  })
}

test('the calls of a harness that asks no gate are counted by their STEP, and a retry counts once', async () => {
  const model = wrap(
    scripted({ error: { kind: 'overloaded' } }, () => 'Ok'),
    retry({ baseDelayMs: 0 }),
  )
  const thrice = answer(async function* (request, run) {
    yield* forward(model(requestFrames(request), run))
    yield* delegate('side', model, 'Hi', run)
    yield* model(requestFrames(request), run)
  })
  for (const [harness, count] of [
    [thrice, 3],
    [loop(thrice), 3],
    [debate(model, 2), 2],
  ] as const) {
    const run = start(harness, 'Hi')
    await run
    assert.is(run.getState().iteration, count)
  }
})

test('a count by hand is set back by startRun alone, and counts no call twice', async () => {
  for (const when of ['before', 'after', 'never']) {
    for (const inner of [scripted(() => 'Ok'), loop(scripted(() => 'Ok'))]) {
      const line = createLifecycleWrapper(inner, { maxIterations: 3 })
      line.startRun()
      for (const round of [1, 2, 3]) {
        if (when === 'before') line.incrementIteration()
        for (const frame of [text('Hi'), end()]) line.sink.write(frame)
        assert.is((await collect(nextExchange(line))).reason, 'end')
        if (when === 'after') line.incrementIteration()
        assert.is(line.getState().iteration, round)
      }
      line.startRun()
      assert.is(line.getState().iteration, 0)
      line.abort()
    }
  }
})

test('with no startRun, a request starts the count over, unless it goes on after calls', async () => {
  const line = createLifecycleWrapper(scripted({ calls: [{ name: 'work' }] }, { text: 'a', reason: 'pause' }, 'b', 'c'))
  const counts = []
  for (const _ of [1, 2, 3, 4]) {
    for (const frame of [text('Hi'), end()]) line.sink.write(frame)
    await collect(nextExchange(line))
    counts.push(line.getState().iteration)
  }
  assert.equal(counts, [1, 2, 3, 1])
  line.abort()
})

test('a cap can be steered, one that is no count is refused, and a callback that throws ends the run', async () => {
  const model = endless()
  const run = start(working(model), [param('maxIterations', 4), 'Hi'], { maxIterations: 9 })
  assert.is(run.getState().maxIterations, 4)
  assert.throws(() => run.steer(param('maxIterations', 1.5)), /whole number, not 1.5/)
  run.steer(param('maxIterations', 1))
  assert.equal([(await run).reason, model.requests.length], ['max_iterations', 1])
  assert.throws(() => start(model, 'Hi', { maxIterations: -1 }), /whole number/)
  assert.is((await start(loop(model), [param('maxIterations', 'a' as never), 'Hi'])).error?.kind, 'invalid_request')

  const onMaxIterations = () => assert.unreachable('Too many')
  assert.is((await start(working(model), 'Hi', { maxIterations: 1, onMaxIterations })).error?.message, 'Too many')
})

test('steering that no model takes is in the result, and a bare model refuses it', async () => {
  const harnesses = [
    debate(
      scripted(() => 'a'),
      1,
    ),
    answer(() => [text('Done'), end()]),
    wrap(scripted('Done'), retry()),
  ]
  for (const harness of harnesses) {
    const run = start(harness, 'Hi')
    assert.ok(run.steer('Late') && run.steer(message({ role: 'user', content: 'Later' })))
    const { messages, reason } = await run
    assert.equal([reason, messages.map(textOf)], ['end', ['Done', 'Late', 'Later']])
    assert.not(messages.some((each) => 'interrupted' in each))
    assert.not(run.steer('Too late'))
  }
  assert.not(start(scripted('Done'), 'Hi').steer('More'))

  const failed = start(
    answer(() => assert.unreachable('Broken') as never),
    'Hi',
  )
  failed.steer('Late')
  assert.equal((await failed).messages.map(textOf), ['Late'])
})

test('a part of a run sees how it was stopped, through any signal', async () => {
  for (const how of ['cancel', 'abort'] as const) {
    let seen: Run['scope']
    const model = scripted({ text: 'a', hang: true })
    const run = start(
      wrap((input, own) => ((seen = own!.scope), model(input, own)), ownSignal, deadline(60_000)),
      'Hi',
    )
    for await (const frame of run) {
      if (frame.type !== 'TEXT') continue
      assert.equal([seen!.stop.how, seen!.stop.deadline], [undefined, undefined])
      run[how]()
    }
    assert.is(seen!.stop.how, how)
    assert.ok(seen!.stop.deadline! > 0)
  }
})

test('a session keeps only what was shown when the reader leaves, under any signal', async () => {
  const sessions = memorySessions()
  const model = answer(() => [text('Shown.'), text(' Not shown.'), step('end'), end()])
  const harness = wrap(loop(model), ownSignal, history(sessions), ownSignal)
  for await (const _ of start(harness, [param('session', 's'), 'Hi'])) break
  const next = scripted('Ok')
  await start(wrap(next, history(sessions)), [param('session', 's'), 'Again'])
  assert.equal(next.requests[0]!.messages.map(textOf), ['Hi', 'Shown.', 'Again'])
})

test('settle lets work finish after a stop, and gives up on work that does not', async () => {
  const controller = new AbortController()
  const run = childRun(undefined, { signal: controller.signal })
  const write = deferred<string>()
  const [quick, stuck] = [settleWork(() => write.promise, run), settleWork(never, run, { graceMs: 1 })]
  controller.abort(new Error('Stop'))
  write.resolve('Saved')
  assert.is(await quick, 'Saved')
  assert.is((await rejection(stuck)).message, 'Stop')
  assert.is(await settleWork(({ scope }) => scope.stop.how, run), 'cancel')
  assert.is((await rejection(settleWork(() => assert.unreachable('Broken'), undefined))).message, 'Broken')
})

test('what is stuck inside is left behind first, so the stage around it still reports', async () => {
  const stuck = (run?: Run) =>
    superviseRun(() => ({ [Symbol.asyncIterator]: () => ({ next: never }) }), run, { graceMs: 30 })
  const reply = superviseRun(
    async function* (run) {
      yield* forward(stuck(run))
      yield message({ role: 'user', content: 'Saved' })
    },
    undefined,
    { graceMs: 1 },
  )
  const result = collect(reply)
  await settle()
  reply.cancel()
  assert.equal((await result).messages.map(textOf), ['Saved'])
})

test("a wait of one's own stops a deadline that pauses, and is named by one that does not", async () => {
  for (const pauses of [true, false]) {
    const clock = fakeClock()
    const person = deferred()
    const waiting = answer(async function* (_, run) {
      run!.signal.addEventListener('abort', () => person.resolve())
      await whileWaiting(run, 'a person', () => person.promise)
      yield* done
    })
    const heard: string[] = []
    const listening: Layer = (inner) => (input, run) =>
      inner(
        input,
        listenForWaits(run, (what) => (heard.push(what), () => void heard.push('over'))),
      )
    const result = start(wrap(waiting, listening, deadline(100, { clock, pauses })), 'Hi').then()
    await settle()
    await clock.advance(1000)
    person.resolve()
    assert.is(
      (await result).error?.message,
      pauses ? undefined : 'The deadline of 100 ms passed while waiting for a person',
    )
    assert.equal(heard, ['a person', 'over'])
  }
  assert.is(await whileWaiting(undefined, 'nothing', async () => 1), 1)
})

test.run()
