import fc from 'fast-check'
import { cancel, chain, collect, createLifecycleWrapper, end, isTerminal, nextExchange, param, start } from 'it-harness'
import { text, textOf, tool, usageOf, withInfo, wrap, type Frame, type Message, type Stage } from 'it-harness'
import { history, memorySessions, readSession } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { withoutState } from '../support/streams.ts'
import { suite } from '../support/suite.ts'
import { asAgent, byHand, plans, type Parts } from './random-pipelines.ts'

const test = suite('random pipelines')

/** For a longer search: PIPELINE_RUNS=5000 PIPELINE_SEED=2 npm test -- random-pipelines */
const settings = {
  includeErrorInReport: true,
  seed: Number(process.env.PIPELINE_SEED ?? 1),
  numRuns: Number(process.env.PIPELINE_RUNS ?? 12),
}

const ADDRESS = 'ada@example.com'
const NAMES = ['pay', 'balance', 'transfer', 'hidden']
const SPECS = NAMES.map((name) => ({ name, inputSchema: {} }))

const scenarios = fc.record({
  turns: fc.array(
    fc.record({
      calls: fc.subarray(NAMES, { minLength: 1 }),
      trouble: fc.constantFrom('none', 'none', 'none', 'overload', 'forbidden'),
    }),
    { maxLength: 4 },
  ),
  guard: fc.constantFrom('guardOutput', 'handler'),
  cap: fc.integer({ min: 2, max: 6 }),
  face: fc.constantFrom('start', 'lifecycle'),
})

type Scenario = typeof scenarios extends fc.Arbitrary<infer Value> ? Value : never
type Disturbance = { act: 'cancel' | 'leave' | 'steer'; at: number }

const resultsIn = (messages: Message[]): any[] => messages.flatMap((each) => (each.role === 'tool' ? each.content : []))

/** A model that plays the scenario for each user, and tools that note each call. */
function createWorld({ turns, guard }: Scenario) {
  const log = { user: '', calls: 0, hasFailed: false, billed: 0, ran: [] as string[] }
  const usage = { inputTokens: 10, outputTokens: 1 }
  const script = scripted(({ params }) => {
    if (params.label === 'compaction') return { text: 'A summary.', usage }
    const { calls = [], trouble } = turns[log.calls] ?? {}
    if (trouble === 'overload' && (log.hasFailed = !log.hasFailed)) {
      return { text: 'Half', calls: [{ id: 'retracted', name: 'pay' }], error: { kind: 'overloaded' }, usage }
    }
    const turn = log.calls++
    const words = ['Turn ', trouble === 'forbidden' ? 'FORBIDDEN' : String(turn), '.']
    return { text: words, calls: calls.map((name) => ({ id: `${name}_${turn}`, name })), usage }
  })
  const billing: Stage = async function* (input) {
    for await (const frame of input) yield ((log.billed += usageOf(frame)?.inputTokens ?? 0), frame)
  }
  const tools = SPECS.map((spec) =>
    tool({
      ...spec,
      needsApproval: (_, { request }) => spec.name === 'transfer' && request.params.metadata?.user === 'guest',
      execute: (_, { id, context }) => (log.ran.push(id), `Done for ${context.user}. ${'More. '.repeat(100)}`),
    }),
  )
  const parts: Parts = {
    model: withInfo(chain(script, billing), script.info),
    tools,
    sessions: memorySessions(),
    guard,
  }
  return { log, script, parts }
}

async function play(harness: Stage, { face, cap }: Scenario, user: string, disturbance?: Disturbance) {
  const request = [param('session', user), param('metadata', { user }), param('tools', SPECS), text(`I am ${ADDRESS}`)]
  const options = { maxIterations: cap, context: { user } }
  const run = face === 'start' ? start(harness, request, options) : undefined
  const line = run ? undefined : createLifecycleWrapper(harness, options)
  for (const frame of [...request, end()]) line?.sink.write(frame)
  const frames: Frame[] = []
  let isSteered = false
  for await (const frame of run ?? nextExchange(line!)) {
    if (frame.type === 'STATE' || frames.push(frame) !== disturbance?.at || isTerminal(frame)) continue
    if (disturbance.act === 'leave') break
    if (disturbance.act === 'steer') isSteered = run?.steer('Hurry.') ?? false
    else if (run) run.cancel()
    else line!.sink.write(cancel())
  }
  await line?.source.return!()
  return { frames: withoutState(frames), isSteered, iteration: (run ?? line!).getState().iteration }
}

