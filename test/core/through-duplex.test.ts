import { answer, createLifecycleWrapper, delegate, duplex, end, fromDuplex, loop, scopeKey, start } from 'it-harness'
import { sleep, step, text, textOf, tool, withTools, wrap, type Layer, type Stage } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { memorySessions, readSession } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import { replayResults } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite("a stage behind a duplex is part of its caller's run")

const PLAIN: Record<string, Layer> = {
  'one for each call': (inner) => fromDuplex(() => duplex(inner)),
  'a shared copy': (inner) => fromDuplex({ ...duplex(inner) }),
  'one inside another': (inner) => fromDuplex(() => duplex(fromDuplex(duplex(inner)))),
}
const WAYS = { ...PLAIN, 'a lifecycle': ((inner) => fromDuplex(() => createLifecycleWrapper(inner))) as Layer }

const calling = { calls: [{ name: 'whoami' }] }
const whoami = tool({ name: 'whoami', inputSchema: { type: 'object' }, execute: (_, { context }) => context?.user })
const outputIn = ({ messages }) => messages.find(({ role }) => role === 'tool').content[0].output

for (const [name, behind] of Object.entries(WAYS)) {
  test(`${name}: each caller's context reaches the tools, and keeps recorded results apart`, async () => {
    const model = scripted(({ messages }) => (messages.length === 1 ? calling : 'Done'))
    const layers = [replayResults({ tools: ['whoami'], scope: ({ context }) => context.user })]
    const harness = behind(loop(wrap(model, withTools([whoami], { layers }))))
    const results = await Promise.all(['ada', 'bob'].map((user) => start(harness, 'Hi', { context: { user } })))
    assert.equal(results.map(outputIn), ['ada', 'bob'])
  })

  test(`${name}: it has the run's id and what a layer provided`, async () => {
    const KEY = scopeKey<string>('key')
    let seen: unknown
    const inner = behind(answer((_, run) => ((seen = [run!.scope!.id, KEY.get(run)]), [end()])))
    const run = start((input, own) => inner(input, KEY.provide(own, 'value')), 'Hi')
    await run
    assert.equal(seen, [run.id, 'value'])
  })
}

for (const [name, behind] of Object.entries(PLAIN)) {
  test(`${name}: the cap holds for a loop and for delegates, and no call counts twice`, async () => {
    const looping = (model: Stage) => loop(wrap(model, withTools([whoami])))
    const debating = (model: Stage) =>
      answer(async function* (_, run) {
        for (let turn = 0; turn < 20; turn++) yield* delegate('side', model, 'Hi', run)
        yield end()
      })
    for (const build of [looping, debating]) {
      for (const around of [(inner: Stage) => inner, loop]) {
        const model = scripted(() => calling)
        const run = start(around(behind(build(model))), 'Hi', { maxIterations: 3 })
        await run
        assert.equal([model.requests.length, run.getState().iteration], [3, 3])
      }
    }
  })
}

for (const name of ['one for each call', 'a lifecycle']) {
  test(`${name}: a session keeps only what was shown when the reader leaves`, async () => {
    const sessions = memorySessions()
    const model = answer(() => [text('Shown.'), text(' Never shown.'), step('end'), end()])
    const run = agent({ model, sessions, layers: [WAYS[name]] }).run('Hi', { session: 's' })
    for await (const frame of run) if (frame.type === 'TEXT') break
    const stored = async () => (await readSession(sessions, 's')).messages.map(textOf)
    while ((await stored()).length < 2) await sleep(1)
    assert.equal(await stored(), ['Hi', 'Shown.'])
  })
}

test('a duplex that was given a context keeps it', async () => {
  const inner = loop(wrap(scripted(calling, 'Done'), withTools([whoami])))
  const harness = fromDuplex(duplex(inner, { context: { user: 'own' } }))
  assert.is(outputIn(await start(harness, 'Hi', { context: { user: 'caller' } })), 'own')
})

test.run()
