/** One key cannot take the server, or a shared limiter, from the others. */
import { answer, end, limiter, step, text, wrap } from 'it-harness'
import { fakeClock } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { chatInit, closeServers, failure, gated, serve, sseData, until } from './support.ts'

const test = suite('keys')
test.afterEach(closeServers)

const apiKeys = { slow: 'slow-key', quick: 'quick-key' }
const as = (client: keyof typeof apiKeys) => ({ headers: { 'x-api-key': apiKeys[client] } })

/** Behind a limiter of one, a model that gives the slow client this many pieces. */
async function contended(pieces: number, piece: string) {
  const state = { pulled: 0 }
  const model = answer(async function* ({ params }, run) {
    for (let at = 0; params.client === 'slow' && at < pieces && !run!.signal.aborted; at++, state.pulled++)
      yield text(piece)
    yield* [text('.'), step('end'), end()]
  })
  const clock = fakeClock()
  const { server } = await serve(wrap(model, limiter({ concurrency: 1 })), { apiKeys, clock })
  const ask = (client: keyof typeof apiKeys) =>
    server.fetch(
      new Request('http://any.example/v1/chat/completions', chatInit({ stream: client === 'slow' }, as(client))),
    )
  return Object.assign(state, { server, clock, ask })
}

test('a key at its limit gets 429, and other keys are served', async () => {
  const gate = gated()
  const { post } = await serve(gate.model, { apiKeys, maxRunsPerKey: 1 })
  const first = await post({ stream: true }, as('slow'))
  assert.equal((await failure(post({}, as('slow')))).message, 'This key is at its limit of 1 runs.')
  const other = await post({ stream: true }, as('quick'))
  gate.release()
  await Promise.all([first.text(), other.text()])
  assert.equal([other.status, (await post({}, as('slow'))).status], [200, 200])
})

test('stalled clients give up a shared limiter when another key waits, and lose nothing', async () => {
  const served = await contended(100, 'x')
  const { server, clock, ask } = served
  const stalled = [ask('slow'), ask('slow'), ask('slow')]
  await stalled[0]
  await clock.advance(5000)
  assert.ok(served.pulled <= 2, 'While no other key waits, the model is held back')
  const quick = ask('quick')
  await until(() => server.activeRuns === 4)
  await clock.next()
  await clock.next()
  assert.is((await quick).status, 200)
  for (const response of stalled) {
    const said = (await sseData(await response)).map((event) => event.choices?.[0].delta.content ?? '')
    assert.is(said.join(''), `${'x'.repeat(100)}.`)
  }
  assert.equal([server.activeRuns, clock.pending], [0, 0])
})

test('a stalled run that outgrows the buffer is stopped, and its client is told', async () => {
  const served = await contended(Infinity, 'x'.repeat(100_000))
  const stalled = await served.ask('slow')
  const quick = served.ask('quick')
  await until(() => served.server.activeRuns === 2)
  await served.clock.next()
  await served.clock.next()
  assert.is((await quick).status, 200)
  assert.ok(served.pulled < 50)
  assert.is((await sseData(stalled)).at(-2).error.code, 'client_too_slow')
})

test.run()
