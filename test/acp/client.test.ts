import {
  approve,
  awaitingApproval,
  chain,
  collect,
  deny,
  isEvent,
  isText,
  message,
  param,
  redact,
  runTools,
  start,
  subAgent,
  text,
  tool,
  type ApprovalRequest,
  type Stage,
} from 'it-harness'
import { acpAgent } from 'it-harness/acp'
import { anthropic } from 'it-harness/anthropic'
import { agent } from 'it-harness/harnesses'
import { forkSession, memorySessions, readSession, readTranscript, rewindSession } from 'it-harness/sessions'
import { fakeClock, scripted } from 'it-harness/testing'
import { permissions } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'
import { call, cleanUp, done, fake, read, said, script, until } from './support.ts'

const test = suite('acpAgent')
let shared: ReturnType<typeof fake>
test.before(() => (shared = fake({}, { capabilities: { promptCapabilities: { image: true } } })))
test.after(cleanUp)

const ask = { ask: { toolCallId: 'a', title: 'Remove it', kind: 'execute', rawInput: { command: 'rm secret' } } }
const lastPrompt = () => shared.prompts().at(-1)!
const lastSessions = (count: number) =>
  new Set(
    shared
      .got('session/prompt')
      .slice(-count)
      .map(({ sessionId }) => sessionId),
  )

function localTwin() {
  const twin = { runs: 0, tools: [tool({ name: 'execute', inputSchema: {}, execute: () => twin.runs++ })] }
  return twin
}

test('a mistake in the options throws where the stage is built', () => {
  assert.throws(() => acpAgent({} as never), /command must name a program/)
  assert.throws(() => acpAgent({ command: 'a', args: '--acp' as never }), /args must be an array/)
  assert.throws(() => acpAgent({ command: 'a', timeout: 1 } as never), /no option timeout/)
  assert.throws(() => acpAgent({ command: 'a', idleTimeoutMs: 0 }), /idleTimeoutMs must be a positive/)
})

test('words, thoughts, plans, tool activity and usage are frames', async () => {
  const entries = [{ content: 'Look', priority: 'high', status: 'pending' }]
  const usage = { inputTokens: 5, outputTokens: 2, cachedReadTokens: 10, totalTokens: 17 }
  const run = start(
    shared.stage,
    script(
      { print: 'A line of log\n42\n' },
      { update: { sessionUpdate: 'agent_thought_chunk', content: { type: 'text', text: 'Hm.' } } },
      { update: { sessionUpdate: 'plan', entries } },
      call('a', { status: 'pending', name: 'read file' }),
      call('b', { kind: 'search', locations: [{ path: '/src' }] }),
      {
        update: { sessionUpdate: 'tool_call_update', toolCallId: 'a', status: 'in_progress', rawInput: { path: 'x' } },
      },
      done('b', 'No match', 'failed'),
      done('a', 'Contents'),
      call('a'),
      { say: 'Done.', end: { stopReason: 'max_turn_requests', usage } },
    ),
  )
  const frames = await read(run)
  const result = await run
  assert.equal(frames[0]!.content, { text: 'Hm.' })
  assert.equal(frames.find((frame) => isEvent(frame, 'plan'))!.content.data, { entries })
  assert.equal(
    result.hosted!.map(({ id: _, ...rest }) => rest),
    [
      { name: 'search', input: { title: 'Work', paths: ['/src'] }, output: 'No match', isError: true },
      { name: 'read_file', input: { path: 'x' }, output: 'Contents' },
      { name: 'other', input: { title: 'Work' }, output: 'The agent reported no result.', isError: true },
    ],
  )
  assert.equal([result.text, result.reason], ['Done.', 'max_iterations'])
  assert.equal(result.usage, { inputTokens: 15, outputTokens: 2, cacheReadTokens: 10 })
})

test('under an agent its tools never run here, cost no iteration, and are stored', async () => {
  const twin = localTwin()
  const sessions = memorySessions()
  const work = Array.from({ length: 30 }, (_, at) => [call(`c${at}`, { kind: 'execute' }), done(`c${at}`, 'Ran')])
  const helper = agent({ model: shared.stage, tools: twin.tools, sessions })
  const result = await helper.run(script(...work.flat(), { say: 'Done.' }), { session: 'work' })
  assert.equal([result.reason, result.text, twin.runs], ['end', 'Done.', 0])
  const { messages } = await readSession(sessions, 'work')
  assert.is(JSON.stringify(messages).match(/"output":"Ran"/g)?.length, 30)
})

test('a failure is not retried, and keeps the kind that the agent gave', async () => {
  const before = shared.prompts().length
  const { error } = await agent({ model: shared.stage }).run(script({ error: { code: -32000, message: 'Log in' } }))
  assert.equal(error, { message: 'The agent failed: Log in', source: 'acp', kind: 'auth', retryable: false })
  assert.is(shared.prompts().length, before + 1)
})

