/** The ways out of a refusal that is hard to read, and what they must not cost. */
import { fallback, textOf, tool, wrap, type Message, type ModelRequest } from 'it-harness'
import { mask } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { compaction, memorySessions, readTranscript } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { user } from '../sessions/support.ts'
import { suite } from '../support/suite.ts'
import { holds, image, imagesIn, refusal, says, shows } from './refusals.ts'

const test = suite('recover, at its limits')

const session = 's'
const retry = { baseDelayMs: 0 }
const inputSchema = { type: 'object' }
const failure = (status: number) => ({
  error: { status, kind: status === 404 ? 'not_found' : status === 403 ? 'auth' : 'server', retryable: status >= 500 },
})
const refusesBad = (reply: object = refusal()) => scripted((request) => (holds(request, 'BAD') ? reply : 'Fine.'))

test('a status that does not say it is a refusal is got past, with or without a session, and paid for once', async () => {
  for (const status of [403, 404, 500, 502]) {
    for (const bad of [shows('BAD'), user('BAD')]) {
      for (const sessions of [memorySessions(), undefined]) {
        const model = refusesBad(failure(status))
        const kept = agent({ model, retry })
        const said: Message[] = []
        async function say(input: Message) {
          said.push(input)
          const result = await (sessions ? agent({ model, retry, sessions }).run(input, { session }) : kept.run(said))
          said.push(...result.messages)
          return result.reason
        }
        assert.equal([await say(shows('GOOD')), await say(bad), await say(user('Sorry.'))], ['end', 'error', 'end'])
        const calls = model.requests.length
        assert.is(await say(user('More.')), 'end')
        assert.equal([model.requests.length, imagesIn(model.requests.at(-1)!)], [calls + 1, ['GOOD']])
      }
    }
  }
})

test('an outage costs nothing, whenever it ends, and one more call while it lasts', async () => {
  for (let length = 8; length <= 18; length++) {
    let failures = 0
    const model = scripted(() =>
      failures-- > 0 ? failure(500) : { text: 'Fine.', usage: { inputTokens: 1, outputTokens: 1 } },
    )
    const sessions = memorySessions()
    const say = (input: Message) => agent({ model, retry, sessions }).run(input, { session })
    failures = 8
    await say(shows('FIRST'))
    failures = length
    const before = model.requests.length
    const { reason, usage } = await say(user('SECOND'))
    if (length === 8) assert.equal([reason, usage.inputTokens], ['end', 2])
    else assert.equal([reason, model.requests.length - before], ['error', 9])
    while ((await say(user('THIRD'))).error);
    assert.match(JSON.stringify(model.requests.at(-1)), /See\..*FIRST.*SECOND.*THIRD/)
    assert.equal((await readTranscript(sessions, session)).notes, {})
  }
})

test('a trial runs no tool', async () => {
  let runs = 0
  const tools = [tool({ name: 'pay', inputSchema, execute: () => ++runs })]
  const model = scripted((request) => {
    if (holds(request, 'BAD')) return failure(500)
    return holds(request, 'tool_result') ? 'Paid.' : { calls: [{ name: 'pay' }] }
  })
  const { text } = await agent({ model, retry, tools }).run([shows('BAD'), says('Seen.'), user('Pay.')])
  assert.equal([text, runs], ['Paid.', 1])
})

test('only the words at fault go: not another unanswered message, its picture, or a result beside it', async () => {
  let isDown = true
  const model = scripted((request) => (isDown ? failure(503) : holds(request, 'BAD') ? refusal() : 'Fine.'))
  const bot = agent({ model, retry, sessions: memorySessions() })
  await bot.run(shows('GOOD'), { session })
  isDown = false
  await bot.run('BAD', { session })
  assert.is((await bot.run('Sorry.', { session })).text, 'Fine.')
  assert.match(JSON.stringify(model.requests.at(-1)), /See\..*GOOD/)

  const tools = ['GOOD', 'BAD and long'].map((output, at) =>
    tool({ name: `t${at}`, inputSchema, execute: () => output }),
  )
  const caller = scripted((request) => {
    if (holds(request, 'BAD')) return refusal()
    return holds(request, 'tool_result') ? 'Fine.' : { calls: [{ name: 't0' }, { name: 't1' }] }
  })
  const worker = agent({ model: caller, tools, sessions: memorySessions() })
  await worker.run('Go.', { session })
  assert.is((await worker.run('Well?', { session })).text, 'Fine.')
  assert.ok(holds(caller.requests.at(-1)!, 'GOOD'))
})

