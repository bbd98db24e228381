import { collect, idleTimeout, text, textOf, wrap, type ModelRequest, type Stage } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { agent } from 'it-harness/harnesses'
import { openaiChat, openaiResponses } from 'it-harness/openai'
import { assertLaws, checkLayer, fakeClock, faults, scripted } from 'it-harness/testing'
import type { FaultKind, Faults } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'

const test = suite('faults')

const echo = ({ messages }: ModelRequest) => ['You ', 'said ', textOf(messages[0]!)]
const prompts = (count: number) => Array.from({ length: count }, (_, index) => `number ${index}`)

const wired = (adapter: typeof openaiChat | typeof anthropic) => (chaos: Faults) =>
  adapter({ model: 'm', apiKey: 'key', fetch: mockProvider(echo).inject(chaos).fetch })

const ways: Record<string, (chaos: Faults) => Stage> = {
  'as a layer': (chaos) => wrap(scripted(echo), chaos),
  'on Messages': wired(anthropic),
  'on Chat Completions': wired(openaiChat),
  'on Responses': wired(openaiResponses),
}

const ERRORS = {
  cut: 'truncated',
  reset: 'network',
  stall: 'timeout',
  rate_limit: 'rate_limit',
  overload: 'overloaded',
}

for (const [way, build] of Object.entries(ways)) {
  test(`${way}, each fault gives its own retryable error, wherever it falls`, async () => {
    for (const [kind, expected] of Object.entries(ERRORS)) {
      const clock = fakeClock()
      const model = wrap(build(faults({ seed: 1, rate: 1, kinds: [kind as FaultKind] })), idleTimeout(1000, { clock }))
      const results = Promise.all(prompts(8).map((prompt) => collect(model([text(prompt)]))))
      for (const { error } of await (kind === 'stall' ? clock.run(results) : results)) {
        assert.equal([error?.kind, error?.retryable], [expected, true])
      }
    }
  })

  test(`${way}, a duplicate repeats a piece`, async () => {
    const model = build(faults({ seed: 1, rate: 1, kinds: ['duplicate'] }))
    const texts = await Promise.all(prompts(16).map(async (prompt) => (await collect(model([text(prompt)]))).text))
    assert.ok(texts.some((each) => /You You|said said|(number \d+)\1/.test(each)))
  })

  test(`${way}, an agent answers every conversation rightly`, async () => {
    const chaos = faults({ seed: 2, kinds: ['cut', 'reset', 'rate_limit', 'overload'] })
    const bot = agent({ model: build(chaos), retry: { baseDelayMs: 0 } })
    const results = await chaos.run(() => Promise.all(prompts(30).map((prompt) => bot.run(prompt))))
    assert.equal(
      results.map(({ text }) => text),
      prompts(30).map((prompt) => `You said ${prompt}`),
    )
    assert.ok(chaos.injected.length >= 5)
  })
}

test('a seed gives each conversation the same fate in any order, at about the rate', () => {
  function fates(seed: number, order: string[]) {
    const { draw } = faults({ seed, rate: 0.25 })
    const request = (words: string): ModelRequest => ({
      messages: [{ role: 'user', content: [text(words).content as never] }],
      params: {},
    })
    return Object.fromEntries(order.map((words) => [words, [draw(request(words)), draw(request(words))]]))
  }
  const all = prompts(500)
  assert.equal(fates(7, all), fates(7, all.toReversed()))
  assert.not.equal(fates(7, all), fates(8, all))
  const count = Object.values(fates(7, all)).flat().filter(Boolean).length
  assert.ok(count > 200 && count < 300, `${count} of 1000`)
})

test('a failure names its seed, and FAULT_SEED sets it', async () => {
  const chaos = faults()
  const thrown = await chaos.run(() => assert.unreachable('Wrong answer')).catch((error) => error)
  assert.is(thrown.message, `Wrong answer\nTo repeat these faults, use seed ${chaos.seed} (FAULT_SEED=${chaos.seed})`)
  process.env.FAULT_SEED = '42'
  assert.is(faults().seed, 42)
  delete process.env.FAULT_SEED
})

test('a mistake in the options throws', () => {
  assert.throws(() => faults({ rate: 30 }), /from 0 to 1/)
  assert.throws(() => faults({ kinds: ['429' as never] }), /rate_limit/)
})

test('the layer obeys the laws when it injects nothing', () => assertLaws(checkLayer(faults({ rate: 0 }))))

test.run()
