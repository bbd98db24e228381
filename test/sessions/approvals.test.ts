import {
  approve,
  awaitingApproval,
  deny,
  outcome,
  subAgent,
  toolResult,
  type Approver,
  type ToolDefinition,
} from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { fileSessions, memorySessions, readSession, type SessionStore } from 'it-harness/sessions'
import { scripted, type ScriptLine } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { afterCrash, anyTool, child, gate, never, outline, tempDir, until } from './support.ts'

const test = suite('approvals')

const session = 's'
const payment = (sum: number) => ({ name: 'pay', input: { sum } })

/** Each `bot()` is a new agent, which knows only what the store holds. */
function setUp(rest: Partial<ToolDefinition<any>> = {}, sessions: SessionStore = memorySessions()) {
  const paid: number[] = []
  const execute = ({ sum }: { sum: number }) => (paid.push(sum), `paid ${sum}`)
  const tools = [anyTool('pay', { needsApproval: ({ sum }) => sum > 10, execute, ...rest })]
  const bot = (...script: ScriptLine[]) => agent({ model: scripted(...script), tools, sessions })
  return {
    paid,
    tools,
    sessions,
    bot,
    ask: async (...sums: number[]) =>
      awaitingApproval((await bot({ calls: sums.map(payment) }).run('Pay.', { session })).pending),
    results: async () => outline((await readSession(sessions, session)).messages)[2]!,
  }
}

test('a predicate holds back only the calls that it picks, and they are stored as pending', async () => {
  const { ask, paid, sessions } = setUp()
  const calls = await ask(5, 50)
  assert.equal([paid, calls], [[5], [{ id: 'call_2', ...payment(50) }]])
  assert.equal((await readSession(sessions, session)).pending, [{ ...calls[0], awaiting: 'approval' }])
})

test('another process approves from storage alone', async () => {
  const dir = tempDir()
  const { ask, results } = setUp({}, fileSessions(dir))
  await ask(5, 50)
  assert.is(await child('approve', dir).line(), 'Paid.')
  assert.is(await results(), 'tool: pay=paid 5 | pay=paid 50')
})

test('calls can be decided one at a time, and a denial reaches the model with its reason', async () => {
  const { ask, bot, paid, results, sessions } = setUp()
  const [first, second] = await ask(20, 30)
  const partial = await bot().run([], { session, decisions: [deny(second!, 'Too much')] })
  assert.equal([partial.reason, awaitingApproval(partial.pending)], ['tool_use', [first]])
  assert.equal((await readSession(sessions, session)).pending, partial.pending)
  const { text } = await bot(({ messages }) => outline(messages)[2]!).run([], { session, decisions: [approve(first!)] })
  assert.is(text, 'tool: pay=paid 20 | pay=The call was denied: Too much')
  assert.equal([paid, await results(), (await readSession(sessions, session)).pending], [[20], text, []])
})

test('an approval holds only for its id, tool and arguments', async () => {
  const { ask, bot, paid, sessions } = setUp()
  const [call] = await ask(20)
  const before = await sessions.read(session)
  for (const change of [{ input: { sum: 21 } }, { id: 'other' }, { name: 'other' }]) {
    const { pending } = await bot().run([], { session, decisions: [approve({ ...call!, ...change })] })
    assert.equal(awaitingApproval(pending), [call])
  }
  assert.equal([paid, await sessions.read(session)], [[], before])
})

test('an approval does not pass to a later call that looks the same', async () => {
  const { ask, bot, paid } = setUp()
  const [call] = await ask(20)
  const { pending } = await bot({ calls: [call!] }).run([], { session, decisions: [approve(call!)] })
  assert.equal([paid, awaitingApproval(pending)], [[20], [call]])
})

test('two approvals at once run the call once', async () => {
  const { ask, bot, paid } = setUp()
  const decisions = (await ask(20)).map(approve)
  const [first, second] = await Promise.all([1, 2].map(() => bot('Paid.').run([], { session, decisions })))
  assert.equal([paid, first!.text], [[20], 'Paid.'])
  assert.match(second!.error!.message, 'No call in this session is waiting')
})

test('an approved call that was running at a crash does not run again, and the others still wait', async () => {
  const started = gate()
  const { ask, bot, sessions } = setUp({ execute: () => (started.open(), never()) })
  const [first, second] = await ask(20, 30)
  const run = bot().run([], { session, decisions: [approve(first!)] })
  await Promise.race([run, started.opened])
  const next = setUp({}, await afterCrash(sessions))
  run.abort()
  const { text } = await next.bot('Check.').run([], { session, decisions: [first!, second!].map(approve) })
  assert.equal([text, next.paid], ['Check.', [30]])
  assert.match(await next.results(), /pay=The call was interrupted.* \| pay=paid 30/)
})

test('a cancel closes the approved call and leaves the undecided one pending', async () => {
  const { ask, bot, results, sessions } = setUp({ execute: () => (run.cancel(), never()) })
  const [first, second] = await ask(20, 30)
  const run = bot().run([], { session, decisions: [approve(first!)] })
  assert.is((await run).reason, 'aborted')
  assert.match(await results(), /^tool: pay=The call was cancelled[^|]*$/)
  assert.equal(awaitingApproval((await readSession(sessions, session)).pending), [second])
})

