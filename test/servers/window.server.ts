import { agent } from 'it-harness/harnesses'
import { compaction, memorySessions } from 'it-harness/sessions'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { WINDOW } from './servers.ts'
import { assertSaid, filler, lookTool, read, targets } from './support.ts'

const test = suite('a real window of 4,096 tokens')

const SLOW = { timeoutMs: 120_000 }

// No test states the window. llama-server reports an overflow, while Ollama drops the oldest messages and answers 200.
for (const { name, connect } of targets('llama', 'ollama', 'strict')) {
  test(
    `${name}: compaction carries a session past the window`,
    async () => {
      const bot = agent({ model: connect().model, sessions: memorySessions(), extensions: [compaction()] })
      const events: string[] = []
      for (let turn = 1; turn <= 8; turn++) {
        const result = await read(bot.run(`Part ${turn}:${filler(WINDOW / 6)} #agree`, { session: 's' }))
        assertSaid(result, 'Very well.')
        events.push(...result.events)
      }
      assert.ok(events.includes('compaction'), 'The session outgrew the window, and was never compacted')
      assert.not(events.includes('compaction.failed'))
    },
    SLOW,
  )

  test(
    `${name}: compaction cuts a tool result that is larger than the window`,
    async () => {
      const { tools } = lookTool(() => filler(2 * WINDOW))
      const result = await read(
        agent({ model: connect().model, tools, extensions: [compaction()] }).run('Go up. #look'),
      )
      assertSaid(result, 'Good day.')
      assert.ok(result.events.includes('compaction'), 'The result was not cut')
    },
    SLOW,
  )

  test(
    `${name}: a message that cannot fit is reported`,
    async () => {
      const { model, calls } = connect()
      const result = await agent({ model }).run(`Read this:${filler(2 * WINDOW)} #agree`)
      assert.is(result.error?.kind, 'context_overflow')
      assert.ok(calls.length <= 3, `It was sent ${calls.length} times`)
    },
    SLOW,
  )
}

test.run()
