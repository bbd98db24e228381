import { collect, duplex, end, nextExchange, openCalls, text, textOf, tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import { getEventListeners } from 'node:events'
import * as assert from 'uvu/assert'
import { z } from 'zod'
import { never, settle } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('agent')

const add = tool({ name: 'add', inputSchema: z.object({ a: z.number(), b: z.number() }), execute: ({ a, b }) => a + b })

test('runs tools and goes on until the model is done', async () => {
  const model = scripted({ calls: [{ name: 'add', input: { a: 1, b: 2 } }] }, ['It is ', '3.'])
  const result = await agent({ model, system: 'Be brief.', tools: [add] }).run('1 + 2?')
  assert.equal([result.text, result.reason, result.iterations], ['It is 3.', 'end', 2])
  assert.equal(result.messages[1], {
    role: 'tool',
    content: [{ type: 'tool_result', id: 'call_1', name: 'add', output: '3' }],
  })
})

const echo = () => scripted(({ messages }) => textOf(messages.at(-1)!))

test('stops at 25 model calls, with every call answered', async () => {
  const result = await agent({ model: scripted(() => ({ calls: [{ name: 'add' }] })), tools: [add] }).run('go')
  assert.equal([result.reason, result.iterations, openCalls(result.messages)], ['max_iterations', 25, []])
})

test("a run's suffix and settings go over the agent's, and cache marks stay in the request", async () => {
  const model = scripted('ok')
  const helper = agent({ model, system: 'Base.', settings: { maxTokens: 1, temperature: 0 } })
  const { messages } = await helper.run('go', { systemSuffix: 'Today.', settings: { maxTokens: 2 } })
  assert.equal(model.requests[0]!.params, {
    maxTokens: 2,
    temperature: 0,
    system: [
      { type: 'text', text: 'Base.', cachePoint: true },
      { type: 'text', text: 'Today.' },
    ],
  })
  assert.equal(model.requests[0]!.messages[0]!.content, [{ type: 'text', text: 'go', cachePoint: true }])
  assert.not.match(JSON.stringify(messages), 'cachePoint')
})

test('concurrent runs on one signal are independent, and leave no listener', async () => {
  const helper = agent({ model: echo() })
  const { signal } = new AbortController()
  const prompts = Array.from({ length: 50 }, (_, each) => `prompt ${each}`)
  const results = await Promise.all(prompts.map((prompt) => helper.run(prompt, { signal })))
  assert.equal([results.map((each) => each.text), getEventListeners(signal, 'abort')], [prompts, []])
})

test('cancelled at any frame, it keeps what was shown and its messages serve a next request', async () => {
  const tools = [add, tool({ name: 'deaf', inputSchema: {}, execute: never })]
  const reply = { text: ['a', 'b'], calls: [{ name: 'deaf' }, { name: 'add', input: { a: 1, b: 1 } }] }
  for (let at = 1; at <= 8; at++) {
    const run = agent({ model: scripted(reply), tools }).run('go')
    let seen = 0
    let shown = ''
    for await (const frame of run) {
      if (frame.type === 'TEXT') shown += frame.content.text
      if (++seen === at) run.cancel()
    }
    const result = await run
    assert.equal([result.reason, result.text], ['aborted', shown])
    assert.is(
      (
        await collect(
          scripted('ok')([
            text('go'),
            ...result.messages.map((content) => ({ type: 'MESSAGE' as const, content })),
            text('on'),
          ]),
        )
      ).text,
      'ok',
    )
  }
})

test('a cancel keeps the usage known, and a fired signal sends nothing', async () => {
  const usage = { inputTokens: 7, outputTokens: 1 }
  const model = scripted({ text: 'a', usage, hang: true })
  const run = agent({ model }).run('go')
  for await (const _ of run) run.cancel()
  assert.equal((await run).usage, usage)
  assert.is((await agent({ model }).run('go', { signal: AbortSignal.abort() })).reason, 'aborted')
  assert.is(model.requests.length, 1)
})

test('the result is there after a break', async () => {
  const run = agent({ model: scripted(['a', 'b']) }).run('go')
  for await (const _ of run) break
  assert.equal([(await run).reason, (await run).text], ['aborted', 'a'])
})

test('a run has a deadline', async () => {
  const { error } = await agent({ model: scripted({ hang: true }), timeoutMs: 5 }).run('go')
  assert.is(error?.kind, 'timeout')
})

test('is a stage and a duplex, and can steer and cancel its runs of every kind', async () => {
  const helper = agent({ model: scripted(() => ({ hang: true })) })
  const opened = duplex(helper)
  for (const frame of [text('b'), end()]) opened.sink.write(frame)
  opened.sink.end()
  const results = Promise.all([helper.run('a'), collect(nextExchange(opened)), collect(helper([text('c')]))])
  await settle()
  assert.is(helper.steerAll('also'), 3)
  helper.cancelAll()
  for (const { reason, messages } of await results) assert.equal([reason, messages.map(textOf)], ['aborted', ['also']])
  assert.is(helper.steerAll('late'), 0)
})

test('refuses a session that nothing would store, and a model that is not a stage', async () => {
  assert.match((await agent({ model: echo() }).run('go', { session: 's' })).error!.message, /no `sessions` store/)
  assert.throws(() => agent({ model: 'gpt' as never }), /model must be a stage/)
})

test.run()