test("a permission request goes to an agent's approver, and no time limit counts the wait", async () => {
  const clock = fakeClock()
  const answers = [true, { approved: true, always: true }, false, { approved: 'yes' as never }, true]
  const asked: ApprovalRequest[] = []
  async function decide(request: ApprovalRequest) {
    await clock.advance(3_600_000)
    return answers[asked.push(request) - 1]!
  }
  const helper = agent({ model: shared.stage, approve: decide, clock })
  const { text } = await helper.run(script(ask, ask, ask, ask, { ...ask, kinds: ['allow_always'] }))
  assert.is(text, 'my_allow_oncemy_allow_alwaysmy_reject_oncemy_reject_oncecancelled')
  assert.equal([asked[0]!.name, asked[0]!.input], ['execute', { command: 'rm secret' }])
})

test('with no approver the run ends with the call pending, and a decision resumes the same turn', async () => {
  const twin = localTwin()
  const stages: Stage[] = [
    shared.stage,
    chain(shared.stage, runTools(twin.tools), redact('secret')),
    agent({ model: shared.stage, tools: twin.tools }),
  ]
  for (const stage of stages) {
    const prompt = message({ role: 'user', content: script(ask) })
    const first = await start(stage, prompt)
    const [waiting] = awaitingApproval(first.pending)
    const resume = (decision: object) =>
      start(stage, [param('decisions', [decision as never]), prompt, ...first.messages.map(message)])
    assert.equal(awaitingApproval((await resume(approve({ ...waiting!, input: {} }))).pending), [waiting])
    assert.is((await resume(approve(waiting!))).text, 'my_allow_once')
    assert.is((await resume(approve(waiting!))).error?.kind, 'not_found')
  }
  assert.is(twin.runs, 0)
})

test('in a session a decision needs nothing else, and a new message takes its place', async () => {
  const helper = agent({ model: shared.stage, sessions: memorySessions() })
  const session = 'approvals'
  const first = await helper.run(script(ask, ask), { session })
  const second = await helper.run([], { session, decisions: awaitingApproval(first.pending).map((each) => deny(each)) })
  assert.equal([second.text, second.pending?.length], ['my_reject_once', 1])
  assert.is((await helper.run('Never mind', { session })).text, 'Fine.')
  assert.equal(shared.entries().findLast(({ result }) => result).result, { outcome: { outcome: 'cancelled' } })
  assert.equal([lastPrompt(), lastSessions(2).size], ['Never mind', 1])
})

test("as a sub-agent, its requests are the parent's approvals", async () => {
  const tools = [subAgent({ name: 'coder', agent: shared.stage })]
  const model = () => scripted({ calls: [{ id: 'top', name: 'coder', input: { task: script(ask) } }] }, 'Over.')
  const paths: unknown[] = []
  const direct = await agent({ model: model(), tools, approve: ({ path }) => paths.push(path) > 0 }).run('Go')
  assert.equal(paths, [['top']])

  const helper = agent({ model: model(), tools, sessions: memorySessions() })
  const { pending } = await helper.run('Go', { session: 's' })
  const resumed = await helper.run([], { session: 's', decisions: awaitingApproval(pending).map(approve) })
  for (const { messages } of [direct, resumed]) assert.match(JSON.stringify(messages), '"output":"my_allow_once"')
})

test('a cancel is its cancel, and keeps the text, and a `break` is one too', async () => {
  const cancels = () => shared.got('session/cancel').length
  const before = cancels()
  const work = script(call('a'), { say: 'Working', wait: true, end: { stopReason: 'cancelled' } })
  const run = start(shared.stage, [param('session', 'cancel'), work])
  await read(run, (frame) => isText(frame) && run.cancel())
  const result = await run
  assert.equal([result.reason, result.text, result.hosted![0]!.isError], ['aborted', 'Working', true])
  for await (const frame of shared.stage([param('session', 'cancel'), text(work)])) if (isText(frame)) break
  assert.is((await start(shared.stage, [param('session', 'cancel'), 'Again'])).text, 'Fine.')
  assert.equal([cancels() - before, lastSessions(3).size], [2, 1])

  const asking = agent({ model: shared.stage, approve: () => (waiting.cancel(), new Promise(() => {})) })
  const waiting = asking.run(script(ask))
  assert.is((await waiting).reason, 'aborted')
  await until(() => cancels() - before === 3)
})

test('an approver that throws fails the run, and the agent is not left waiting', async () => {
  const before = shared.got('session/cancel').length
  const helper = agent({ model: shared.stage, approve: () => Promise.reject(new Error('No terminal')) })
  assert.is((await helper.run(script(ask))).error?.message, 'No terminal')
  await until(() => shared.got('session/cancel').length > before)
})