/** Plays the scenario for two users in turn, checks what must hold of any run, and gives what the users got. */
async function check(build: (parts: Parts) => Stage, scenario: Scenario, disturbance?: Disturbance) {
  const { log, script, parts } = createWorld(scenario)
  const harness = build(parts)
  const outcomes = []
  for (const user of ['member', 'guest']) {
    Object.assign(log, { calls: 0, hasFailed: false, billed: 0, ran: [] })
    const { frames, isSteered, iteration } = await play(harness, scenario, user, disturbance)
    const result = await collect(frames)
    const hasLeft = disturbance?.act === 'leave' && !frames.some(isTerminal)

    // A scripted model refuses a conversation that is not valid. This also waits for the session to be written.
    const next = scripted('Fine.')
    const { text: answer } = await start(wrap(next, history(parts.sessions)), [param('session', user), 'And now?'])
    assert.is(answer, 'Fine.', 'The session serves a next request')
    const stored = (await readSession(parts.sessions, user)).messages.slice(0, -2)

    if (!hasLeft) assert.is(frames.findIndex(isTerminal), frames.length - 1, 'One terminal, last')
    assert.ok(log.calls <= scenario.cap && iteration <= scenario.cap, 'The cap holds')
    assert.is(new Set(log.ran).size, log.ran.length, 'No call runs twice')
    const blockedAt = scenario.turns.findIndex(({ trouble }) => trouble === 'forbidden')
    const mayNotRun = `^retracted|^hidden|_${blockedAt}$${user === 'guest' ? '|^transfer' : ''}`
    assert.not(
      log.ran.some((id) => RegExp(mayNotRun).test(id)),
      `These ran: ${log.ran.join()}`,
    )
    for (const messages of hasLeft ? [stored] : [stored, result.messages]) {
      for (const id of log.ran) {
        const { output } = resultsIn(messages).find((each) => each.id === id) ?? {}
        assert.match(String(output), /Done for|ran and finished/, `The call ${id} is recorded as ${String(output)}`)
      }
      assert.not.match(JSON.stringify(messages), user === 'guest' ? 'for member' : 'for guest')
      assert.not.match(JSON.stringify(messages), 'FORBIDDEN')
    }
    assert.not.match(JSON.stringify(script.requests.map(({ messages }) => messages)), ADDRESS)
    if (isSteered)
      assert.ok(
        result.messages.some((each) => textOf(each) === 'Hurry.'),
        'Accepted steering is kept',
      )
    // A handler's ERROR closes upstream, and with it any STEP that a stage there has read ahead.
    const mayLoseStep = scenario.guard === 'handler' && blockedAt >= 0 && log.calls > blockedAt
    if (!hasLeft && !mayLoseStep) assert.is(result.usage.inputTokens, log.billed, 'Usage')

    const { reason, pending } = result
    const settled = (messages: Message[]) =>
      messages.filter((each) => !('interrupted' in each)).map(({ content }) => content)
    const plain = (messages: Message[]) => JSON.stringify(settled(messages))
    outcomes.push({ reason, pending, iteration, ran: log.ran, messages: plain(result.messages), stored: plain(stored) })
  }
  return outcomes
}

test('a pipeline composed by hand gives what the agent gives', () =>
  fc.assert(
    fc.asyncProperty(plans, scenarios, async (plan, scenario) => {
      assert.equal(await check((parts) => byHand(plan, parts), scenario), await check(asAgent, scenario))
    }),
    settings,
  ))

test('and keeps the same guarantees when it is cancelled, left or steered', () => {
  const disturbances = fc.record({
    act: fc.constantFrom('cancel', 'leave', 'steer'),
    at: fc.integer({ min: 1, max: 20 }),
  })
  return fc.assert(
    fc.asyncProperty(fc.option(plans, { freq: 8 }), scenarios, disturbances, async (plan, scenario, disturbance) => {
      await check(plan ? (parts) => byHand(plan, parts) : asAgent, scenario, disturbance)
    }),
    { ...settings, numRuns: settings.numRuns * 2 },
  )
})

test.run()
