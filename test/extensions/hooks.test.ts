import { approve, stage, textOf, tool, type Result } from 'it-harness'
import type { Hooks } from 'it-harness/extensions'
import { agent } from 'it-harness/harnesses'
import { memorySessions } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { all, never, settle, shown, typesOf } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('hooks')
const mirror = tool({ name: 'mirror', inputSchema: {}, execute: (input) => input })
const usingTool = () => scripted({ calls: [{ name: 'mirror', input: { n: 1 } }] }, 'done')
const user = (text: string) => ({ role: 'user' as const, content: [{ type: 'text' as const, text }] })
const outputOf = ({ messages }: Result) => (messages[1]!.content[0] as any).output

test("run in order, and see the run's metadata", async () => {
  const order: string[] = []
  const names = [
    'beforeTurn',
    'beforeContext',
    'beforeLLM',
    'afterLLM',
    'beforeTool',
    'afterTool',
    'beforeResponse',
    'afterTurn',
    'onError',
  ]
  const hooks = Object.fromEntries(
    names.map((name) => [name, (_: unknown, { metadata }: any) => void order.push(name + metadata.mark)]),
  )
  await agent({ model: usingTool(), tools: [mirror], hooks }).run('go', { metadata: { mark: '!' } })
  assert.is(
    order.join(' '),
    'beforeTurn! beforeContext! beforeLLM! afterLLM! beforeTool! afterTool! beforeLLM! afterLLM! beforeResponse! afterTurn!',
  )
})

test('what beforeTurn and beforeResponse change is stored, and what beforeContext adds is not', async () => {
  const model = scripted(['a', 'b'])
  const sessions = memorySessions()
  const hooks: Hooks = {
    beforeTurn: (request) => ({ ...request, messages: [user('rewritten')] }),
    beforeContext: (request) => ({ ...request, messages: [user('context'), ...request.messages] }),
    beforeResponse: (reply) => `> ${reply}`,
  }
  assert.is(shown(await all(agent({ model, sessions, hooks }).run('go', { session: 's' }))), '> ab')
  assert.equal(model.requests[0]!.messages.map(textOf), ['context', 'rewritten'])
  assert.equal(
    (await sessions.read('s')).map((entry: any) => textOf(entry.message)),
    ['rewritten', '> ab'],
  )
})

test('beforeLLM and beforeTool can supply the result', async () => {
  const model = scripted()
  const hooks: Hooks = {
    beforeLLM: ({ messages }) =>
      messages.length > 1 ? 'cached' : { toolCalls: [{ id: '1', name: 'stuck', input: {} }] },
    beforeTool: () => ({ output: 'supplied' }),
  }
  const result = await agent({ model, hooks, tools: [tool({ name: 'stuck', inputSchema: {}, execute: never })] }).run(
    'go',
  )
  assert.equal([result.text, outputOf(result), model.requests], ['cached', 'supplied', []])
})

test('the tool hooks change input and output', async () => {
  const hooks: Hooks = { beforeTool: () => ({ input: { n: 2 } }), afterTool: ({ output }) => ({ output: [output] }) }
  assert.is(outputOf(await agent({ model: usingTool(), tools: [mirror], hooks }).run('go')), '[{"n":2}]')
})

test('afterLLM streams first, then retracts what it changes', async () => {
  const run = agent({
    model: usingTool(),
    tools: [mirror],
    hooks: { afterLLM: () => ({ text: 'no', toolCalls: [] }) },
  }).run('go')
  assert.equal(typesOf(await all(run)), ['TOOL', 'TOOL', 'RESET', 'TEXT', 'STEP', 'END'])
  assert.equal([(await run).text, (await run).reason], ['no', 'end'])
})

test('onError recovers from a failed model, a stage that throws and a deadline', async () => {
  const usage = { inputTokens: 2, outputTokens: 1 }
  const throwing = stage({
    TOOL: ({ content }) => (content.phase === 'result' ? Promise.reject(new Error('bug')) : undefined),
  })
  const cases = [
    { model: scripted({ text: 'half', error: 'down', usage }) },
    { model: scripted({ calls: [{ name: 'mirror' }], usage }), stages: [throwing] },
    { model: scripted({ hang: true, usage }), timeoutMs: 20 },
  ]
  for (const options of cases) {
    const result = await agent({ ...options, hooks: { onError: () => 'Sorry.' } }).run('go')
    assert.equal([result.reason, result.text, result.usage, result.pending], ['end', 'Sorry.', usage, undefined])
  }
})

