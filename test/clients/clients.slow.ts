/** Served agents under the real clients, with their own retries on. */
import { answer, error, sleep, subAgent, tool, wrap, type Layer, type Stage } from 'it-harness'
import { budget } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { memorySessions } from 'it-harness/sessions'
import { fakeClock, scripted, type Reply } from 'it-harness/testing'
import OpenAI from 'openai'
import * as assert from 'uvu/assert'
import { closeServers, hello, KEY, serve, until } from '../serve/support.ts'
import { suite } from '../support/suite.ts'
import { clients } from './install.ts'

const test = suite('real clients')
test.afterEach(closeServers)

const MODES = ['json', 'stream']
const failing = (kind: string): Reply => ({ error: { kind, retryable: true, retryAfterMs: 1 } })
const outcome = (call: Promise<unknown>) =>
  call.then(
    (said) => `Answered: ${String(said)}`,
    (thrown) => `Failed: ${thrown.message}`,
  )

/** Agents that pay once and then fail, each in its own way. */
function payers() {
  const state = { payments: 0 }
  const payment = (ms: number) =>
    tool({ name: 'pay', inputSchema: {}, execute: (_, { signal }) => (state.payments++, sleep(ms, signal)) })
  const paying = (then: Reply, options = {}, call = 'pay') => {
    const usage = { inputTokens: 10, outputTokens: 10 }
    const model = scripted(({ messages }) =>
      messages.at(-1)!.role === 'tool' ? then : { calls: [{ name: call, input: { task: 'Pay' } }], usage },
    )
    return agent({ model, tools: [payment(0)], retry: false, ...options })
  }
  const throwing: Layer = (inner) =>
    async function* (input, run) {
      for await (const frame of inner(input, run)) {
        if (frame.type === 'TOOL' && frame.content.phase === 'result') throw new Error('Broken')
        yield frame
      }
    }
  const fullDisk: Stage = (input, run) => {
    const store = memorySessions()
    const append: typeof store.append = (id, entries) =>
      JSON.stringify(entries).includes('tool_result')
        ? Promise.reject(new Error('Disk full'))
        : store.append(id, entries)
    return paying({}, { sessions: { ...store, append }, settings: { session: 's' } })(input, run)
  }
  const helper = subAgent({ name: 'helper', description: 'Pays', agent: paying({ text: 'Paid.' }) })
  const failures: Record<string, Stage> = {
    overloaded: paying(failing('overloaded')),
    limited: paying(failing('rate_limit')),
    unauthorised: paying({ error: { kind: 'auth' } }),
    silent: paying({ hang: true }, { idleTimeoutMs: 300 }),
    thrown: wrap(paying({}), throwing),
    storage: fullDisk,
    delegated: paying(failing('overloaded'), { tools: [helper] }, 'helper'),
  }
  const limited = {
    capped: paying({}, { maxIterations: 1 }),
    spent: paying(
      {},
      {
        extensions: [budget({ tokens: 25 })],
        model: scripted(() => ({ calls: [{ name: 'pay' }], usage: { inputTokens: 10, outputTokens: 10 } })),
      },
    ),
  }
  return Object.assign(state, { failures, limited, stuck: paying({}, { tools: [payment(Infinity)] }) })
}

for (const [name, connect] of Object.entries<any>(clients)) {
  const to = (url: string, model = 'bot') => connect({ url, apiKey: KEY, model })

  test(`${name} reads an answer, runs its own tools, and gets structured output`, async () => {
    const model = scripted(({ messages, params }) => {
      const [first] = params.tools ?? []
      if (params.outputSchema) return '{"city":"Oslo"}'
      if (!first || messages.at(-1)!.role === 'tool') return ['It is ', 'cold.']
      return { text: 'One moment.', calls: [{ name: first.name, input: { city: 'Oslo' } }] }
    })
    const client = to((await serve(agent({ model }))).url)
    for (const mode of MODES) {
      assert.is(await client[mode](), 'It is cold.')
      if (client.runsTools) assert.match(JSON.stringify(model.requests.at(-1)!.messages), /One moment.*-3 in Oslo/)
    }
    if (client.structured) assert.equal(await client.structured(), { city: 'Oslo' })
  })

  test(`${name} reads an answer that has citations`, async () => {
    const sources = [{ url: 'https://example.com/a', title: 'A', text: 'It is cold.' }, { title: 'Notes' }]
    const { url } = await serve(agent({ model: scripted(() => ({ text: ['It is ', 'cold.'], sources })) }))
    for (const mode of MODES) assert.is((await to(url)[mode]()).trim(), 'It is cold.')
  })

  test(`${name} repeats no failure that follows a tool`, async () => {
    const bank = payers()
    const { url } = await serve(scripted(), { agents: bank.failures })
    for (const model of Object.keys(bank.failures)) {
      for (const mode of MODES) {
        bank.payments = 0
        assert.match(await outcome(to(url, model)[mode]()), /^Failed.*A tool had already/s, `${model}, ${mode}`)
        assert.is(bank.payments, 1, `${model}, ${mode}`)
      }
    }
  })

  test(`${name} does not repeat a shutdown in mid-tool, as a status or as an event`, async () => {
    for (const [mode, hasBegun] of [
      ['json', false],
      ['stream', false],
      ['stream', true],
    ] as const) {
      const [bank, clock] = [payers(), fakeClock()]
      const { url, server } = await serve(bank.stuck, { clock })
      const asked = outcome(to(url)[mode]())
      await until(() => bank.payments)
      if (hasBegun) await clock.next()
      await server.close({ graceMs: 0 })
      // A repeat would find the port closed, and end in another error.
      assert.match(await asked, /^Failed.*A tool had already/s)
      assert.not.match(await asked, 'attempts')
    }
  })

  test(`${name} repeats a failure that comes before any tool`, async () => {
    const asked = MODES.map(async (mode) => to((await serve(scripted(failing('overloaded'), 'Hello.'))).url)[mode]())
    assert.equal(await Promise.all(asked), ['Hello.', 'Hello.'])
  })

  test(`${name} sees that a run met its cap or its budget, and does not start it again`, async () => {
    const bank = payers()
    const { url } = await serve(scripted(), { agents: bank.limited })
    for (const model of Object.keys(bank.limited)) {
      for (const mode of MODES) {
        bank.payments = 0
        assert.match(await outcome(to(url, model)[mode]()), /before it had finished|^Failed.*incomplete/s)
        assert.ok(bank.payments <= (model === 'capped' ? 1 : 2))
      }
    }
  })

  if (name.startsWith('LangChain')) {
    test(`${name} knows an overflow`, async () => {
      const client = to(
        (await serve(answer(() => [error({ message: 'x', source: 'm', kind: 'context_overflow' })]))).url,
      )
      for (const mode of MODES) assert.is(await client[mode]().catch(client.isOverflow), true)
    })
  }
}

test('the SDK’s repeat after its own timeout does not run the tool again', async () => {
  const bank = payers()
  const { url } = await serve(bank.stuck)
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: KEY, timeout: 2000 })
  assert.match(await outcome(client.chat.completions.create({ model: 'bot', messages: hello })), 'A tool had already')
  assert.is(bank.payments, 1)
})

test.run()
