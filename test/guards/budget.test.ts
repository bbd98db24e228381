import { collect, event, fallback, loop, retry, subAgent, text, tool, withTools, wrap } from 'it-harness'
import { budget } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { genaiPrices } from 'it-harness/observe'
import { scripted } from 'it-harness/testing'
import { setImmediate } from 'node:timers/promises'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('budget')

const usage = { inputTokens: 60, outputTokens: 40 }
const work = tool({ name: 'work', inputSchema: { type: 'object' }, execute: () => 'done' })
const calling = (...names) => scripted(() => ({ calls: names.map((name) => ({ name, input: { task: 'go' } })), usage }))
const child = (name, options) => subAgent({ name, agent: agent({ tools: [work], ...options }) })

test('stops before the next model call, and each run has its own', async () => {
  const model = calling('work')
  const limited = agent({ model, tools: [work], extensions: [budget({ tokens: 250 })] })
  for (const result of await Promise.all([limited.run('a'), limited.run('b')])) {
    assert.equal([result.reason, result.iterations], ['budget', 3])
    assert.is(result.detail, 'The budget of 250 tokens is spent: 300 were used')
    assert.is(result.messages.at(-1).content[0].output, 'done')
  }
  assert.is(model.requests.length, 6)
})

test('a last reply that passes the limit ends the run as usual, and a limit of 0 allows no call', async () => {
  const run = (tokens) => agent({ model: scripted({ text: 'hi', usage }), extensions: [budget({ tokens })] }).run('a')
  assert.equal([(await run(1)).reason, (await run(0)).reason], ['end', 'budget'])
})

test('counts failed attempts, also when the model retries by itself', async () => {
  for (const around of [(model) => model, (model) => wrap(model, retry({ baseDelayMs: 1 }))]) {
    const model = scripted(() => ({ text: 'x', error: { retryable: true }, usage }))
    const options = { model: around(model), retry: { baseDelayMs: 1 }, extensions: [budget({ tokens: 200 })] }
    const result = await agent(options).run('a')
    assert.equal([result.reason, result.usage.inputTokens, model.requests.length], ['budget', 120, 2])
  }
})

test('a failed attempt that spends it starts no fallback, and waits for no retry', async () => {
  const spare = scripted('spare')
  for (const parts of [{}, { retry: false, modelLayers: [fallback(spare)] }]) {
    const model = scripted({ text: 'x', error: { retryable: true, retryAfterMs: 30_000 }, usage })
    const result = await agent({ model, ...parts, extensions: [budget({ tokens: 100 })] }).run('a')
    assert.equal([result.reason, result.text, result.usage.inputTokens, spare.requests.length], ['budget', '', 60, 0])
  }
})

test('counts the usage that an event reports, once', async () => {
  const paid = tool({ ...work, execute: (_, { emit }) => emit(event('paid', {}, usage)) })
  const result = await agent({ model: calling('work'), tools: [paid], extensions: [budget({ tokens: 401 })] }).run('a')
  assert.is(result.iterations, 3)
})

test('counts a reply that a layer gave in place of the model, and stops that layer too', async () => {
  const replay = calling('work')
  const extensions = [{ name: 'replay', modelLayers: [() => replay] }, budget({ tokens: 200 })]
  const result = await agent({ model: scripted(), tools: [work], extensions }).run('a')
  assert.equal([result.reason, replay.requests.length], ['budget', 2])
})

test('stops a sub-agent before its next call, and never counts it twice', async () => {
  const limit = budget({ tokens: 400 })
  for (const extensions of [[], [limit]]) {
    const [model, inner] = [calling('helper'), calling('work')]
    const tools = [child('helper', { model: inner, extensions })]
    const result = await agent({ model, tools, extensions: [limit] }).run('a')
    assert.equal([result.reason, result.usage.inputTokens], ['budget', 240])
    assert.equal([model.requests.length, inner.requests.length], [1, 3])
  }
})

test('a spent budget starts no sub-agent', async () => {
  const inner = calling('work')
  const tools = [child('helper', { model: inner })]
  const result = await agent({ model: calling('helper'), tools, extensions: [budget({ tokens: 100 })] }).run('a')
  assert.equal([result.reason, inner.requests.length], ['budget', 0])
  assert.match(result.messages.at(-1).content[0].output, /budget is spent/)
})

test("stops a sub-agent's sub-agent, however slow the reader is", async () => {
  for (const tokens of [300, 400, 1000, 1500]) {
    const deepest = calling('work')
    const tools = [child('helper', { model: calling('deep'), tools: [child('deep', { model: deepest })] })]
    const run = agent({ model: calling('helper'), tools, extensions: [budget({ tokens })] }).run('a')
    for await (const _ of run) await setImmediate()
    assert.equal([(await run).reason, deepest.requests.length], ['budget', tokens / 100 - 2])
    assert.is((await run).usage.inputTokens, tokens * 0.6)
  }
})

test('counts money, and an unknown model is never free', async () => {
  const run = (model, prices, tools = [work]) =>
    agent({ model, tools, extensions: [budget({ cost: 0.001, prices })] }).run('a')
  const known = { scripted: { input: 2, output: 10 } }
  assert.is((await run(calling('work'), known)).detail, 'The budget of 0.001 is spent: the cost is 0.00104')

  const model = calling('work')
  assert.match((await run(model, await genaiPrices())).error.message, /no price for the model "scripted"/)
  assert.is(model.requests.length, 0)

  const failing = scripted(() => ({ text: 'x', error: { retryable: true }, usage }))
  const stranger = Object.assign((...args) => failing(...args), { info: { provider: 'p', model: 'new' } })
  const result = await run(calling('helper'), known, [child('helper', { model: stranger })])
  assert.equal([result.error.source, failing.requests.length], ['budget', 1])
  assert.match(result.error.message, '"new"')
})

test('its layers work without an agent', async () => {
  const { layers, attemptLayers } = budget({ tokens: 200 })
  const stage = wrap(loop(wrap(calling('work'), withTools([work]), ...attemptLayers)), ...layers)
  assert.is((await collect(stage([text('a')]))).iterations, 2)
})

test('refuses a mistake in its options', () => {
  assert.throws(() => budget({}), /give tokens, cost or both/)
  assert.throws(() => budget({ tokens: NaN }), /positive/)
  assert.throws(() => budget({ cost: 1 }), /needs prices/)
  assert.throws(() => budget({ cost: 1, prices: { m: { input: 1 } } }), /price of m/)
  assert.throws(() => budget({ cost: 1, prices: genaiPrices() }), /await/)
})

test.run()