test('a new message closes the pending calls for good', async () => {
  const { ask, bot, paid, results } = setUp()
  const decisions = (await ask(20)).map(approve)
  assert.is((await bot('Fine.').run('Never mind.', { session })).text, 'Fine.')
  assert.is(await results(), 'tool: pay=The call was not run: a new message came first.')
  assert.is((await bot().run([], { session, decisions })).reason, 'error')
  assert.equal(paid, [])
})

test('a decision that comes with a new message is refused, and the call still waits', async () => {
  const { ask, bot, paid } = setUp()
  const decisions = (await ask(20)).map(approve)
  assert.match((await bot().run('And thanks.', { session, decisions })).error!.message, 'Send the decision first')
  await bot('Paid.').run([], { session, decisions })
  assert.equal(paid, [20])
})

test('steering that waits when a call needs approval closes it, in the store too', async () => {
  const { bot, sessions } = setUp({ needsApproval: () => run.steer('Wait.') })
  const run = bot({ calls: [payment(20)] }, 'Waiting.').run('Pay.', { session })
  const result = await run
  const { messages, pending } = await readSession(sessions, session)
  assert.equal([result.text, pending, messages.slice(1)], ['Waiting.', [], result.messages])
})

test("an external tool is approved, then waits for the caller's result, which is taken once", async () => {
  const { ask, bot, results } = setUp({ external: true })
  const [call] = await ask(20)
  assert.equal((await bot().run([], { session, decisions: [approve(call!)] })).pending, [
    { ...call, awaiting: 'result' },
  ])
  assert.is((await bot('Done.').run(toolResult(call!, 'by hand'), { session })).text, 'Done.')
  assert.is((await bot().run(toolResult(call!, 'again'), { session })).reason, 'error')
  assert.is(await results(), 'tool: pay=by hand')
})

test("a tool gets its stored state back, whatever the caller's `pending` says", async () => {
  const { ask, bot, results } = setUp({
    needsApproval: false,
    execute: (_, { resumed }) => resumed?.state ?? outcome({ pending: { awaiting: 'approval', state: 'quote 7' } }),
  })
  const [call] = await ask(1)
  const pending = [{ ...call!, awaiting: 'approval', state: 'other' } as const]
  await bot('Done.').run([], { session, pending, decisions: [approve(call!)] })
  assert.is(await results(), 'tool: pay=quote 7')
})

test('an approval inside a sub-agent is stored, and resumes at that call once', async () => {
  const { paid, results, sessions, tools } = setUp()
  const bot = (outer: ScriptLine, inner: ScriptLine) => {
    const clerk = subAgent({ name: 'clerk', description: 'Pays.', agent: agent({ model: scripted(inner), tools }) })
    return agent({ model: scripted(outer), tools: [clerk], sessions })
  }
  await bot({ calls: [{ name: 'clerk', input: { task: 'Pay.' } }] }, { calls: [5, 50].map(payment) }).run('Go.', {
    session,
  })
  const decisions = awaitingApproval((await readSession(sessions, session)).pending).map(approve)
  for (const reason of ['end', 'error'])
    assert.is((await bot('Done.', 'Paid.').run([], { session, decisions })).reason, reason)
  assert.equal([paid, await results()], [[5, 50], 'tool: clerk=Paid.'])
})

test('a callback decides at once, and anything but a yes is a no', async () => {
  const answers: Approver[] = [
    () => true,
    async () => ({ approved: false, reason: 'Not today' }),
    () => undefined as never,
    () => Promise.reject(new Error('No terminal')),
  ]
  const { paid, results, sessions, tools } = setUp()
  const model = scripted({ calls: [20, 21, 22, 23].map(payment) }, 'Done.')
  const ask: Approver = (call, context) => answers[(call.input as { sum: number }).sum - 20]!(call, context)
  const result = await agent({ model, tools, sessions, approve: ask }).run('Pay.', { session })
  assert.equal([result.text, result.pending, paid], ['Done.', undefined, [20]])
  assert.is(
    await results(),
    'tool: pay=paid 20 | pay=The call was denied: Not today | pay=The call was denied. | pay=No terminal',
  )
})

test('a yes that comes after a cancel runs nothing', async () => {
  const { paid, results, sessions, tools } = setUp()
  const answer = gate<boolean>()
  let isAsked = false
  const bot = agent({
    model: scripted({ calls: [payment(20)] }),
    tools,
    sessions,
    approve: () => ((isAsked = true), answer.opened),
  })
  const run = bot.run('Pay.', { session })
  await Promise.all([run, until(() => isAsked).then(() => run.cancel())])
  answer.open(true)
  await new Promise(setImmediate)
  assert.equal([paid, await results()], [[], 'tool: pay=The call was cancelled before it finished.'])
})

test('with no store, the caller keeps the messages and the pending calls', async () => {
  const { bot, paid } = setUp()
  const { messages, pending } = await bot({ calls: [payment(20)] }).run('Pay.')
  const decisions = awaitingApproval(pending).map(approve)
  assert.equal([(await bot('Paid.').run(['Pay.', ...messages], { pending, decisions })).text, paid], ['Paid.', [20]])
})

test.run()
