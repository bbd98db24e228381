import {
  answer,
  event,
  keyPatterns,
  redact,
  requestFrames,
  sleep,
  stage,
  subAgent,
  tool,
  wrap,
  type Layer,
} from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { memorySessions } from 'it-harness/sessions'
import { fakeClock, inspectTrace, scripted, traceTo } from 'it-harness/testing'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { readView } from '../../src/trace/read-view.ts'

const scratch = mkdtempSync(join(tmpdir(), 'trace-'))
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }))

export const newFile = (name = 'trace.jsonl') => join(mkdtempSync(join(scratch, 'test-')), name)

export const define = (name, execute, rest?) => tool({ name, inputSchema: { type: 'object' }, execute, ...rest })
export const timelineOf = (file) => inspectTrace(file).timeline()
export const changesIn = (file) => [...timelineOf(file).matchAll(/│ change (.*)/g)].map(([, words]) => words)
export const viewOf = (file) => readView(file, undefined)
export const stepsIn = (file, kind) =>
  viewOf(file).runs.flatMap(({ steps }) => steps.filter((step) => step.kind === kind))

/** Gives `use` a traced agent, and gives back the file. `options` may be a function of the trace. */
export async function traced(options, use: (helper) => unknown = (helper) => helper.run('Hi'), traceOptions?) {
  const file = newFile()
  const trace = traceTo(file, traceOptions)
  const given = typeof options === 'function' ? options(trace) : options
  const helper = agent({ ...given, extensions: [trace, ...(given.extensions ?? [])] })
  await use(helper)
  await helper.close()
  return file
}

const pieces = (words: string) => words.split(/(?<= )/)

function pace(clock, firstTokenMs: () => number): Layer {
  return (inner) =>
    answer(async function* (request, run) {
      await sleep(firstTokenMs(), run?.signal, clock)
      let count = 0
      for await (const frame of inner(requestFrames(request), run)) {
        yield frame
        if (frame.type !== 'STEP' && frame.type !== 'END') await sleep(20 + ((count++ * 17) % 40), run?.signal, clock)
      }
    })
}

/** Traces a run with parallel tools, a retry and a stage that changes text. Its time is made up, and so is exact. */
export async function traceSupportRun(file: string) {
  const clock = fakeClock()
  const waits = [420, 380, 510, 350]
  const paced = pace(clock, () => waits.shift()!)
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

/** Traces five runs: a sub-agent, a changed prompt with a cut result, a throw, an approval, and one that never ends. */
export async function traceBusyDay(file: string) {
  const clock = fakeClock()
  const trace = traceTo(file, { clock, capture: true })
  const shared = { extensions: [trace], timeoutMs: false, idleTimeoutMs: false, clock } as const
  const say = (words, inputTokens, name?, input?) => ({
    text: pieces(words),
    calls: name ? [{ name, input }] : [],
    usage: { inputTokens, outputTokens: 40 },
  })
  const paced = (...script) =>
    wrap(
      scripted(...script),
      pace(clock, () => 400),
    )
  const taking = (ms, output) => () => sleep(ms, undefined, clock).then(() => output)
  const nextDay: Layer = (inner) =>
    answer(async function* ({ messages, params }, run) {
      const isLate = messages.length > 6
      if (isLate)
        yield event('repair', { kind: 'setting', message: 'Left out the temperature, which this model refuses' })
      const system = `You help the customers of a shop. Today is ${isLate ? 'Tuesday' : 'Monday'}.`
      yield* inner(requestFrames({ messages, params: { ...params, system } }), run)
    })
  let isLedgerOpen = true
  const support = agent({
    ...shared,
    model: paced(
      say('I will ask the courier.', 1000, 'courier', { task: 'Find the parcel of order 4417' }),
      say('It is in Leeds, and should arrive on Friday.', 1400),
      say('I will fetch it.', 1500, 'read_invoice', { id: 'INV-88' }),
      say('Here is your invoice.', 1900),
      say('I will close your account now.', 900),
      say('I will refund it.', 900, 'refund', { order: 5120 }),
      say('The money is on its way.', 1000),
      { text: pieces('We open at'), hang: true },
    ),
    tools: [
      subAgent({
        name: 'courier',
        agent: agent({ ...shared, model: paced(say('It is at the depot in Leeds.', 500)) }),
      }),
      define('read_invoice', taking(300, 'Line item: 1 tea\n\n'.repeat(200))),
      define('refund', taking(560, 'Refunded'), { description: 'Pays an order back', needsApproval: true }),
    ],
    approve: taking(4000, true),
    maxResultBytes: 200,
    sessions: memorySessions(),
    modelLayers: [nextDay],
    stages: [stage({ STEP: () => (isLedgerOpen ? undefined : Promise.reject(new Error('The ledger is closed'))) })],
  })
  await clock.run(support.run('Where is my order 4417?', { session: 'kim' }))
  await clock.run(support.run('Send me the invoice', { session: 'kim' }))
  isLedgerOpen = false
  await clock.run(support.run('Close my account'))
  isLedgerOpen = true
  await clock.run(support.run('Refund order 5120, please'))
  await clock.run(
    (async () => {
      for await (const frame of support.run('When do you open?')) {
        if (frame.type !== 'TEXT' || frame.content.text !== 'at') continue
        trace.close()
        break
      }
    })(),
  )
  await support.close()
}
