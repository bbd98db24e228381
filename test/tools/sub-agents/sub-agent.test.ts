import { readFileSync } from 'node:fs'
import {
  approve,
  awaitingApproval,
  deny,
  isSubAgentEvent,
  sleep,
  subAgent,
  tool,
  type Frame,
  type Stage,
  type Tool,
} from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { memorySessions } from 'it-harness/sessions'
import { fakeClock, scripted, type Reply } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { z } from 'zod'
import { suite } from '../../support/suite.ts'
import { caller, resultsOf, until } from '../support/helpers.ts'

const test = suite('sub-agents')

const usage = (inputTokens: number) => ({ inputTokens, outputTokens: 0 })
const ask = (name: string, input: unknown = { task: 'Help.' }) => ({ name, input })

/** A model that makes these calls, and then says what they gave. It keeps no state, so it can resume anywhere. */
const relay = (calls: Reply['calls'], tokens = 1) =>
  scripted(({ messages }) => {
    const last = messages.at(-1)!
    if (last.role !== 'tool') return { calls, usage: usage(tokens) }
    return { text: last.content.map(({ output }) => output as string).join('+'), usage: usage(tokens) }
  })

/** An agent that calls `inner` through two levels of sub-agents. */
function nested(inner: Tool, options: object = {}, calls = [ask(inner.name)]) {
  const leaf = subAgent({ name: 'leaf', agent: agent({ model: relay(calls, 100), tools: [inner] }) })
  const middle = subAgent({ name: 'middle', agent: agent({ model: relay([ask('leaf')], 10), tools: [leaf] }) })
  return agent({ model: relay([ask('middle')]), tools: [middle], ...options })
}

test('frames come marked with their path, and usage counts once', async () => {
  const seen: unknown[] = []
  const look = tool({
    name: 'look',
    inputSchema: {},
    execute: (_, { request: { params } }) => (seen.push(params.metadata, params.session), 'found'),
  })
  const run = nested(look, { sessions: memorySessions(), maxIterations: 2 }).run('Go.', {
    session: 's',
    metadata: { user: 1 },
  })
  const frames: Frame[] = []
  for await (const frame of run) frames.push(frame)
  const result = await run
  assert.equal([result.text, result.iterations, result.usage.inputTokens], ['found', 2, 222])
  assert.equal(seen, [{ user: 1 }, undefined])
  assert.is(frames.filter(({ type }) => type === 'TEXT').length, 1)
  const events = frames.filter(isSubAgentEvent).map(({ content }) => content.data)
  assert.equal(
    events.filter(({ frame }) => frame.type === 'END').map(({ agent, path }) => [agent, path]),
    [
      ['leaf', ['call_1', 'call_1']],
      ['middle', ['call_1']],
    ],
  )
  assert.is(events.find(({ frame }) => frame.type === 'STEP')!.model, 'scripted')
  assert.equal(JSON.parse(JSON.stringify(frames)), frames)
})

test('steering goes to the parent alone', async () => {
  const child = scripted(() => (run.steer('Also this.'), 'child'))
  const model = scripted({ calls: [ask('child')] }, 'parent')
  const run = agent({ model, tools: [subAgent({ name: 'child', agent: agent({ model: child }) })] }).run('Go.')
  await run
  assert.is(child.requests.length, 1)
  assert.match(JSON.stringify(model.requests[1]), 'Also this.')
})

test('a child that fails, throws or is cut short gives an error result, and its usage', async () => {
  const children: [Stage, RegExp, number][] = [
    [scripted({ text: 'Half', error: 'Broken', usage: usage(5) }), /Broken.*Half/, 5],
    [agent({ model: relay([ask('missing')], 5), maxIterations: 1 }), /max_iterations/, 5],
    [() => assert.unreachable('Thrown') as never, /Thrown/, 0],
    [
      agent({ model: relay([ask('ui')], 5), tools: [tool({ name: 'ui', inputSchema: {}, external: true })] }),
      /result of ui/,
      5,
    ],
  ]
  for (const [child, problem, tokens] of children) {
    const result = await agent({ model: relay([ask('c')], 0), tools: [subAgent({ name: 'c', agent: child })] }).run(
      'Go.',
    )
    assert.equal([resultsOf(result)[0]!.isError, result.usage.inputTokens], [true, tokens])
    assert.match(result.text, problem)
  }
})

test('a cancel stops every descendant and keeps their usage', async () => {
  const deepest = scripted({ text: 'Thinking', hang: true, usage: usage(1000) })
  const run = nested(subAgent({ name: 'deepest', agent: agent({ model: deepest }) })).run('Go.')
  const stopped: string[] = []
  for await (const frame of run) {
    if (!isSubAgentEvent(frame)) continue
    const { agent: name, frame: inner } = frame.content.data
    if (inner.type === 'TEXT') run.cancel()
    if (inner.type === 'ABORT') stopped.push(name)
  }
  assert.equal(stopped, ['deepest', 'leaf', 'middle'])
  assert.equal([(await run).reason, (await run).usage.inputTokens], ['aborted', 1111])
})

test('a reader that stalls holds the child back, and one that leaves stops it', async () => {
  let produced = 0
  let isClosed = false
  const endless: Stage = async function* () {
    try {
      for (;;) yield { type: 'TEXT', content: { text: String(produced++) } }
    } finally {
      isClosed = true
    }
  }
  for await (const frame of agent({ model: relay([ask('c')]), tools: [subAgent({ name: 'c', agent: endless })] }).run(
    'Go.',
  )) {
    if (!isSubAgentEvent(frame)) continue
    await sleep(20)
    assert.ok(produced < 25)
    break
  }
  await until(() => isClosed)
})

