import { existsSync, readFileSync } from 'node:fs'
import { rejects } from 'node:assert'
import { join } from 'node:path'
import fc from 'fast-check'
import { anthropic } from 'it-harness/anthropic'
import { agent } from 'it-harness/harnesses'
import { openaiChat, openaiResponses } from 'it-harness/openai'
import { fileSessions, readSession } from 'it-harness/sessions'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'
import { anyTool, child, outline, said, tempDir } from './support.ts'

const test = suite('crashes')

const session = 's'
const ADAPTERS = [anthropic, openaiChat, openaiResponses]
const LONG = { timeoutMs: 600_000 }

/** Runs a turn that a strict provider must take at the first try, and gives what it was sent. */
async function nextTurn(dir: string, adapter: (typeof ADAPTERS)[number]) {
  const provider = mockProvider('Yes.')
  const model = adapter({ model: 'm', apiKey: 'k', fetch: provider.fetch })
  const tools = [anyTool('work', { execute: () => 'RAN AGAIN' })]
  const result = await agent({ model, tools, sessions: fileSessions(dir) }).run('Still there?', { session })
  assert.equal([result.error, result.text, provider.requests.length], [undefined, 'Yes.', 1])
  return JSON.stringify(provider.requests[0]!.body)
}

test(
  'a cancel at every frame is followed by a turn that each provider accepts',
  async () => {
    for (const adapter of ADAPTERS) {
      for (let at = 0, isWhole = false; !isWhole; at++) {
        const dir = tempDir()
        const step = {
          reasoning: 'Hm.',
          text: ['One ', 'moment.'],
          calls: [4, 0, 2].map((ms) => ({ name: 'work', input: { ms } })),
        }
        const model = adapter({
          model: 'm',
          apiKey: 'k',
          fetch: mockProvider(step, step, 'Done.').fetch,
          joinPieces: false,
        })
        const tools = [
          anyTool('work', {
            execute: ({ ms }, { id }) => new Promise((resolve) => setTimeout(resolve, ms, `result of ${id}`)),
          }),
        ]
        const run = agent({ model, tools, sessions: fileSessions(dir) }).run('Go.', { session })
        let count = 0
        for await (const _ of run) if (count++ === at) run.cancel()
        const { messages, reason } = await run
        isWhole = reason === 'end'
        const sent = await nextTurn(dir, adapter)
        assert.equal((await readSession(fileSessions(dir), session)).messages.slice(1, -2), messages)
        for (const [result] of JSON.stringify(messages).matchAll(/result of \w+/g)) assert.match(sent, result)
      }
    }
  },
  LONG,
)

test(
  'kill -9 at 50 seeded points loses no committed result and repeats no tool',
  async () => {
    const points = fc.sample(fc.noBias(fc.tuple(fc.nat(60), fc.oneof(fc.constant(0), fc.nat(60)))), {
      seed: 6,
      numRuns: 50,
    })
    // Whether a seeded point falls among running tools depends on the machine. These always do.
    const insideTools = [0, 1, 2, 3, 5].map((call) => [Infinity, 0, call])
    let interrupted = 0
    for (const [index, point] of [...points, ...insideTools].entries()) {
      const dir = tempDir()
      assert.equal(await child('die', dir, point.join('+')).exited, [null, 'SIGKILL'])
      const sent = await nextTurn(dir, ADAPTERS[index % 3]!)
      const log = existsSync(join(dir, 'log')) ? readFileSync(join(dir, 'log'), 'utf8') : ''
      for (const [, id] of log.matchAll(/shown (\w+)/g)) assert.match(sent, `"result of ${id}"`)
      for (const [, id] of log.matchAll(/ran (\w+)/g)) assert.match(sent, `"${id}"`)
      assert.not.match(sent, 'RAN AGAIN')
      if (sent.includes('was interrupted')) interrupted++
    }
    assert.ok(interrupted >= 5, `only ${interrupted} points fell among running tools`)
  },
  LONG,
)

test(
  '8 processes that write one session lose and interleave nothing',
  async () => {
    const dir = tempDir()
    const writers = Array.from({ length: 8 }, (_, index) => child('write', dir, String(index)))
    await Promise.all(writers.map((writer) => writer.line()))
    for (const writer of writers) writer.stdin.end()
    for (const writer of writers) assert.equal(await writer.exited, [0, null])
    const lines = outline((await readSession(fileSessions(dir), session)).messages)
    const turns = lines.filter((line) => line.startsWith('user')).map((line) => line.slice('user: '.length))
    assert.is(new Set(turns).size, 80)
    assert.equal(
      lines,
      turns.flatMap((words) => [`user: ${words}`, 'assistant: echo()', `tool: echo=${words}`, `assistant: ${words}`]),
    )
  },
  LONG,
)

test(
  'a live process keeps its lock past the stale time, and a frozen one loses it',
  async () => {
    const dir = tempDir()
    const store = fileSessions(dir)
    const holder = child('hold', dir)
    try {
      await holder.line()
      await rejects(store.lock(session, { signal: AbortSignal.timeout(12_000) }))
      holder.kill('SIGSTOP')
      await store.append(session, [said('taken')])
    } finally {
      holder.kill('SIGCONT')
      holder.stdin.end()
    }
    assert.match(await holder.line(), 'was lost')
    assert.equal(await store.read(session), [said('taken')])
  },
  LONG,
)

test.run()