test('a session is told only what it has not heard, and other sessions and clients get their own', async () => {
  const sessions = memorySessions()
  const helper = agent({ model: shared.stage, sessions, system: 'Be brief.' })
  await helper.run('One', { session: 'talk' })
  assert.is(lastPrompt(), 'Instructions:\nBe brief.\n\nOne')
  await helper.run('Two', { session: 'talk' })
  assert.is(lastPrompt(), 'Two')
  await helper.run('Three', { session: 'talk', model: scripted('From another model') })
  await helper.run('Four', { session: 'talk' })
  assert.match(lastPrompt(), /^The conversation so far:\s+user:\nThree\s+assistant:\nFrom another model\s+.*\nFour$/)
  assert.is(lastSessions(3).size, 1)

  await sessions.delete('talk')
  await helper.run('Anew', { session: 'talk' })
  await start(shared.stage, [param('session', 'talk'), param('client', 'other'), 'Hello'])
  await Promise.all([start(shared.stage, 'Hello'), start(shared.stage, 'Hello')])
  assert.is(lastSessions(5).size, 5)
})

test('a strict provider goes on from what the agent left in a session', async () => {
  const sessions = memorySessions()
  const session = 'handed over'
  const helper = agent({ model: shared.stage, sessions })
  const { pending } = await helper.run(script(call('x'), done('x', 'Ran'), ask, done('a', 'Gone')), { session })
  await helper.run([], { session, decisions: awaitingApproval(pending).map(approve) })
  const model = anthropic({ model: 'claude-sonnet-5-6', apiKey: 'mock', fetch: mockProvider('Hello.').fetch })
  const { error, text } = await helper.run('And now?', { session, model })
  assert.equal([error, text], [undefined, 'Hello.'])
})

test('a fork or a rewind begins another session, with what is left of the conversation', async () => {
  const sessions = memorySessions()
  const helper = agent({ model: shared.stage, sessions })
  for (const words of ['One', 'Two']) await helper.run(words, { session: 'trunk' })
  await forkSession(sessions, 'trunk', 'branch')
  await helper.run('Three', { session: 'branch' })
  assert.match(lastPrompt(), /One[^]*Two[^]*Three$/)
  await rewindSession(sessions, 'trunk', { before: (await readTranscript(sessions, 'trunk')).messages[2]!.id })
  await helper.run('Other', { session: 'trunk' })
  assert.match(lastPrompt(), /One\s+assistant:\nFine\.\s+The new message:\nOther$/)
  assert.is(lastSessions(4).size, 3)
})

test('runs of one session take turns', async () => {
  const turn = (word: string) => read(shared.stage([param('session', 'turns'), text(script({ say: word }))]))
  assert.equal((await Promise.all(['a', 'b', 'c'].map(turn))).map(said), ['a', 'b', 'c'])
  assert.is(lastSessions(3).size, 1)
})

test('attachments go as the agent takes them, and one that it does not is named', async () => {
  const content = [
    { type: 'image', url: 'data:image/png;base64,AAAA' },
    { type: 'document', name: 'a.txt', text: 'Words' },
    { type: 'audio', mediaType: 'audio/wav', data: 'AAAA' },
  ] as const
  const frames = await read(shared.stage([message({ role: 'user', content: [...content] })]))
  const [image, document, audio] = shared.got('session/prompt').at(-1).prompt
  assert.equal([image, document.text], [{ type: 'image', data: 'AAAA', mimeType: 'image/png' }, 'a.txt:\nWords'])
  assert.match(audio.text, 'The audio is left out')
  assert.ok(isEvent(frames[0]!, 'attachment_omitted'))
  assert.is((await collect(shared.stage([]))).error?.kind, 'invalid_request')
})

test('permission rules decide its requests, and leave to a person what they do not cover or cannot see', async () => {
  const rules = [
    { effect: 'deny', command: 'git push' },
    { effect: 'deny', path: '.env' },
    { effect: 'allow', command: 'git status' },
    { effect: 'allow', path: 'src', access: 'write' },
  ] as const
  const helper = agent({ model: shared.stage, toolLayers: [permissions({ rules, otherwise: 'allow' })] })
  const execute = (command: unknown) => ({ kind: 'execute', rawInput: { command } })
  const edit = (...paths: string[]) => ({ kind: 'edit', locations: paths.map((path) => ({ path })) })
  const expected = {
    my_allow_once: [execute('git status'), execute(['git', 'status']), edit(`${process.cwd()}/src/a.ts`)],
    my_reject_once: [execute('git status; git push'), execute(['sh', '-c', 'git push']), edit('src/a.ts', 'src/.env')],
    asked: [execute('git status > a'), { kind: 'execute', title: 'git status' }, edit('src/a.ts', 'b.ts'), edit()],
  }
  for (const [outcome, calls] of Object.entries(expected)) {
    for (const each of calls) {
      const { text, pending } = await helper.run(script({ ask: { toolCallId: 'a', ...each } }))
      assert.is(pending?.length ? 'asked' : text, outcome, JSON.stringify(each))
    }
  }
})

test('a long id in the agent’s call keeps its digits', async () => {
  const { hosted } = await start(
    shared.stage,
    script(call('a', { rawInput: { id: '1234567890123456789n' } }), done('a', 'ok')),
  )
  assert.equal(hosted![0]!.input, { id: '1234567890123456789' })
})

test.run()
