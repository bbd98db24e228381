import { escalate, fallback, message, param, reask, retry, text, textOf, tool, wrap } from 'it-harness'
import type { Diagnostic, Frame, Layer, Params } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { agent } from 'it-harness/harnesses'
import { catalogue, resolveModel } from 'it-harness/models'
import { observe } from 'it-harness/observe'
import { scripted, type Reply } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { diagnoseEmpty } from '../../src/layers/diagnostic.ts'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'
import { always, ask, contents, OVERLOADED, tokens } from './support.ts'

const test = suite('escalate and reask')

const THOUGHT: Reply = { reasoning: 'Hm', reason: 'max_tokens', usage: tokens(10, 700) }
const request = (params: Params) => [...Object.entries(params).map(([key, value]) => param(key, value)), text('Hi')]
const diagnostics = (frames: Frame[]) => contents(frames, 'EVENT').map(({ data }) => data as Diagnostic)

test('doubles maxTokens up to the cap, and shrinks the reasoning', async () => {
  const model = scripted(THOUGHT, THOUGHT, THOUGHT, { text: 'Yes', usage: tokens(10, 1) })
  const input = request({ maxTokens: 4000, reasoning: { budgetTokens: 3000, effort: 'high' } })
  const result = await ask(wrap(model, escalate({ maxAttempts: 4, maxTokensCap: 10_000 })), undefined, input)
  assert.equal(
    model.requests.map(({ params }) => [params.maxTokens, params.reasoning]),
    [
      [4000, { budgetTokens: 3000, effort: 'high' }],
      [8000, { budgetTokens: 1500, effort: 'medium' }],
      [10_000, { budgetTokens: 1024, effort: 'low' }],
      [10_000, { budgetTokens: 1024, effort: 'low' }],
    ],
  )
  assert.equal([result.text, result.reasoning, result.iterations, result.usage], ['Yes', '', 1, tokens(40, 2101)])
})

test('with no maxTokens it doubles the default, whatever was spent, and it never lowers a limit', async () => {
  const second = async (params: Params) => {
    const model = scripted(THOUGHT, 'Yes')
    await ask(wrap(model, escalate()), undefined, request(params))
    return model.requests[1]?.params
  }
  assert.equal(await second({}), { maxTokens: 32_768 })
  assert.equal(await second({ maxTokens: 100_000 }), { maxTokens: 100_000 })
})

test('a call that was cut off, or reasoning alone, is not usable', async () => {
  for (const reply of [{ calls: [{ name: 'f', malformed: '{"a' }], reason: 'max_tokens' }, { reasoning: 'Hm' }]) {
    assert.is((await ask(wrap(scripted(reply, 'Yes'), escalate()))).text, 'Yes')
  }
})

test('leaves alone a reply that has words, and only reports one that is empty or refused', async () => {
  const cut = await ask(wrap(scripted({ text: 'Hal', reason: 'max_tokens' }), escalate()))
  assert.equal([cut.text, cut.reason, diagnostics(cut.frames)], ['Hal', 'max_tokens', []])
  for (const reason of ['end', 'refusal']) {
    const result = await ask(wrap(scripted({ reason }), escalate()))
    assert.equal([result.reason, diagnostics(result.frames).map((each) => each.reason)], [reason, [reason]])
  }
})

test('when it gives up, no retry or escalation starts again, and a fallback takes over', async () => {
  const weak = always(THOUGHT)
  const { error, usage } = await ask(wrap(weak, retry(), escalate(), escalate()))
  assert.equal([error?.kind, error?.attempts, weak.requests.length, usage], ['unusable_reply', 3, 3, tokens(30, 2100)])
  assert.is((await ask(wrap(weak, fallback(scripted('Strong')), escalate()))).text, 'Strong')
})

test('a retry inside it keeps the raised limit', async () => {
  const model = scripted(THOUGHT, OVERLOADED, 'Yes')
  await agent({ model, modelLayers: [escalate()], retry: { baseDelayMs: 0 }, settings: { maxTokens: 50 } }).run('Hi')
  assert.equal(
    model.requests.map(({ params }) => params.maxTokens),
    [50, 100, 100],
  )
})

