import type { Clock } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { fakeClock, scripted } from 'it-harness/testing'
import { fileTools, scriptTool } from 'it-harness/tools'
import { fileURLToPath } from 'node:url'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('fakeClock, child processes and workers')

const toolsOn = (clock: Clock) => [
  ...fileTools({ root: fileURLToPath(new URL('.', import.meta.url)) }),
  scriptTool({ name: 'quick', command: 'echo', args: ['printed'] }),
  scriptTool({ name: 'hung', command: 'sleep', args: ['600'], clock }),
]

test('run waits for a script and for a search, and still reaches the timeout of a script that hangs', async () => {
  for (const [call, expected] of [
    [{ name: 'quick' }, /printed/],
    [{ name: 'grep', input: { pattern: 'still reaches the timeout' } }, /clock-children/],
    [{ name: 'hung' }, /timed out/],
  ] as const) {
    const clock = fakeClock()
    const model = scripted({ calls: [call] }, 'Done.')
    const { messages } = await clock.run(agent({ model, tools: toolsOn(clock), clock, timeoutMs: false }).run('Go.'))
    assert.match(JSON.stringify(messages[1]), expected)
  }
})

test.run()
