/** A retry, a budget and a cache as a user would write them, which do what the built-in ones do. */
import { answer, beginAttempts, clientOf, CLIENT, end, forward, idleTimeout, notesFor, requestFrames } from 'it-harness'
import { reset, scopeKey, sleep, start, step, subAgent, text, usageOf, wrap, type Layer } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { memorySessions } from 'it-harness/sessions'
import { fakeClock, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite("layers of one's own")

test('an idle timeout around a retry times its attempts, and not its waits', async () => {
  const clock = fakeClock()
  const ownRetry: Layer = (inner) =>
    answer(async function* (request, run) {
      const { call, release } = beginAttempts(run)
      try {
        const terminal = yield* forward(call(inner, request))
        yield reset({ usage: usageOf(terminal) })
        await sleep(5000, run?.signal, clock)
        yield* call(inner, request)
      } finally {
        release()
      }
    })
  const model = wrap(scripted({ text: 'Hal', hang: true }, 'Whole'), idleTimeout(100, { clock }), ownRetry)
  const began = clock.now()
  const { text: words } = await clock.run(start(model, 'Hi'))
  assert.equal([words, clock.now() - began], ['Whole', 5100])
})

test('a budget belongs to one run, and holds in its sub-agents', async () => {
  const ACCOUNT = scopeKey<{ calls: number }>('account')
  const opening: Layer = (inner) => (input, run) =>
    inner(input, ACCOUNT.get(run) ? run : ACCOUNT.provide(run, { calls: 0 }))
  const charging: Layer = (inner) =>
    answer((request, run) => (++ACCOUNT.get(run)!.calls > 3 ? [end('budget')] : inner(requestFrames(request), run)))
  const extensions = [{ name: 'budget', layers: [opening], attemptLayers: [charging] }]
  const [inner, outer] = [scripted(() => 'Ok'), scripted(() => ({ calls: [{ name: 'sub', input: { task: 'Go' } }] }))]
  const tools = [subAgent({ name: 'sub', agent: agent({ model: inner, extensions }) })]
  const lead = agent({ model: outer, tools, extensions })
  for (const { reason } of await Promise.all([lead.run('Hi'), lead.run('Hi')])) assert.is(reason, 'budget')
  assert.equal([outer.requests.length, inner.requests.length], [4, 2])
})

test("a cache keeps served clients apart, and keeps its state in a session's notes, out of the frames", async () => {
  const ownCache: Layer = (inner) =>
    answer(async function* (request, run) {
      const [notes, name] = [notesFor(request, run)!, `cache of ${String(clientOf(request, run))}`]
      const known = notes.get(name) as string | undefined
      if (known) return yield* [text(known), step('end'), end()]
      notes.set(name, 'Remembered')
      yield* inner(requestFrames(request), run)
    })
  const sessions = memorySessions()
  async function ask(client: string) {
    const layers: Layer[] = [(inner) => (input, run) => inner(input, CLIENT.provide(run, client))]
    return (
      await agent({ model: scripted('Fresh'), sessions, layers, modelLayers: [ownCache] }).run('Hi', { session: 's' })
    ).text
  }
  assert.equal([await ask('a'), await ask('a'), await ask('b')], ['Fresh', 'Remembered', 'Fresh'])
})

test.run()
