import { chain, collect, message, param, sleep, subAgent, text, tool, wrap } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { explainCache, genaiPrices, logFrames, statistics } from 'it-harness/observe'
import { memorySessions } from 'it-harness/sessions'
import { fakeClock, scripted } from 'it-harness/testing'
import pino from 'pino'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('statistics, prices, the logger and the cache explainer')

const usage = { inputTokens: 1_000_000, outputTokens: 1_000_000 }
const work = tool({ name: 'work', inputSchema: { type: 'object' }, execute: () => 'private' })
const prices = { scripted: { input: 2, output: 8, cacheRead: 1 } }

test('statistics add up a run, with its failed attempts and sub-agents, and then a session', async () => {
  const clock = fakeClock({ now: 1000 })
  const runs = []
  const stats = statistics({ prices, clock, onRun: (run) => runs.push(run) })
  const after = (ms, reply) => () => sleep(ms, undefined, clock).then(() => reply)
  const model = scripted(
    { error: { retryable: true }, usage },
    after(20, { calls: [{ name: 'helper', input: { task: 'go' } }], usage }),
    after(5, { text: 'ok', usage: { ...usage, cacheReadTokens: 500_000 } }),
    after(40, { text: 'again', usage }),
  )
  const tools = [subAgent({ name: 'helper', agent: agent({ model: scripted({ text: 'hi', usage }) }) })]
  const retry = { baseDelayMs: 10, random: () => 1, clock }
  const measured = agent({ model, tools, retry, sessions: memorySessions(), extensions: [stats] })
  const first = await clock.run(measured.run('a', { session: 's' }))
  await clock.run(measured.run('b', { session: 's' }))

  assert.equal(runs[0], {
    runs: 1,
    modelCalls: 3,
    toolCalls: 1,
    cacheHits: 1,
    usage: first.usage,
    cost: 39.5,
    firstTokenMs: 30,
    startedAt: 1000,
    finishedAt: 1035,
    reason: 'end',
    session: 's',
  })
  assert.equal(stats.session('s'), {
    runs: 2,
    modelCalls: 4,
    toolCalls: 1,
    cacheHits: 1,
    cost: 49.5,
    usage: { inputTokens: 5_000_000, outputTokens: 5_000_000, cacheReadTokens: 500_000 },
    firstTokenMs: 35,
    startedAt: 1000,
    finishedAt: 1075,
  })
  assert.is(stats.session('other'), undefined)
})

test('statistics report a run that its reader left, and give no cost for an unknown model', async () => {
  const runs = []
  const extensions = [statistics({ prices: {}, onRun: (run) => runs.push(run) })]
  const measured = agent({ model: scripted(() => ({ text: ['a', 'b'], usage })), extensions })
  for await (const _ of measured.run('a')) break
  await measured.run('a')
  assert.equal(
    runs.map(({ reason }) => reason),
    ['aborted', 'end'],
  )
  assert.not('cost' in runs[1])
})

test('published prices know cached tokens, and your own go first', async () => {
  const price = await genaiPrices({ mine: { input: 1, output: 2 } })
  const small = { inputTokens: 100_000, outputTokens: 100_000, cacheReadTokens: 50_000 }
  assert.is(price(small, 'claude-haiku-4-5', 'anthropic').toFixed(3), '0.555')
  assert.is(price(small, 'claude-haiku-4-5', 'compatible').toFixed(3), '0.555')
  assert.equal([price(usage, 'mine-2026-01-31'), price(usage, 'constructor', 'openai')], [3, undefined])
})

test('the logger writes through pino, with content only when captured', async () => {
  for (const capture of [false, true]) {
    const lines = []
    const logger = pino({ level: 'debug' }, { write: (line) => lines.push(JSON.parse(line)) })
    const model = scripted({ text: 'private', calls: [{ name: 'work', input: { q: 'private' } }] }, { error: 'down' })
    await collect(chain(agent({ model, tools: [work] }), logFrames(logger, { capture }))([text('hi')]))
    assert.equal(
      lines.map(({ level, msg }) => `${level} ${msg}`),
      ['20 TEXT', '20 TOOL', '30 TOOL', '30 STEP', '30 TOOL', '50 ERROR'],
    )
    assert.is(lines.at(-1).frame.message, 'down')
    assert.is(JSON.stringify(lines).includes('private'), capture)
  }
  assert.throws(() => logFrames({ info() {} }), /needs the methods/)
})

test('the cache explainer names the first part that differs', async () => {
  const spec = (name) => ({ name, inputSchema: {} })
  const base = { tools: [spec('a')], system: 'S', words: ['1', '2', '3'] }
  const cases = [
    [{ words: ['1', '2', '3', '4'] }, []],
    [{ system: [{ type: 'text', text: 'S', cachePoint: true }] }, []],
    [{ tools: [spec('a'), spec('b')], system: 'T' }, ['tools', 1]],
    [{ system: 'T', words: ['x'] }, ['system', 0]],
    [{ words: ['1', 'x', 'y'] }, ['message', 1]],
    [{ words: ['1', '2'] }, ['message', 2]],
  ]
  for (const [change, want] of cases) {
    const found = []
    const model = wrap(
      scripted(() => 'ok'),
      explainCache(({ part, index }) => found.push(part, index)),
    )
    for (const { tools, system, words } of [base, Object.assign({}, base, change)]) {
      const messages = words.map((content) => message({ role: 'user', content }))
      await collect(model([param('tools', tools), param('system', system), ...messages]))
    }
    assert.equal(found, want)
  }
})

test('the cache explainer keeps sessions apart, and is quiet while a conversation only grows', async () => {
  const found = []
  const model = scripted(({ messages }) => (messages.at(-1).role === 'user' ? { calls: [{ name: 'work' }] } : 'ok'))
  const modelLayers = [explainCache((each) => found.push(each))]
  const explained = agent({ model, system: 'S', tools: [work], sessions: memorySessions(), modelLayers })
  for (const _ of [1, 2]) await Promise.all(['a', 'b'].map((session) => explained.run(session, { session })))
  assert.equal(found, [])
  await explained.run('c', { session: 'a', systemSuffix: 'It is noon.' })
  const explanation = 'System block 1 is new, so nothing from there on is read from the cache'
  assert.equal(found, [{ part: 'system', index: 1, explanation, session: 'a' }])
})

test.run()
