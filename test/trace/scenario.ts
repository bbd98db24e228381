import { answer, keyPatterns, redact, requestFrames, sleep, tool, wrap, type Layer } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { fakeClock, scripted, traceTo } from 'it-harness/testing'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

const scratch = mkdtempSync(join(tmpdir(), 'trace-'))
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }))

export const newFile = (name = 'trace.jsonl') => join(mkdtempSync(join(scratch, 'test-')), name)

const pieces = (words: string) => words.split(/(?<= )/)

/** Traces a run with parallel tools, a retry and a stage that changes text. Its time is made up, and so is exact. */
export async function traceSupportRun(file: string) {
  const clock = fakeClock()
  const waits = [420, 380, 510, 350]
  const paced: Layer = (inner) =>
    answer(async function* (request, run) {
      await sleep(waits.shift()!, run?.signal, clock)
      let count = 0
      for await (const frame of inner(requestFrames(request), run)) {
        yield frame
        if (frame.type !== 'STEP' && frame.type !== 'END') await sleep(20 + ((count++ * 17) % 40), run?.signal, clock)
      }
    })
  const slow = (name: string, ms: number, output: unknown) =>
    tool({
      name,
      inputSchema: { type: 'object' },
      execute: (_, { signal }) => sleep(ms, signal, clock).then(() => output),
    })
  const model = scripted(
    {
      text: pieces('I will look up the order, the parcel and our policy.'),
      calls: [
        { name: 'get_order', input: { id: 4417 } },
        { name: 'track_parcel', input: { order: 4417 } },
        { name: 'read_policy', input: { topic: 'late delivery' } },
      ],
      usage: { inputTokens: 1240, outputTokens: 96 },
    },
    { text: pieces('The parcel has been stuck at the depot since'), error: { status: 529, message: 'Overloaded' } },
    {
      text: pieces('The parcel is nine days late, so the policy allows a refund.'),
      calls: [{ name: 'refund', input: { order: 4417, amount: 38.5 } }],
      usage: { inputTokens: 1710, outputTokens: 64, cacheReadTokens: 1200 },
    },
    {
      text: pieces(
        'I have refunded 38.50 for order 4417 and sent the receipt to kim@example.com today. Sorry for the wait.',
      ),
      usage: { inputTokens: 1830, outputTokens: 41, cacheReadTokens: 1700 },
    },
  )
  const trace = traceTo(file, { clock, capture: true })
  const support = agent({
    model: wrap(model, paced),
    system: 'You help the customers of a shop.',
    tools: [
      slow('get_order', 620, { total: 38.5, status: 'shipped' }),
      slow('track_parcel', 1150, 'At the depot for 9 days'),
      slow('read_policy', 800, 'Refund after 7 days of delay.'),
      slow('refund', 560, 'Refunded'),
    ],
    stages: [redact([...keyPatterns, /[\w.]+@[\w.]+\w/]), trace.tap('redact')],
    extensions: [trace],
    retry: { random: () => 1 },
    timeoutMs: false,
    idleTimeoutMs: false,
    clock,
  })
  await clock.run(support.run('Where is my order 4417?'))
  await support.close()
}
