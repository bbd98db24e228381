/** What holds on every route. */
import { answer, collect, end, error, fromDuplex, sleep, text, tool, wrap, type Layer, type Stage } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { remote } from 'it-harness/serve'
import { fakeClock, scripted, type Reply } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import {
  chatInit,
  closeServers,
  failure,
  greeting,
  hello,
  KEY,
  lookupTool,
  MODEL_PATHS,
  serve,
  until,
} from './support.ts'

const test = suite('guarantees of the server')
test.afterEach(closeServers)

const failing = (kind: string, text?: string): Reply => ({ text, error: { kind, retryable: true, retryAfterMs: 1 } })

/** An agent that calls a tool, and whose model then gives these replies. */
function afterTool(replies: (Reply | string)[], options = {}): Stage {
  return (input, run) => {
    const model = scripted({ calls: [{ name: 'lookup' }] }, ...replies)
    return agent({ model, tools: [lookupTool().tool], retry: false, ...options })(input, run)
  }
}

const throwingAt =
  (type: string): Layer =>
  (inner) =>
    async function* (input, run) {
      for await (const frame of inner(input, run)) {
        if (frame.type === type) throw new Error('Broken')
        yield frame
      }
    }

function slowTool() {
  const state = { runs: 0 }
  const slow = tool({
    name: 'slow',
    inputSchema: {},
    execute: (_, { signal }) => (state.runs++, sleep(Infinity, signal)),
  })
  return Object.assign(state, { bot: agent({ model: scripted(() => ({ calls: [{ name: 'slow' }] })), tools: [slow] }) })
}

for (const path of MODEL_PATHS) {
  test(`${path}: after a tool every failure is a 400, and before one it keeps its status`, async () => {
    const agents = {
      overloaded: afterTool([failing('overloaded')]),
      limited: afterTool([failing('rate_limit')]),
      thrown: wrap(afterTool(['Done.']), throwingAt('END')),
      early: scripted(() => ({ calls: [{ name: 'lookup' }], ...failing('overloaded') })),
    }
    const { post } = await serve(scripted(), { agents, buffer: true })
    for (const stream of [false, true]) {
      for (const model of ['overloaded', 'limited', ...(stream ? [] : ['thrown'])]) {
        const response = await post({ ...greeting, model, stream }, { path })
        assert.equal([response.status, response.headers.get('retry-after')], [400, null])
        assert.match((await failure(response)).message, /^(?!.*rate limit).*A tool had already been started/)
      }
      const early = await post({ ...greeting, model: 'early', stream }, { path })
      assert.equal([early.status, early.headers.get('x-should-retry')], [503, null])
    }
  })

  test(`${path}: so is a shutdown while a tool runs, and a retry that cannot be shown`, async () => {
    const retried = await serve(afterTool([failing('network', 'Wh'), 'Whole'], { retry: { baseDelayMs: 0 } }))
    assert.match(await (await retried.post({ ...greeting, stream: true }, { path })).text(), /interrupted.*A tool had/)
    const slow = slowTool()
    const { post, server } = await serve(slow.bot)
    const responses = [false, true].map((stream) => post({ ...greeting, stream }, { path }))
    await until(() => slow.runs === 2)
    await server.close({ graceMs: 0 })
    for (const response of responses) assert.is((await response).status, 400)
  })
}

test('a failure after a tool is not retryable over a WebSocket either', async () => {
  const { url } = await serve(afterTool([failing('overloaded')]))
  const { error } = await collect(fromDuplex(() => remote({ url, apiKey: KEY, model: 'bot' }))([text('Hi')]))
  assert.equal([error!.kind, error!.retryable, error!.cause!.kind], ['failed_after_tool_use', false, 'overloaded'])
})

test('an SDK’s repeat of a request that it gave up on in mid-tool is refused', async () => {
  const slow = slowTool()
  const { post, server } = await serve(slow.bot)
  async function abandon(attempt: string) {
    const [leave, before] = [new AbortController(), slow.runs]
    post({}, { headers: { 'x-api-key': KEY, 'x-stainless-retry-count': attempt }, signal: leave.signal }).catch(
      () => {},
    )
    await until(() => slow.runs > before)
    leave.abort()
    await until(() => server.activeRuns === 0)
  }
  await abandon('0')
  const repeat = await failure(post({}, { headers: { 'x-api-key': KEY, 'x-stainless-retry-count': '1' } }))
  assert.equal([repeat.code, slow.runs], ['failed_after_tool_use', 1])
  await abandon('0')
})