test('the tool deadline does not cut a child off, but its own does', async () => {
  const clock = fakeClock()
  const slow = () => scripted(async () => (await sleep(300_000, undefined, clock), 'late'))
  const tools = [subAgent({ name: 'free', agent: slow() }), subAgent({ name: 'timed', agent: slow(), timeoutMs: 1000 })]
  const run = agent({ model: relay([ask('free'), ask('timed')]), tools, clock }).run('Go.')
  assert.match((await clock.run(run)).text, /^late\+timed timed out/)
})

test('nested parallel calls finish on one slot, and depth is limited', async () => {
  for (const [maxDepth, leaves] of [
    [undefined, 64],
    [2, 8],
  ] as const) {
    const self = subAgent({ name: 'self', maxDepth, agent: (input, run) => recursive(input, run) })
    const recursive: ReturnType<typeof agent> = agent({
      model: relay([ask('self'), ask('self')]),
      tools: [self],
      toolConcurrency: 1,
    })
    assert.is((await recursive.run('Go.')).text.match(/may nest to a depth/g)!.length, leaves)
  }
})

test('a schema and a prompt of your own make the request', async () => {
  const model = scripted(() => 'ok')
  const inputSchema = z.object({ city: z.string() })
  const tools = [
    subAgent({ name: 'a', agent: model, inputSchema, prompt: ({ city }) => `Weather in ${city}?` }),
    subAgent({ name: 'b', agent: model, inputSchema }),
  ]
  await caller({ tools }).all(ask('a', { city: 'Oslo' }), ask('b', { city: 'Oslo' }))
  assert.equal(
    model.requests.map(({ messages }) => messages[0]!.content),
    [[{ type: 'text', text: 'Weather in Oslo?' }], [{ type: 'text', text: '{"city":"Oslo"}' }]],
  )
})

function paying(options: object = {}) {
  const paid: number[] = []
  const pay = tool({
    name: 'pay',
    inputSchema: z.object({ sum: z.number() }),
    needsApproval: ({ sum }) => sum > 1,
    execute: ({ sum }) => (paid.push(sum), `paid ${sum}`),
  })
  return {
    paid,
    top: nested(
      pay,
      options,
      [1, 2, 3].map((sum) => ask('pay', { sum })),
    ),
  }
}

const stored = JSON.parse(readFileSync(new URL('fixtures/paused-v1.json', import.meta.url), 'utf8'))

test('an approval two levels down surfaces at the top', async () => {
  const { top, paid } = paying()
  const { pending, messages } = await top.run('Go.')
  assert.equal(paid, [1])
  assert.equal(awaitingApproval(pending)[0], {
    id: 'call_2',
    name: 'pay',
    input: { sum: 2 },
    path: ['call_1', 'call_1'],
  })
  assert.equal({ messages, pending }, stored)
})

test('another agent resumes at those calls from stored JSON, one decision at a time', async () => {
  const { top, paid } = paying()
  const conversation = ['Go.', ...stored.messages]
  const half = await top.run(conversation, {
    pending: stored.pending,
    decisions: [approve(awaitingApproval(stored.pending)[0]!)],
  })
  assert.equal([paid, half.usage.inputTokens], [[2], 0])
  const decisions = awaitingApproval(half.pending).map((call) => deny(call, 'too much'))
  const done = await top.run(conversation, { pending: half.pending, decisions })
  assert.equal([done.text, paid, done.usage.inputTokens], ['paid 1+paid 2+The call was denied: too much', [2], 111])
})

test('a newer state, or none, is refused, and nothing runs again', async () => {
  const { top, paid } = paying()
  const decisions = awaitingApproval(stored.pending).map(approve)
  const newer = [{ ...stored.pending[0], state: { version: 2 } }]
  assert.match((await top.run(['Go.', ...stored.messages], { pending: newer, decisions })).text, 'version 2')
  assert.match((await top.run(['Go.', ...stored.messages], { decisions })).text, 'pending')
  assert.equal(paid, [])
})

test("a session, or the top agent's approver, settles a child's approvals", async () => {
  const { top } = paying({ sessions: memorySessions() })
  const decisions = awaitingApproval((await top.run('Go.', { session: 's' })).pending).map(approve)
  assert.is((await top.run([], { session: 's', decisions })).text, 'paid 1+paid 2+paid 3')
  assert.is((await paying({ approve: () => true }).top.run('Go.')).text, 'paid 1+paid 2+paid 3')
})

test('a child that asks for approval for ever is stopped', async () => {
  const again = tool({ name: 'again', inputSchema: {}, needsApproval: true, execute: () => 'ok' })
  const child = agent({ model: scripted(() => ({ calls: [ask('again')] })), tools: [again] })
  const { fails } = caller({ tools: [subAgent({ name: 'c', agent: child })], approve: () => true })
  assert.match(await fails('c', { task: 'Go.' }), '100 waits')
})

test('tools at any depth know the served client', async () => {
  const who = tool({ name: 'who', inputSchema: {}, execute: (_, { request }) => request.params.client })
  assert.is((await nested(who).run('Go.', { client: 'web' })).text, 'web')
})

test.run()