test('the diagnostic holds the request, the response, the tokens and the reason, and no key', async () => {
  const image = { type: 'image', url: 'https://files.example/a.png?token=SECRET' } as const
  const params = { system: 'S', label: 'plan', metadata: { key: 'SECRET' }, providerOptions: { p: { key: 'SECRET' } } }
  const input = [...request(params), message({ role: 'user', content: [image] })]
  const { frames } = await ask(wrap(scripted(THOUGHT, 'Yes'), escalate()), undefined, input)
  assert.equal(diagnostics(frames), [
    {
      problem: 'The model used up its output before it gave an answer.',
      attempt: 1,
      label: 'plan',
      provider: 'scripted',
      model: 'scripted',
      reason: 'max_tokens',
      usage: tokens(10, 700),
      request: {
        messages: [
          { role: 'user', content: [{ type: 'text', text: 'Hi' }] },
          { role: 'user', content: [{ type: 'image' }] },
        ],
        params: { system: 'S' },
      },
      response: { text: '', reasoning: 'Hm', toolCalls: [] },
    },
  ])
})

const wantsYes = reask(({ text }) => (text === 'Yes' ? { output: true } : { problem: 'Say yes.' }))

test('reask tells the model its problem, and keeps that out of the conversation', async () => {
  const model = scripted('No', 'Yes')
  const result = await ask(wrap(model, wantsYes))
  assert.equal(model.requests[1]?.messages.map(textOf), [
    'Hello',
    'No',
    'Your reply could not be used. Say yes.\nAnswer again.',
  ])
  assert.equal([result.messages.map(textOf), result.output], [['Yes'], true])
})

test('around an agent, reask goes on from the tools that have run', async () => {
  let runs = 0
  const count = tool({ name: 'count', inputSchema: {}, execute: () => ++runs })
  const model = scripted({ calls: [{ name: 'count' }] }, 'No', 'Yes')
  const result = await ask(wrap(agent({ model, tools: [count] }), wantsYes))
  assert.equal(
    model.requests[2]?.messages.map(({ role }) => role),
    ['user', 'assistant', 'tool', 'assistant', 'user'],
  )
  assert.equal([result.text, result.messages.length, runs], ['Yes', 3, 1])
})

test('a cancel does not wait for the judge, and the reply is billed', async () => {
  const controller = new AbortController()
  const stuck = reask(() => (controller.abort(), new Promise(() => {})))
  const result = await ask(wrap(scripted({ text: 'Hi', usage: tokens(1, 2) }), stuck), { signal: controller.signal })
  assert.equal([result.reason, result.usage], ['aborted', tokens(1, 2)])
})

test('each unusable reply is reported once, however the layers nest', async () => {
  const count = async (...layers: Layer[]) =>
    diagnostics((await ask(wrap(scripted({}, 'Yes'), ...layers))).frames).length
  for (const outer of [diagnoseEmpty, escalate(), wantsYes]) {
    for (const inner of [diagnoseEmpty, escalate(), wantsYes, retry()]) assert.is(await count(outer, inner), 1)
  }
})

test("starts from the model's own settings, wherever they were given", async () => {
  const settings = { maxTokens: 8000, reasoning: { budgetTokens: 6000 } }
  const provider = mockProvider(() => THOUGHT)
  const connection = { apiKey: 'k', fetch: provider.fetch }
  const name = 'anthropic/claude-sonnet-4-5'
  for (const model of [
    anthropic({ model: 'claude-sonnet-4-5', ...connection, settings }),
    resolveModel(name, { ...connection, settings }),
    catalogue([{ alias: 'a', model: name, ...connection, ...settings }]).model('a'),
  ]) {
    await ask(wrap(model, escalate({ maxAttempts: 2 })))
    const { max_tokens, thinking } = provider.requests.at(-1)!.body as Record<string, unknown>
    assert.equal([max_tokens, thinking], [16_000, { type: 'enabled', budget_tokens: 3000 }])
  }
})

test('an observer hears of an empty reply from a plain agent', async () => {
  const heard: string[] = []
  const extensions = [observe(({ type }) => heard.push(type))]
  const result = await agent({ model: scripted(THOUGHT), extensions }).run('Hi')
  assert.equal([result.reason, heard], ['max_tokens', ['llm.request', 'llm.response', 'llm.diagnostic']])
})

test.run()