for (const reason of ['max_iterations', 'budget']) {
  test(`a run that stops for ${reason} says so on every route`, async () => {
    const { post } = await serve(answer(() => [text('Looking.'), end(reason)]))
    const marks = {
      '/v1/chat/completions': /before it had finished.*"length"/s,
      '/v1/responses': /"incomplete".*before it had finished/s,
      '/v1/messages': /before it had finished.*"max_tokens"/s,
      '/v1/agents/bot/ui': /"length"/,
      '/v1/agents/bot/ag-ui': new RegExp(`RUN_ERROR.*${reason}`),
    }
    for (const [path, mark] of Object.entries(marks)) {
      for (const stream of [false, true])
        assert.match(await (await post({ ...greeting, stream }, { path })).text(), mark)
    }
  })
}

test('an overflow has the phrases that LangChain and LiteLLM look for', async () => {
  const { post } = await serve(answer(() => [error({ message: 'x', source: 'model', kind: 'context_overflow' })]))
  for (const path of MODEL_PATHS) {
    assert.match(
      (await failure(post(greeting, { path }))).message,
      /prompt is too long.*This model's maximum context length is/,
    )
  }
})

test('open calls get a result, and repeated and orphaned results are left out', async () => {
  const model = scripted(() => 'ok')
  const { post } = await serve(model)
  const ids = ['open', 'twice']
  const answers = [
    ['twice', 'first'],
    ['twice', 'second'],
    ['orphan', 'third'],
  ]
  const toolCalls = ids.map((id) => ({ id, function: { name: 'f', arguments: '{}' } }))
  const histories = {
    '/v1/chat/completions': [
      { role: 'assistant', tool_calls: toolCalls },
      ...answers.map(([id, content]) => ({ role: 'tool', tool_call_id: id, content })),
    ],
    '/v1/agents/bot/ag-ui': [
      { role: 'assistant', toolCalls },
      ...answers.map(([id, content]) => ({ role: 'tool', toolCallId: id, content })),
    ],
    '/v1/responses': [
      ...ids.map((id) => ({ type: 'function_call', call_id: id, name: 'f', arguments: '{}' })),
      ...answers.map(([id, output]) => ({ type: 'function_call_output', call_id: id, output })),
    ],
    '/v1/messages': [
      { role: 'assistant', content: ids.map((id) => ({ type: 'tool_use', id, name: 'f', input: {} })) },
      { role: 'user', content: answers.map(([id, content]) => ({ type: 'tool_result', tool_use_id: id, content })) },
    ],
  }
  for (const [path, damaged] of Object.entries(histories)) {
    for (const after of [hello, []]) {
      const messages = [...hello, ...damaged, ...after]
      assert.match(await (await post({ messages, input: messages }, { path })).text(), '"ok"')
      assert.equal(model.requests.at(-1)!.messages[2]!.content, [
        {
          type: 'tool_result',
          id: 'open',
          name: 'f',
          output: 'The call has no result: it was interrupted.',
          isError: true,
        },
        { type: 'tool_result', id: 'twice', name: 'f', output: 'first' },
      ])
    }
  }
})

test('a stream that began with a comment reports a failure in its own protocol', async () => {
  for (const path of MODEL_PATHS) {
    const [clock, slow] = [fakeClock(), slowTool()]
    const { server } = await serve(slow.bot, { clock })
    const asked = server.fetch(new Request(`http://any.example${path}`, chatInit({ ...greeting, stream: true })))
    await until(() => slow.runs)
    await clock.next()
    const response = await asked
    const [body] = await Promise.all([response.text(), server.close({ graceMs: 0 })])
    assert.match(body, path.includes('chat') ? /^: keep-alive\n\ndata: / : /^: keep-alive\n\nevent: error\n/)
    assert.match(body, 'invalid_request_error')
  }
})

test.run()
