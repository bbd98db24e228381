import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { PassThrough } from 'node:stream'
import { setTimeout as delay } from 'node:timers/promises'
import { answer, end, event, subAgent, textOf, tool } from 'it-harness'
import { serveAcp, type ServeAcpOptions } from 'it-harness/acp'
import { agent } from 'it-harness/harnesses'
import { memorySessions, readSession } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import { fileTools, permissions } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { closeAll, httpServer, plain, says } from '../toolbox/mcp/support.ts'
import { editor } from './editor.ts'
import { cleanUp, folder, later, until } from './support.ts'

const test = suite('serveAcp')
test.afterEach(cleanUp)

async function serve(served: Parameters<typeof serveAcp>[0], options: ServeAcpOptions = {}, choose?: () => any) {
  const [input, output] = [new PassThrough(), new PassThrough()]
  const serving = serveAcp(served, { ...options, input, output })
  const leave = () => (input.end(), serving)
  later(leave)
  return { ...(await editor(output, input, choose)), leave }
}

const failure = (request: Promise<unknown>) => request.then(assert.unreachable as never, (thrown) => thrown)
const pay = tool({ name: 'pay', inputSchema: {}, needsApproval: true, execute: () => 'Paid' })

test('a bare model gets files and images, streams, and remembers the session alone', async () => {
  const model = scripted(
    { reasoning: 'Hm.', text: ['A ', 'cat.'], usage: { inputTokens: 7, outputTokens: 2 } },
    'B',
    'C',
  )
  const client = await serve(model)
  const session = await client.open()
  const response = await session.prompt([
    { type: 'text', text: 'Look' },
    { type: 'image', mimeType: 'image/png', data: 'AAAA' },
    { type: 'resource', resource: { uri: 'file:///a.ts', text: 'let a' } },
    { type: 'resource', resource: { uri: 'file:///b.pdf', mimeType: 'application/pdf', blob: 'BBBB' } },
    { type: 'resource_link', name: 'c.ts', uri: 'file:///c.ts' },
  ])
  assert.equal(response, { stopReason: 'end_turn', usage: { inputTokens: 7, outputTokens: 2, totalTokens: 9 } })
  assert.equal([client.words('agent_thought_chunk'), client.of('agent_message_chunk').length], ['Hm.', 2])
  assert.equal(model.requests[0]!.messages[0]!.content, [
    { type: 'text', text: 'Look' },
    { type: 'image', mediaType: 'image/png', data: 'AAAA' },
    { type: 'document', name: 'file:///a.ts', text: 'let a' },
    { type: 'document', name: 'file:///b.pdf', mediaType: 'application/pdf', data: 'BBBB' },
    { type: 'text', text: '[c.ts](file:///c.ts)' },
  ])
  await session.prompt('Again')
  await (await client.open()).prompt('Other')
  assert.equal(
    model.requests.map(({ messages }) => messages.length),
    [1, 3, 1],
  )
  assert.not(client.agentCapabilities!.loadSession)
})

test('an edit is asked about with its diff, whether the run waits or ends for it', async () => {
  for (const waits of [true, false]) {
    const root = folder()
    const path = join(root, 'a.txt')
    writeFileSync(path, 'one')
    const edit = (from: string, to: string) => ({
      calls: [{ id: 'same', name: 'edit_file', input: { path: 'a.txt', old_string: from, new_string: to } }],
    })
    const model = scripted(edit('one', 'no'), edit('one', 'two'), 'Done.', edit('two', 'three'), 'Done.')
    const choices = ['reject_once', 'allow_always']
    const client = await serve(
      {
        open: ({ cwd, approve }) =>
          agent({ model, tools: fileTools({ root: cwd }), toolLayers: [permissions()], ...(waits && { approve }) }),
      },
      {},
      () => choices.shift(),
    )
    const session = await client.open(root)
    await session.prompt('Edit')
    await session.prompt('Again')

    const diff = { type: 'diff', path, oldText: 'one', newText: 'two' }
    const { title, kind, locations, content } = client.questions[1]
    assert.equal([title, kind, locations, content], ['edit_file a.txt', 'edit', [{ path }], [diff]])
    const ends = client.of('tool_call_update').filter(({ status }) => status !== 'in_progress')
    assert.equal(
      ends.map(({ status }) => status),
      ['failed', 'completed', 'completed'],
    )
    assert.equal(ends[1].content[0], diff)
    assert.is(new Set(ends.map(({ toolCallId }) => toolCallId)).size, 3)
    assert.equal([readFileSync(path, 'utf8'), client.questions.length], ['three', 2])
  }
})

test("a sub-agent's call is shown and asked about", async () => {
  const inner = agent({ model: scripted({ calls: [{ id: 'in', name: 'pay' }] }, 'Paid it.'), tools: [pay] })
  const model = scripted({ calls: [{ id: 'out', name: 'clerk', input: { task: 'Pay' } }] }, 'Done.')
  const client = await serve(
    agent({ model, tools: [subAgent({ name: 'clerk', agent: inner })] }),
    {},
    () => 'allow_once',
  )
  await (await client.open()).prompt('Go')
  const completed = client.updates.filter(({ status }) => status === 'completed')
  assert.equal(
    [...client.questions, ...completed].map(({ toolCallId }) => toolCallId),
    ['out/in', 'out/in', 'out'],
  )
  assert.is(client.words(), 'Done.')
})

