import { collect, end, error, message, param, reasoning, step, text, textOf, toolCall, toolResult } from 'it-harness'
import type { Frame } from 'it-harness'
import { assertFrames, scripted, type Reply } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('scripted')

const hi = [text('Hi')]
const call = { id: 'call_1', name: 'add', input: { a: 1 } }
const calling = message({ role: 'assistant', content: [{ type: 'tool_call', ...call }] })
const usage = { inputTokens: 3, outputTokens: 2 }

test('plays reasoning, exact pieces, calls and usage, in that order', async () => {
  const frames: Frame[] = []
  const model = scripted({ reasoning: 'Hm.', text: ['a', 'b'], calls: [{ name: 'add', input: { a: 1 } }], usage })
  for await (const frame of model(hi)) frames.push(frame)
  assert.equal(frames.slice(1, 3), [text('a'), text('b')])
  await assertFrames(frames, [
    reasoning('Hm.'),
    text('ab'),
    toolCall(call),
    step('tool_use', { usage }),
    end('tool_use'),
  ])
})

test('records requests, and says when the script has run out', async () => {
  const model = scripted('One')
  await collect(model([param('system', 'S'), ...hi]))
  assert.equal(model.requests, [
    { messages: [message({ role: 'user', content: 'Hi' }).content], params: { system: 'S' } },
  ])
  const { error } = await collect(model(hi))
  assert.equal([error?.message, error?.retryable], ['The script ran out: it has 1 reply, and this is call 2', false])
  assert.is((await collect(model.fresh()(hi))).text, 'One')
})

test('a function in last place answers every call, and what it throws is not hidden', async () => {
  const model = scripted('First', async ({ messages }) => textOf(messages[0]!).toUpperCase())
  const texts = []
  for (const words of ['a', 'b', 'c']) texts.push((await collect(model([text(words)]))).text)
  assert.equal(texts, ['First', 'B', 'C'])
  const failing = scripted(() => Promise.reject(new Error('Wrong request')))
  assert.is(await collect(failing(hi)).catch(({ message }) => message), 'Wrong request')
})

test('errors take their kind from the status, and retryable from the kind', async () => {
  const cases: [Reply, string | undefined, boolean | undefined][] = [
    [{ error: 'Boom' }, undefined, undefined],
    [{ error: { status: 429 } }, 'rate_limit', true],
    [{ error: { status: 503 } }, 'server', true],
    [{ error: { status: 401 } }, 'auth', false],
    [{ error: { kind: 'overloaded', retryable: false } }, 'overloaded', false],
    [{ cut: true }, 'truncated', true],
    [{ cut: 'reset' }, 'network', true],
  ]
  for (const [reply, kind, retryable] of cases) {
    const result = await collect(scripted({ text: 'a', usage, ...reply })(hi))
    assert.equal(
      [result.text, result.usage, result.error?.kind, result.error?.retryable],
      ['a', usage, kind, retryable],
    )
  }
})

test('a hang ends with ABORT when the signal fires', async () => {
  const controller = new AbortController()
  const result = collect(scripted({ text: 'a', hang: true, usage })(hi, { signal: controller.signal }))
  setImmediate(() => controller.abort())
  assert.equal([(await result).reason, (await result).text, (await result).usage], ['aborted', 'a', usage])
})

test('refuses what providers refuse, and uses up no reply', async () => {
  const model = scripted('Fine')
  const refused: [Frame[], string][] = [
    [[], 'The request has no messages'],
    [[...hi, calling], 'These tool calls have no result: call_1'],
    [[...hi, calling, ...hi, toolResult(call, 1)], 'These tool calls have no result: call_1'],
    [[...hi, toolResult(call, 1)], 'The result for call_1 answers no open call'],
    [[message({ role: 'user', content: [] })], 'The request has an empty user message'],
  ]
  for (const [request, message] of refused) {
    await assertFrames(model(request), [error({ message, source: 'scripted', kind: 'invalid_request' })])
  }
  assert.is((await collect(model(hi))).text, 'Fine')
})

test('ids avoid those of the conversation and those that are given', async () => {
  const model = scripted({ calls: [{ name: 'a' }, { name: 'b', id: 'call_2' }] })
  const { toolCalls } = await collect(model([...hi, calling, toolResult(call, 1)]))
  assert.equal(
    toolCalls.map(({ id }) => id),
    ['call_3', 'call_2'],
  )
})

test('a mistake in the script throws where it is written', () => {
  assert.throws(() => scripted({ txt: 'a' } as Reply), /no field "txt"/)
  assert.throws(() => scripted([{ text: 'a' }] as never), /an argument of its own/)
})

test.run()
