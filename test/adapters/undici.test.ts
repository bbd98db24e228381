import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { anthropic } from 'it-harness/anthropic'
import { agent } from 'it-harness/harnesses'
import { undiciFetch } from 'it-harness/undici'
import { Agent } from 'undici'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'

const test = suite('undiciFetch')

const dispatcher = new Agent()
const through = (baseURL: string) =>
  agent({
    model: anthropic({ model: 'any', apiKey: 'any', baseURL, fetch: undiciFetch({ dispatcher }) }),
    retry: { baseDelayMs: 0, maxAttempts: 3 },
  })

test.after(() => dispatcher.destroy())

test('it streams, is retried after a refusal and a broken connection, and hangs up on a cancel', async () => {
  const provider = mockProvider({ error: { status: 429 } }, { text: 'Ha', cut: 'reset' }, 'Héllo.', {
    text: 'On',
    hang: true,
  })
  const server = await provider.listen()
  try {
    assert.is((await through(server.url).run('Hi')).text, 'Héllo.')
    const run = through(server.url).run('Hi')
    for await (const frame of run) if (frame.type === 'TEXT') run.cancel()
    assert.equal([(await run).reason, (await run).text], ['aborted', 'On'])
    while (provider.openConnections > 0) await new Promise((resolve) => setTimeout(resolve, 5))
  } finally {
    await server.close()
  }
})

test('a reply that was compressed unasked is an error that says so', async () => {
  const server = createServer((_, response) => response.writeHead(200, { 'content-encoding': 'br' }).end('?'))
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { error } = await through(`http://127.0.0.1:${(server.address() as AddressInfo).port}`).run('Hi')
  server.close().closeAllConnections()
  assert.match(error!.message, 'sent br unasked')
})

test.run()
