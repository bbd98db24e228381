/** Stalled clients on real sockets, in real time. */
import { answer, end, limiter, step, text, wrap } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { remote } from 'it-harness/serve'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { closeServers, greeting, hello, KEY, MODEL_PATHS, serve, until } from './support.ts'

const test = suite('stalled clients')
test.afterEach(closeServers)

test('another key is answered while one key stalls on every route', async () => {
  const model = answer(async function* ({ params }, run) {
    while (params.client === 'slow' && !run!.signal.aborted) yield text('x'.repeat(10_000))
    yield* [text('Hello.'), step('end'), end()]
  })
  const bot = agent({ model: wrap(model, limiter({ concurrency: 2 })) })
  const { url, post, openai, server } = await serve(bot, { apiKeys: { slow: 'slow-key', quick: KEY } })
  const leave = new AbortController()
  const init = { headers: { 'x-api-key': 'slow-key' }, signal: leave.signal }
  const socket = remote({ url, model: 'bot', apiKey: 'slow-key' })
  for (const frame of [text('Hello'), end()]) socket.sink.write(frame)
  await socket.source.next()
  const paths = [...MODEL_PATHS, '/v1/agents/bot/ui', '/v1/agents/bot/ag-ui']
  const unread = paths.map((path) => post({ ...greeting, stream: true }, { path, ...init }).catch(String))
  await until(() => server.activeRuns === paths.length + 1)

  const { choices } = await openai.chat.completions.create({ model: 'bot', messages: hello })
  assert.is(choices[0]!.message.content, 'Hello.')
  leave.abort()
  await Promise.all([...unread, socket.source.return?.()])
  await until(() => server.activeRuns === 0)
})

test.run()
