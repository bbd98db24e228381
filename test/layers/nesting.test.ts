import { deadline, fallback, HarnessError, retry, wrap, type Clock, type Stage } from 'it-harness'
import { agent, type AgentOptions } from 'it-harness/harnesses'
import { fakeClock, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { always, BAD_KEY, OVERLOADED } from './support.ts'

const test = suite("inside an agent's own retry and timeouts")

type Nesting = (a: Stage, b: Stage, tries: (maxAttempts: number) => ReturnType<typeof retry>) => AgentOptions

const NESTINGS: [name: string, Nesting, calls: [number, number]][] = [
  ['a bare model', (a) => ({ model: a }), [8, 0]],
  ['no retry', (a) => ({ model: a, retry: false }), [1, 0]],
  ['other options', (a) => ({ model: a, retry: { maxAttempts: 2 } }), [2, 0]],
  ['another layer', (a, _, tries) => ({ model: a, retry: tries(4) }), [4, 0]],
  ["the model's own retry", (a, _, tries) => ({ model: wrap(a, tries(3)) }), [3, 0]],
  ['two retries of its own', (a, _, tries) => ({ model: wrap(a, tries(5), tries(2)) }), [2, 0]],
  ['a fallback', (a, b) => ({ model: wrap(a, fallback(b)) }), [8, 8]],
  ['a fallback after 3', (a, b, tries) => ({ model: wrap(a, fallback(b), tries(3)) }), [3, 1]],
  ['a spare with its own retry', (a, b, tries) => ({ model: wrap(a, fallback(wrap(b, tries(2)))) }), [1, 2]],
  ['a retry around a fallback', (a, b, tries) => ({ model: wrap(a, tries(2), fallback(b)) }), [2, 2]],
  ['a fallback as a model layer', (a) => ({ model: a, modelLayers: [fallback(always(BAD_KEY))] }), [8, 0]],
]

function setUp(nesting: Nesting, a: Stage, b: Stage, clock: Clock) {
  return agent({ ...nesting(a, b, (maxAttempts) => retry({ maxAttempts, clock })), clock, idleTimeoutMs: 1000 })
}

for (const [name, nesting, calls] of NESTINGS) {
  test(`attempts do not multiply with ${name}`, async () => {
    for (const fault of [OVERLOADED, { hang: true }]) {
      const clock = fakeClock()
      const [a, b] = [always(fault), always(fault)]
      const { reason } = await clock.run(setUp(nesting, a, b, clock).run('Hi'))
      assert.equal([reason, a.requests.length, b.requests.length, clock.pending], ['error', ...calls, 0])
    }
  })
}

test("a model that stalls falls back, under the agent's idle timeout", async () => {
  const clock = fakeClock()
  const model = wrap(always({ text: 'Hal', hang: true }), fallback(scripted('Spare')))
  const result = await clock.run(agent({ model, clock }).run('Hi'))
  assert.equal([result.text, clock.now()], ['Spare', 300_000])
})

test("a deadline around the model's own retry does not start it again", async () => {
  const clock = fakeClock()
  const inner = always(OVERLOADED)
  const model = wrap(inner, deadline(2000, { clock }), retry({ clock, random: () => 1 }))
  const { error } = await clock.run(agent({ model, clock }).run('Hi'))
  assert.equal([error?.source, inner.requests.length], ['deadline', 3])
})

test('errorPolicy gives a message, throws, or calls a function', async () => {
  const run = (options: Partial<AgentOptions>) => agent({ model: always(BAD_KEY), ...options }).run('Hi')
  const { reason, error, errorMessage } = await run({})
  assert.equal([reason, error?.kind, errorMessage], ['error', 'auth', 'Something went wrong. Please try again.'])
  assert.is((await run({ errorMessage: 'Sorry.' })).errorMessage, 'Sorry.')
  assert.is((await run({ errorPolicy: async ({ kind }) => `It was ${kind}.` })).errorMessage, 'It was auth.')

  const thrown: unknown = await run({ errorPolicy: 'throw' }).catch((each: unknown) => each)
  assert.ok(thrown instanceof HarnessError && thrown.content.kind === 'auth')
  const mine = new Error('Mine')
  assert.is(await run({ errorPolicy: () => Promise.reject(mine) }).catch((each: unknown) => each), mine)

  assert.is((await run({ model: scripted('Fine'), errorPolicy: 'throw' })).errorMessage, undefined)
  assert.throws(() => run({ errorPolicy: 'ignore' as never }), /errorPolicy/)
})

test.run()