test('onError hears an error once, and lets it stand when it returns nothing', async () => {
  const heard: string[] = []
  const result = await agent({
    model: scripted({ error: 'down' }),
    hooks: { onError: ({ message }) => void heard.push(message) },
  }).run('go')
  assert.equal([heard, result.reason], [['down'], 'error'])
})

test('a hook steers and cancels its own run alone', async () => {
  const hooks: Hooks = {
    beforeTurn: (_, { metadata, steer }) => {
      if (metadata.steer) steer('more')
    },
    beforeLLM: (_, { metadata, cancel }) => {
      if (metadata.stop) cancel('stopped by a hook')
    },
  }
  const helper = agent({ model: scripted(() => 'ok'), hooks })
  const [steered, stopped, plain] = await Promise.all(
    [{ steer: true }, { stop: true }, {}].map((metadata) => helper.run('go', { metadata })),
  )
  assert.equal(
    [steered!.iterations, stopped!.iterations, stopped!.detail, plain!.iterations],
    [2, 0, 'stopped by a hook', 1],
  )
})

test('afterTurn runs once on every way out', async () => {
  const reasons: string[] = []
  const afterTurn = ({ reason }: Result) => void reasons.push(reason)
  const hanging = () => agent({ model: scripted({ text: 'a', hang: true }), hooks: { afterTurn } }).run('go')
  await agent({ model: scripted('a'), hooks: { afterTurn } }).run('go')
  await agent({ model: scripted({ error: 'down' }), hooks: { afterTurn } }).run('go')
  await agent({ model: scripted('a'), hooks: { afterTurn, beforeTurn: () => Promise.reject(new Error('bug')) } }).run(
    'go',
  )
  for await (const _ of hanging()) break
  for (const stop of ['cancel', 'abort'] as const) {
    const run = hanging()
    await run[Symbol.asyncIterator]().next()
    run[stop]()
    await settle()
  }
  assert.equal(reasons, ['end', 'error', 'error', 'aborted', 'aborted', 'aborted'])
})

test('a misspelt hook throws where the agent is built', () => {
  assert.throws(() => agent({ model: scripted(), hooks: { beforeLlm() {} } as Hooks }), /beforeLlm is not a hook/)
})

test('null and an unchanged value change nothing, and any other shape is refused by name', async () => {
  const framesWith = (hooks: object) => all(agent({ model: usingTool(), tools: [mirror], hooks }).run('go'))
  const plain = await framesWith({})
  for (const name of ['beforeTurn', 'beforeContext', 'beforeLLM', 'afterLLM', 'beforeTool', 'afterTool']) {
    for (const hook of [() => null, (seen: unknown) => seen]) assert.equal(await framesWith({ [name]: hook }), plain)
    assert.match(JSON.stringify(await framesWith({ [name]: () => false })), `The ${name} hook must return nothing or`)
  }
})

test('an approval holds for the input that beforeTool makes', async () => {
  const helper = agent({
    model: usingTool(),
    tools: [{ ...mirror, needsApproval: true }],
    sessions: memorySessions(),
    hooks: { beforeTool: () => ({ input: { n: 2 } }) },
  })
  const { pending } = await helper.run('go', { session: 's' })
  const { messages } = await helper.run([], { session: 's', decisions: pending!.map((call) => approve(call)) })
  assert.is((messages[0]!.content[0] as any).output, '{"n":2}')
})

test('usage still counts when onError throws', async () => {
  const usage = { inputTokens: 2, outputTokens: 1 }
  const hooks = { onError: () => Promise.reject(new Error('bug')) }
  const result = await agent({ model: scripted({ error: 'down', usage }), hooks }).run('go')
  assert.equal([result.error?.message, result.usage], ['bug', usage])
})

test.run()
