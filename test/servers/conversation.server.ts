import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { agent } from 'it-harness/harnesses'
import { fileSessions, memorySessions } from 'it-harness/sessions'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { assertSaid, lookTool, read, targets } from './support.ts'

const test = suite('conversations on real servers')

// Steering, a cancel in a tool and a turn with no answer all put two user turns in a row, which `strict` refuses.
for (const { name, connect } of targets('llama', 'ollama', 'strict')) {
  test(`${name}: answers in one call, and reports usage`, async () => {
    const { model, calls } = connect()
    const result = await agent({ model, system: 'Be brief.' }).run('Hi')
    assertSaid(result, 'Good day.')
    assert.ok(result.usage.inputTokens > 0 && result.usage.outputTokens > 0)
    assert.is(calls.length, 1)
  })

  test(`${name}: keeps reasoning out of the answer, and goes on after it`, async () => {
    const bot = agent({ model: connect().model, sessions: memorySessions() })
    const first = await read(bot.run('Take your time. #think', { session: 's' }))
    assertSaid(first, 'Good day.')
    const thoughts = first.frames.map((frame) => (frame.type === 'REASONING' ? frame.content.text : ''))
    assert.is(thoughts.join(''), 'Let me see.')
    assertSaid(await bot.run('Now say yes. #agree', { session: 's' }), 'Very well.')
  })

  test(`${name}: runs a tool, and the model reads its result`, async () => {
    const { tools, places } = lookTool(() => 'There is a trunk. #agree')
    assertSaid(await agent({ model: connect().model, tools }).run('Go upstairs. #look'), 'Very well.')
    assert.equal(places, ['attic'])
  })

  test(`${name}: steering during a tool reaches the model`, async () => {
    const { model, calls } = connect()
    const { tools } = lookTool(() => (assert.ok(run.steer('Leave it shut. #agree')), 'There is a trunk.'))
    const run = agent({ model, tools }).run('Go upstairs. #look')
    assertSaid(await run, 'Very well.')
    assert.match(calls.at(-1)!.body, 'There is a trunk.')
  })

  test(`${name}: a cancel in a reply keeps its text, and the next turn is answered`, async () => {
    const { model, calls } = connect()
    const bot = agent({ model, sessions: memorySessions() })
    const run = bot.run('Tell me all. #ramble', { session: 's' })
    const cancelled = await read(run, (frame) => frame.type === 'TEXT' && run.cancel())
    assert.is(cancelled.reason, 'aborted', cancelled.error?.message)
    assert.match(cancelled.text, 'and on')
    assertSaid(await bot.run('That will do. #agree', { session: 's' }), 'Very well.')
    assert.match(calls.at(-1)!.body, 'and on')
  })

  test(`${name}: after a cancel in a tool, the next turns are answered`, async () => {
    const { model, calls } = connect()
    const { tools } = lookTool(
      (signal) => (
        run.cancel(),
        new Promise((_, stop) => (signal.aborted ? stop(signal.reason) : signal.addEventListener('abort', stop)))
      ),
    )
    const bot = agent({ model, tools, sessions: memorySessions() })
    const run = bot.run('Go upstairs. #look', { session: 's' })
    assert.is((await run).reason, 'aborted')
    assertSaid(await bot.run('Come down again. #agree', { session: 's' }), 'Very well.')
    const before = calls.length
    assertSaid(await bot.run('Hello again.', { session: 's' }), 'Good day.')
    assert.is(calls.length - before, 1, 'A repair is paid for once')
  })

  test(`${name}: a turn that had no answer stays in the conversation`, async () => {
    const { model, calls } = connect()
    const said = (text: string) => ({ role: 'user' as const, content: [{ type: 'text' as const, text }] })
    assertSaid(await agent({ model }).run([said('The code is 4711.'), said('Do you have it? #agree')]), 'Very well.')
    assert.match(calls.at(-1)!.body, '4711')
  })

  test(`${name}: another agent goes on with a stored session`, async () => {
    const folder = mkdtempSync(join(tmpdir(), 'it-harness-sessions-'))
    const { tools, places } = lookTool()
    const { model, calls } = connect()
    const ask = (words: string) => agent({ model, tools, sessions: fileSessions(folder) }).run(words, { session: 's' })
    try {
      const first = await ask('Go upstairs. #look')
      const second = await ask('Go up once more. #look')
      assertSaid(second, 'Good day.')
      assert.equal(places, ['attic', 'attic'])
      assert.ok(second.usage.inputTokens > first.usage.inputTokens)
      assert.match(calls.at(-1)!.body, 'Go upstairs.')
    } finally {
      rmSync(folder, { recursive: true })
    }
  })
}

test.run()