test('a cancel ends the prompt, in mid-reply or during a question, and the session goes on', async () => {
  const model = scripted({ text: 'So far', hang: true }, { calls: [{ name: 'pay' }] }, 'Back.')
  const client = await serve(agent({ model, tools: [pay] }), {}, () => new Promise(() => {}))
  const session = await client.open()
  for (const isUnderWay of [() => client.words(), () => client.questions.length]) {
    const prompting = session.prompt('Go')
    await until(isUnderWay)
    await session.cancel()
    assert.is((await prompting).stopReason, 'cancelled')
  }
  assert.is(client.updates.at(-1).status, 'failed')
  assert.is((await session.prompt('Hello')).stopReason, 'end_turn')
  assert.is(textOf(model.requests[2]!.messages[1]!), 'So far')
})

test('a client that leaves cancels its run, which is saved, and another loads the session', async () => {
  const sessions = memorySessions()
  const model = scripted({ reasoning: 'Hm.', calls: [{ name: 'pay' }] }, { text: 'So far', hang: true }, 'Back.')
  let closed = 0
  const open = () => Object.assign(agent({ model, tools: [pay], sessions }), { close: () => closed++ })
  const first = await serve({ open }, { sessions }, () => 'allow_once')
  const { sessionId, prompt } = await first.open()
  prompt('Pay').catch(() => {})
  await until(first.words)
  await first.leave()
  assert.equal([closed, textOf((await readSession(sessions, sessionId)).messages.at(-1)!)], [1, 'So far'])

  const second = await serve({ open }, { sessions })
  const load = (id: string) => second.agent.request('session/load', { sessionId: id, cwd: '/', mcpServers: [] })
  assert.is((await failure(load('unknown'))).code, -32002)
  await load(sessionId)
  assert.equal(
    second.updates.map(({ sessionUpdate, status }) => status ?? sessionUpdate),
    ['user_message_chunk', 'agent_thought_chunk', 'pending', 'completed', 'agent_message_chunk'],
  )
  await second.agent.request('session/prompt', { sessionId, prompt: [{ type: 'text', text: 'Go on' }] })
  assert.is(model.requests[2]!.messages.length, 5)
})

test('a retry, a limit, a plan and a failure each reach the client', async () => {
  const model = scripted(
    { text: 'Draft', error: { status: 529, message: 'Busy' } },
    'Final',
    { calls: [{ name: 'none' }] },
    { error: { status: 401, message: 'Bad key' } },
  )
  const client = await serve(agent({ model, maxIterations: 1, retry: { baseDelayMs: 0 } }))
  const { prompt } = await client.open()
  await prompt('One')
  assert.match(client.words(), /^Draft\s+\(.*interrupted.*\)\s+Final$/)
  assert.is((await prompt('Two')).stopReason, 'max_turn_requests')
  assert.match(client.words(), 'at its limit of 1 model call')
  const { message, data } = await failure(prompt('Three'))
  assert.equal([message, data], ['Bad key', { kind: 'auth' }])

  const entries = [{ content: 'Look', priority: 'low', status: 'pending' }]
  const planning = await serve(answer(() => [event('plan', { entries }), end()]))
  await (await planning.open()).prompt('Plan')
  assert.equal(planning.updates, [{ sessionUpdate: 'plan', entries }])
})

test('bad requests are refused, and the connection goes on', async () => {
  const client = await serve({ open: ({ cwd }) => (cwd === '/bad' ? Promise.reject(new Error('No')) : scripted('Hi')) })
  assert.match((await failure(client.open('relative'))).message, 'cwd must be an absolute path')
  assert.is((await failure(client.open('/bad'))).message, 'No')
  const { prompt, sessionId } = await client.open()
  assert.match((await failure(prompt(''))).message, 'empty')
  assert.is((await prompt('Hello')).stopReason, 'end_turn')
  await client.agent.request('session/close', { sessionId })
  assert.is((await failure(prompt('Hello'))).code, -32002)
})

test('a client that does not read stalls the model, and cannot keep the server from stopping', async () => {
  let pieces = 0
  function* endless() {
    for (;;) yield `${++pieces}`.repeat(1000)
  }
  const [input, output, stopping] = [new PassThrough(), new PassThrough(), new AbortController()]
  const options = { input, output, signal: stopping.signal, newSessionId: () => 's' }
  const serving = serveAcp(scripted({ text: endless() }), options)
  const requests = {
    initialize: { protocolVersion: 1 },
    'session/new': { cwd: '/', mcpServers: [] },
    'session/prompt': { sessionId: 's', prompt: [{ type: 'text', text: 'Go' }] },
  }
  for (const [method, params] of Object.entries(requests)) {
    input.write(`${JSON.stringify({ jsonrpc: '2.0', id: method, method, params })}\n`)
  }
  await until(() => pieces > 0)
  await delay(30)
  assert.ok(pieces < 100, `The model gave ${pieces} pieces`)
  stopping.abort()
  await serving
})

test("around a bare stage, each of the client's MCP tools that may change something is asked about", async () => {
  later(closeAll)
  const server = await httpServer({ look: () => says('Seen'), drop: () => says('Dropped') })
  server.tools = [plain('look', { annotations: { readOnlyHint: true } }), plain('drop')]
  const calls = ['look', 'drop', 'drop', 'drop', 'drop'].map((name) => ({ calls: [{ name: `db__${name}` }] }))
  const choices = ['reject_once', 'allow_once', 'allow_always']
  const client = await serve(scripted(...calls, 'Done.'), {}, () => choices.shift())
  const session = await client.open(process.cwd(), [{ type: 'http', name: 'db', url: server.url, headers: [] }])
  assert.is((await session.prompt('Go')).stopReason, 'end_turn')
  assert.equal([client.questions.length, server.count('look'), server.count('drop')], [3, 1, 3])
})

test.run()