test("a reply or a call of the model's own that the service will not take back does not end the session", async () => {
  for (const own of ['BAD', { calls: [{ name: 'note', input: { words: 'BAD' } }] }]) {
    const model = scripted((request) =>
      holds(request, 'BAD') ? refusal() : request.messages.length > 1 ? 'Fine.' : own,
    )
    const bot = agent({
      model,
      sessions: memorySessions(),
      tools: [tool({ name: 'note', inputSchema, execute: () => 'ok' })],
    })
    for (const words of ['One.', 'Two.']) await bot.run(words, { session })
    assert.is((await bot.run('Three.', { session })).text, 'Fine.')
    assert.match(JSON.stringify(model.requests.at(-1)), /One.*Two.*Three/)
  }
})

test('two faults that are refused in the same words are both mended', async () => {
  const inRow = ({ messages }: ModelRequest) => messages.some(({ role }, at) => role === messages[at + 1]?.role)
  const model = scripted((request) => (holds(request, 'BAD') || inRow(request) ? refusal() : 'Fine.'))
  const bot = agent({ model, sessions: memorySessions() })
  await bot.run(shows('BAD'), { session })
  assert.is((await bot.run('Well?', { session })).text, 'Fine.')
  assert.ok(holds(model.requests.at(-1)!, 'See.'))
})

test('a message that a mask has changed is known as unanswered after a restart', async () => {
  const [model, sessions] = [refusesBad(), memorySessions()]
  const say = (words: string) => agent({ model, sessions, modelLayers: [mask()] }).run(words, { session })
  for (const words of ['Hello.', 'BAD ann@example.com']) await say(words)
  assert.is((await say('Sorry.')).text, 'Fine.')
})

test('a message that is too large for the account, the body or the window does not end the session', async () => {
  const tooLarge = [
    refusal('allowance', 100, 'rate_limit'),
    refusal('request_size'),
    refusal('output_cap', 5, 'context_overflow'),
  ]
  for (const reply of tooLarge) {
    for (const extensions of [[], [compaction({ model: scripted(() => 'GIST') })]]) {
      const bot = agent({ model: refusesBad(reply), sessions: memorySessions(), extensions })
      await bot.run('BAD '.repeat(2000), { session })
      assert.is((await bot.run('Well?', { session })).text, 'Fine.', JSON.stringify([reply, extensions.length]))
    }
  }
})

test("the room that one user's document leaves lowers no other's cap, and is paid for once", async () => {
  const full = {
    error: {
      ...refusal('', 0, 'context_overflow').error,
      refusal: { cause: 'output_cap', limit: 5000, window: 200_000 },
    },
  }
  const model = scripted((request) => (holds(request, 'HUGE') && !(request.params.maxTokens! <= 5000) ? full : 'Fine.'))
  const bot = agent({ model, sessions: memorySessions() })
  for (const input of [shows('HUGE'), 'More.']) assert.is((await bot.run(input, { session })).text, 'Fine.')
  await bot.run('Hi', { session: 'other' })
  assert.equal([model.requests.length, model.requests.at(-1)!.params.maxTokens], [4, undefined])
})

test("a document is not left out because another user's question about it failed", async () => {
  const bot = agent({ model: refusesBad() })
  for (const question of ['Summarise it.', 'Who wrote it?']) {
    assert.is((await bot.run([user('BAD document'), user(question)])).reason, 'error')
  }
})

