import { chain, keyPatterns, redact, tool } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { mask } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { openaiChat, openaiResponses } from 'it-harness/openai'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'

const test = suite('guards over the adapters')

const echo = tool({ name: 'echo', inputSchema: { type: 'object' }, execute: (input) => input })

for (const adapter of [anthropic, openaiChat, openaiResponses]) {
  const saying = (words) => {
    const pieces = words.split('')
    const provider = mockProvider(
      { reasoning: pieces, text: pieces, calls: [{ name: 'echo', input: { words } }] },
      pieces,
    )
    return { provider, model: adapter({ model: 'm', apiKey: 'k', fetch: provider.fetch, joinPieces: false }) }
  }

  test(`${adapter.name}: a secret is in no frame, and the next request is accepted without it`, async () => {
    const { provider, model } = saying(`Use sk-${'Q'.repeat(24)} now`)
    const run = agent({ model: chain(model, redact(keyPatterns)), tools: [echo] }).run('hi')
    const frames = []
    for await (const frame of run) frames.push(frame)
    assert.is((await run).text, 'Use [REDACTED] now')
    assert.not.match(JSON.stringify([frames, provider.requests.map(({ body }) => body)]), /Q|sk-/)
  })

  test(`${adapter.name}: a masked conversation goes back exactly as the model wrote it`, async () => {
    const [masked, plain] = [saying('Mail [EMAIL_1] now'), saying('Mail [EMAIL_1] now')]
    const result = await agent({ model: masked.model, tools: [echo], modelLayers: [mask()] }).run('ann@example.com')
    await agent({ model: plain.model, tools: [echo] }).run('[EMAIL_1]')
    assert.is(result.text, 'Mail ann@example.com now')
    assert.equal(masked.provider.requests[1].body, plain.provider.requests[1].body)
  })
}

test.run()
