import fc from 'fast-check'
import { fallback, redact, retry, stage, subAgent, wrap } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { replayTrace, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { tokens } from '../../src/trace/format.ts'
import { messagesOf } from '../../src/trace/sent.ts'
import { readTrace } from '../../src/trace/trace-file.ts'
import { suite } from '../support/suite.ts'
import { define, traced, viewOf } from './scenario.ts'

const test = suite('the inspector on random runs')

const turn = fc.record({
  failures: fc.nat(2),
  calls: fc.array(fc.constantFrom('look', 'break', 'scout'), { maxLength: 3 }),
  tokens: fc.integer({ min: 1, max: 999 }),
})
const plan = fc.record({
  turns: fc.array(turn, { minLength: 1, maxLength: 3 }),
  recovery: fc.constantFrom('agent', 'retry', 'fallback'),
  ending: fc.constantFrom('end', 'end', 'error', 'throw'),
  hook: fc.constantFrom(undefined, 'afterLLM', 'beforeResponse'),
  isScoutTraced: fc.boolean(),
  hasGuard: fc.boolean(),
  capture: fc.boolean(),
})

/** An agent's options for a plan. `truth` fills with what its models and tools really did. */
function build({ turns, recovery, ending, hook, isScoutTraced, hasGuard }, trace?) {
  const truth = { replies: [] as string[], requests: [] as unknown[], retries: 0, tools: 0, scoutCalls: 0 }
  const script = turns.flatMap(({ failures, calls, tokens }, at) => {
    const isLast = at === turns.length - 1
    const usage = { inputTokens: tokens, outputTokens: at + 1 }
    const failed = Array.from({ length: failures }, (_, n) => ({
      text: [`Lost ${at}.`, `${n} k`],
      usage,
      error: { status: 529 },
    }))
    const named = isLast ? [] : ['look', ...calls].map((name) => ({ name, input: { task: `Task ${at}` } }))
    const error = isLast && ending === 'error' ? { error: { status: 401, message: 'Refused' } } : {}
    return [...failed, { text: ['Reply ', `${at} k`, 'ept'], calls: named, usage, ...error }]
  })
  const bare = scripted((request) => {
    const line = script[truth.replies.length]
    truth.replies.push(line.text.join(''))
    truth.requests.push(request.messages)
    if (line.error?.status === 529) truth.retries++
    return line
  })
  const layers = {
    agent: [],
    retry: [retry({ baseDelayMs: 0 })],
    fallback: ending === 'error' ? [] : [fallback(bare, bare)],
  }[recovery]
  const scoutModel = scripted(
    () => (truth.scoutCalls++, { text: 'Found.', usage: { inputTokens: 1000, outputTokens: 7 } }),
  )
  const scout = subAgent({
    name: 'scout',
    agent: agent({ model: scoutModel, extensions: trace && isScoutTraced ? [trace] : [] }),
  })
  const breaker = stage({ END: ({ content }) => (content.reason === 'end' ? assert.unreachable('Broken') : undefined) })
  const options = {
    model: wrap(bare, ...layers),
    tools: [define('look', () => 'Seen'), define('break', () => Promise.reject(new Error('No'))), scout],
    toolLayers: [(next) => (call, context) => (truth.tools++, next(call, context))],
    hooks: hook && { [hook]: () => 'Rewritten' },
    stages: [...(hasGuard ? [redact(/k\d/)] : []), ...(ending === 'throw' ? [breaker] : [])],
    retry: { baseDelayMs: 0 },
    cache: false,
  }
  return { options, truth }
}

test('its totals, replies, requests and status are those of the run, and a captured one replays', () =>
  fc.assert(
    fc.asyncProperty(plan, async (given) => {
      let result, truth
      const options = (trace) => ({ truth } = build(given, trace)).options
      const file = await traced(options, async (helper) => (result = await helper.run('Hi')), {
        capture: given.capture,
      })
      const { runs, totals } = viewOf(file)
      const [{ steps, status, problem }] = runs
      const own = (kind) => steps.filter((step) => step.kind === kind && !step.depth)
      assert.equal([runs.length, status, problem], [1, result.error ? 'failed' : 'ok', result.error?.message])
      assert.equal(
        [totals.Tokens, totals['Model calls'], totals['Tool calls'], totals.Retries],
        [tokens(result.usage), truth.replies.length + truth.scoutCalls, truth.tools, truth.retries].map(String),
      )
      assert.is(
        own('model').filter(({ status }) => status === 'failed').length,
        truth.retries + Number(given.ending === 'error'),
      )
      if (!result.error) assert.is(own('end').at(-1)!.sections!.Answer, result.text)
      if (given.ending !== 'error') assert.ok(own('change').every(({ title }) => title === `${given.hook} hook`))
      // Without capture, words that a hook or a guard held back are not kept.
      if (given.capture || !(given.hook || given.hasGuard)) {
        assert.equal(
          own('model').map(({ sections }) => sections!.Reply!.split('\n')[0]),
          truth.replies,
        )
      }
      if (!given.capture) return

      const { requests, parts } = readTrace(file)
      const sent = own('model').map(({ request }) =>
        messagesOf(requests[request!], requests).map((id) => parts[id].value),
      )
      assert.equal(sent, truth.requests)
      const tape = replayTrace(file)
      const again = build(given)
      const replayed = await agent({
        ...again.options,
        model: wrap(again.options.model, tape),
        toolLayers: [tape.toolLayer],
      }).run(tape.messages)
      assert.equal(
        [replayed.messages, replayed.error?.message, again.truth.replies],
        [result.messages, result.error?.message, []],
      )
    }),
    { seed: 21, numRuns: 25 },
  ))

test.run()