test('a limit on pictures costs no document', async () => {
  const model = scripted((request) =>
    JSON.stringify(request).split('"image"').length > 2 ? refusal('attachment_count', 1) : 'Fine.',
  )
  const bot = agent({ model })
  assert.is((await bot.run([shows('A'), says('a'), shows('B')])).text, 'Fine.')
  const files: Message = { role: 'user', content: [{ type: 'document', text: 'CONTRACT' }] }
  await bot.run([files, says('Read.'), { role: 'user', content: [image('C')] }])
  assert.ok(holds(model.requests.at(-1)!, 'CONTRACT'))
})

test("a session's cap that cuts a reply is asked about again by the next process", async () => {
  let limit = 1000
  const model = scripted(({ params: { maxTokens = 16_384 } }) => {
    if (maxTokens > limit) return refusal('output_cap', limit)
    return { text: 'Words.', reason: limit > maxTokens && maxTokens < 2000 ? 'max_tokens' : 'end' }
  })
  const sessions = memorySessions()
  const say = async () => (await agent({ model, sessions }).run('Go.', { session })).reason
  await say()
  limit = Infinity
  assert.equal([await say(), await say()], ['max_tokens', 'end'])
})

test('a service that never takes reasoning back is not asked in each round', async () => {
  let steps = 0
  const model = scripted((request) => {
    if (holds(request, 'THOUGHT')) return refusal('reasoning')
    return ++steps < 10 ? { reasoning: `THOUGHT ${steps}`, calls: [{ name: 'look' }] } : 'Done.'
  })
  const { text } = await agent({ model, tools: [tool({ name: 'look', inputSchema, execute: () => 'ok' })] }).run('Go.')
  assert.equal([text, model.requests.length], ['Done.', 12])
})

test("a spare model's failure does not hide the first one's refusal, and its outage costs no picture", async () => {
  for (const [status, reason] of [
    [403, 'end'],
    [503, 'error'],
  ] as const) {
    const model = wrap(refusesBad(), fallback(scripted(() => failure(status))))
    const bot = agent({ model, retry, sessions: memorySessions() })
    await bot.run(shows('BAD'), { session })
    assert.is((await bot.run('Well?', { session })).reason, reason)
  }
})

test("a model that takes no system prompt gets it in the user's first message, and refuses only once", async () => {
  const model = scripted(({ params }) => (params.system ? refusal('system_prompt') : 'Fine.'))
  const sessions = memorySessions()
  for (const words of ['One.', 'Two.']) {
    assert.is((await agent({ model, sessions, system: 'Be brief.' }).run(words, { session })).text, 'Fine.')
  }
  assert.equal([model.requests.length, textOf(model.requests[2]!.messages[0]!)], [3, 'Be brief.\n\nOne.'])
  assert.not.match(JSON.stringify(await readTranscript(sessions, session)), 'Be brief.')
})

test('where a service names only its window, the cap is lowered for a short prompt and not for a long one', async () => {
  for (const [words, reason, calls] of [
    ['Hi', 'end', 2],
    ['word '.repeat(4000), 'error', 1],
  ] as const) {
    const model = scripted(({ params: { maxTokens = Infinity } }) =>
      words.length / 4 + maxTokens > 4096 ? refusal('context', 4096, 'context_overflow') : 'Fine.',
    )
    assert.equal([(await agent({ model }).run(words)).reason, model.requests.length], [reason, calls])
  }
})

test('a named cap that is refused too is lowered further', async () => {
  const model = scripted(({ params }) =>
    (params.maxTokens ?? Infinity) > 4000 ? refusal('output_cap', 4096) : 'Fine.',
  )
  assert.is((await agent({ model }).run('Hi')).text, 'Fine.')
  assert.equal(
    model.requests.map(({ params }) => params.maxTokens),
    [undefined, 4096, 1024],
  )
})

test.run()
