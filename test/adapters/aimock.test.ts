import { LLMock } from '@copilotkit/aimock'
import { collect, tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { ask, build, protocols } from './wire.ts'

const test = suite('against aimock')

const server = new LLMock({ port: 0, host: '127.0.0.1', chunkSize: 3 })
server.on({ userMessage: 'weather', hasToolResult: true }, { content: 'It is sunny in both.' })
server.onMessage('weather', {
  toolCalls: ['Oslo', 'Rome'].map((city) => ({ name: 'weather', arguments: JSON.stringify({ city }) })),
})
server.onMessage('think', { content: 'Forty-two.', reasoning: 'Six times seven.' })
server.onMessage('drop', { content: 'This reply never gets to its end.' }, { truncateAfterChunks: 6, latency: 1 })
test.before(() => server.start())
test.after(() => server.stop())

for (const protocol of protocols) {
  const model = () => build(protocol, { baseURL: protocol === 'anthropic' ? server.url : `${server.url}/v1` })

  test(`${protocol}: text and reasoning`, async () => {
    const { text, reasoning, reason } = await collect(ask(model(), 'think'))
    assert.equal([text, reasoning, reason], ['Forty-two.', 'Six times seven.', 'end'])
  })

  test(`${protocol}: parallel calls in an agent`, async () => {
    const inputs: unknown[] = []
    const weather = tool({
      name: 'weather',
      description: 'Weather',
      inputSchema: { type: 'object' },
      execute: (input) => inputs.push(input),
    })
    const { text, iterations } = await agent({
      model: model(),
      system: 'Be brief.',
      tools: [weather],
      retry: false,
    }).run('weather')
    assert.equal([text, iterations, inputs], ['It is sunny in both.', 2, [{ city: 'Oslo' }, { city: 'Rome' }]])
  })

  test(`${protocol}: a rate limit, a missing fixture and a dropped socket`, async () => {
    server.nextRequestError(429)
    assert.is((await collect(ask(model(), 'think'))).error?.kind, 'rate_limit')
    assert.is((await collect(ask(model(), 'unknown'))).error?.kind, 'not_found')
    assert.is((await collect(ask(model(), 'drop'))).error?.kind, 'network')
  })
}

test.run()
