/** Conversations through the real adapters and SDKs, with faults on the wire. */
import { isDeepStrictEqual } from 'node:util'
import { textOf, tool, type Clock, type ModelRequest } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { agent } from 'it-harness/harnesses'
import { openaiChat, openaiResponses } from 'it-harness/openai'
import { fakeClock, faults, type Faults, type Reply } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'

const ADAPTERS = [anthropic, openaiChat, openaiResponses]
const KINDS = ['cut', 'reset', 'stall', 'rate_limit', 'overload'] as const
const IDLE_MS = 300_000

/** Conversation N takes two to five steps, and each but the last makes one or two calls. */
function reply({ messages }: ModelRequest): Reply {
  const n = Number(textOf(messages[0]!))
  const step = messages.filter(({ role }) => role === 'assistant').length
  const text = ['Step ', `${step} `, 'of ', `${n}.`]
  if (step > n % 4) return { reasoning: ['That is ', 'all.'], text }
  const calls = ['a', 'b'].slice(0, 1 + ((n + step) % 2))
  return { text, calls: calls.map((each) => ({ name: 'work', input: { job: `${n}.${step}.${each}` } })) }
}

const resources = (kind: RegExp) => process.getActiveResourcesInfo().filter((each) => kind.test(each)).length

/**
 * Waits pass at once. The idle timeout runs out only when `stall` says that the provider has stalled,
 * so a slow machine changes nothing.
 */
function conversationClock() {
  const fake = fakeClock()
  const clock: Clock = {
    now: () => fake.now(),
    after(ms, callback) {
      if (ms <= 30_000) setImmediate(() => void fake.advance(ms))
      return fake.after(ms, callback)
    },
  }
  return { clock, fake }
}

async function converse(count: number, plan: Faults | undefined, overSockets: boolean) {
  const stalls = new Map<number, () => void>()
  const provider = mockProvider(reply).inject({
    draw(request) {
      const fault = plan?.draw(request)
      if (fault?.kind === 'stall') stalls.get(Number(textOf(request.messages[0]!)))!()
      return fault
    },
  })
  const server = overSockets ? await provider.listen() : undefined
  const connection = server ? { baseURL: server.url } : { fetch: provider.fetch }
  const models = ADAPTERS.map((adapter) => adapter({ model: 'm', apiKey: 'k', ...connection }))

  async function one(n: number) {
    const jobs: string[] = []
    const work = tool({ name: 'work', inputSchema: {}, execute: ({ job }) => (jobs.push(job), `Did ${job}`) })
    const { clock, fake } = conversationClock()
    // What the provider sent before its stall may be read after a jump, and re-arm the timeout.
    let isStalled = false
    async function outwait() {
      for (isStalled = true; isStalled;) await fake.advance(IDLE_MS)
    }
    stalls.set(n, () => void outwait())
    const model = models[n % models.length]!
    const run = agent({ model, tools: [work], clock, timeoutMs: 1e15 }).run(String(n))
    const types: string[] = []
    for await (const { type } of run) {
      types.push(type)
      if (type === 'RESET' || type === 'ERROR') isStalled = false
    }
    assert.is(fake.pending, 0, `Conversation ${n} left a timer`)
    assert.equal(
      types.filter((type) => ['END', 'ERROR', 'ABORT'].includes(type)),
      [types.at(-1)],
    )
    return { ...(await run), jobs }
  }

  const results: Awaited<ReturnType<typeof one>>[] = []
  let next = 0
  try {
    const worker = async () => {
      while (next < count) await (async (n) => (results[n] = await one(n)))(next++)
    }
    await Promise.all(Array.from({ length: 20 }, worker))
    await until(() => provider.openConnections === 0, 'A reply was left open')
  } finally {
    await server?.close()
  }
  return { results, calls: provider.requests.length }
}

async function until(isTrue: () => boolean, problem: string) {
  for (let tries = 0; tries < 500 && !isTrue(); tries++) await new Promise((resolve) => setTimeout(resolve, 10))
  assert.ok(isTrue(), problem)
}

/** Each conversation must give the messages that it gives with no faults, or a start of them and a clean error. */
export async function chaos({ count = 0, seed = 1, rate = 0.3, overSockets = false }) {
  const before = resources(/Timeout|TCP/)
  const plan = faults({ seed, rate, kinds: [...KINDS] })
  const clean = await converse(count, undefined, false)
  const faulted = await plan.run(() => converse(count, plan, overSockets))

  let failed = 0
  for (const [n, { messages, error, jobs }] of faulted.results.entries()) {
    const expected = clean.results[n]!
    assert.is(expected.reason, 'end')
    const kept = messages.filter((each) => !('interrupted' in each))
    const isSame = isDeepStrictEqual(kept, error ? expected.messages.slice(0, kept.length) : expected.messages)
    assert.ok(isSame, `Conversation ${n} differs, with seed ${seed}`)
    assert.equal(jobs, error ? expected.jobs.slice(0, jobs.length) : expected.jobs)
    if (error) assert.is(error.attempts, 8, error.message)
    if (error) failed++
  }
  assert.equal([...new Set(plan.injected.map(({ kind }) => kind))].sort(), KINDS.toSorted())
  // Each fault costs one more call, and nothing else does.
  if (failed === 0) assert.is(faulted.calls, clean.calls + plan.injected.length)
  await until(() => resources(/Timeout|TCP/) <= before, 'A timer or a socket was left')
  return { calls: faulted.calls, faults: plan.injected.length, failed }
}
