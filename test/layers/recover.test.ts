import {
  collect,
  isEvent,
  recover,
  requestFrames,
  textOf,
  tool,
  wrap,
  type Frame,
  type Message,
  type ModelRequest,
} from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { compaction, memorySessions, readTranscript } from 'it-harness/sessions'
import { checkLayer, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { outline, user } from '../sessions/support.ts'
import { suite } from '../support/suite.ts'
import { holds, image, imagesIn, refusal, says, shows } from './refusals.ts'

const test = suite('recover')

const session = 's'
const alternates = ({ messages }: ModelRequest) =>
  messages
    .filter(({ role, content }) => role !== 'tool' && !content.some(({ type }) => type === 'tool_call'))
    .every(({ role }, at) => role === (at % 2 ? 'assistant' : 'user'))

async function ask(stage: ReturnType<typeof wrap>, messages: Message[], params = {}) {
  const frames: Frame[] = []
  for await (const frame of stage(requestFrames({ messages, params }))) frames.push(frame)
  const repairs = frames.flatMap((frame) => (isEvent(frame, 'repair') ? frame.content.data.kind : []))
  return { ...(await collect(frames)), repairs }
}

test('it passes the laws', () => checkLayer(recover()))

test('turns are joined and bridged with no word lost, and only the first call pays', async () => {
  const step: Message[] = [
    { role: 'assistant', content: [{ type: 'tool_call', id: 'c', name: 'look', input: {} }] },
    { role: 'tool', content: [{ type: 'tool_result', id: 'c', name: 'look', output: 'SEEN' }] },
  ]
  const conversations = [
    [user('ONE'), user('TWO')],
    [user('ONE'), ...step, user('TWO')],
    [says('ONE'), user('TWO')],
    [user('Hi'), says('ONE'), says('TWO'), user('Well?')],
  ]
  for (const cause of ['turn_order', 'template', undefined]) {
    const model = scripted((request) => (alternates(request) ? 'Fine.' : refusal(cause)))
    const stage = wrap(model, recover())
    for (const [at, messages] of conversations.entries()) {
      const { text, repairs } = await ask(stage, messages)
      assert.equal([text, repairs], ['Fine.', at === 0 ? ['turns'] : []])
      assert.match(JSON.stringify(model.requests.at(-1)), /ONE.*TWO/)
    }
    assert.is(model.requests.length, conversations.length + 1)
  }
})

test('the output cap is lowered to a limit, to the room in a window, and to an allowance', async () => {
  const needs = ({ messages, params }: ModelRequest) =>
    JSON.stringify(messages).length / 4 + (params.maxTokens ?? 16_384)
  const services = [
    (request: ModelRequest) => (request.params.maxTokens! <= 2000 ? 'Fine.' : refusal('output_cap', 2000)),
    (request: ModelRequest) => (request.params.maxTokens! <= 2000 ? 'Fine.' : refusal('output_cap')),
    (request: ModelRequest) => (needs(request) <= 8000 ? 'Fine.' : refusal('output_cap', 7950, 'context_overflow')),
    (request: ModelRequest) => (needs(request) <= 8000 ? 'Fine.' : refusal('allowance', 8000, 'rate_limit')),
  ]
  for (const service of services) {
    const model = scripted(service)
    const stage = wrap(model, recover())
    assert.equal((await ask(stage, [user('Hi')])).repairs, ['output_cap'])
    const calls = model.requests.length
    assert.is((await ask(stage, [user('word '.repeat(4000))])).text, 'Fine.')
    assert.is(model.requests.length, calls + 1)
  }
})

test("stale reasoning goes, and the present turn's stays", async () => {
  const thought = (opaque: string) => ({ type: 'reasoning', text: '', opaque })
  const model = scripted((request) => (holds(request, 'STALE') ? refusal('reasoning') : 'Fine.'))
  const messages = [
    user('One.'),
    says('Yes.', thought('STALE')),
    user('Two.'),
    { role: 'assistant', content: [thought('FRESH'), { type: 'tool_call', id: 'c', name: 'a', input: {} }] },
    { role: 'tool', content: [{ type: 'tool_result', id: 'c', name: 'a', output: 'ok' }] },
  ] as Message[]
  const stage = wrap(model, recover())
  assert.equal((await ask(stage, messages)).repairs, ['reasoning'])
  assert.ok(holds(model.requests[1]!, 'FRESH'))
  await ask(stage, [...structuredClone(messages), says('Fine.'), user('Three.')])
  assert.is(model.requests.length, 3)
})

test('attachments go oldest first, and one conversation teaches nothing about those of another', async () => {
  const model = scripted((request) => (imagesIn(request).length > 3 ? refusal() : 'Fine.'))
  const stage = wrap(model, recover())
  const seen = (...names: string[]) => names.flatMap((name) => [shows(name), says('Nice.')]).slice(0, -1)
  await ask(stage, seen('A', 'B', 'C', 'D', 'E'))
  assert.equal(imagesIn(model.requests.at(-1)!), ['C', 'D', 'E'])
  await ask(stage, seen('A', 'B', 'Z'))
  assert.equal(imagesIn(model.requests.at(-1)!), ['A', 'B', 'Z'])
})

test('a named limit on attachments is refused once, and seldom moves the start of the prompt', async () => {
  let shots = 0
  const tools = [tool({ name: 'shot', inputSchema: { type: 'object' }, execute: () => [image(`S${++shots}`)] })]
  const model = scripted((request) => {
    if (imagesIn(request).length > 12) return refusal('attachment_count', 12)
    return shots < 24 ? { calls: [{ name: 'shot' }] } : 'Done.'
  })
  assert.is((await agent({ model, tools }).run('Go.')).text, 'Done.')
  assert.is(model.requests.length, 26)
  assert.equal(
    [...new Set(model.requests.slice(1).map((request) => imagesIn(request)[0]))],
    ['S1', 'S4', 'S7', 'S10', 'S13'],
  )
})

test("the user's latest message is never changed, and a request's own earlier messages stay", async () => {
  const model = scripted((request) => (holds(request, 'BAD') ? refusal() : 'Fine.'))
  const bot = agent({ model })
  for (const messages of [[shows('BAD')], [user('BAD'), user('Summarise it.')], [user('BAD'), user('Summarise it.')]]) {
    assert.is((await bot.run(messages)).reason, 'error')
  }
})

test('with no session, words that were refused in an earlier run go, and stay out', async () => {
  const model = scripted((request) => (holds(request, 'BAD') ? refusal() : 'Fine.'))
  const bot = agent({ model })
  const messages = [user('Hi'), says('Hello.'), user('BAD')]
  assert.is((await bot.run(messages)).reason, 'error')
  assert.is((await bot.run([...messages, user('Sorry.')])).text, 'Fine.')
  const calls = model.requests.length
  await bot.run([...messages, user('Sorry.'), says('Fine.'), user('More.')])
  assert.equal(
    model.requests.slice(calls).map((request) => request.messages.map(textOf)),
    [['Hi', 'Hello.', 'Sorry.', 'Fine.', 'More.']],
  )
})

test('a session remembers across restarts, keeps every word, and loses no picture to a fault in the words', async () => {
  const sessions = memorySessions()
  const model = scripted((request) => (holds(request, 'BAD') ? refusal() : 'Fine.'))
  const say = (input: string | Message) => agent({ model, sessions }).run(input, { session })
  for (const input of [shows('GOOD'), 'yes', 'BAD', 'Sorry.']) await say(input)
  const calls = model.requests.length
  assert.is((await say('More.')).text, 'Fine.')
  assert.equal([model.requests.length, imagesIn(model.requests.at(-1)!)], [calls + 1, ['GOOD']])
  assert.ok(
    outline((await readTranscript(sessions, session)).messages.map(({ message }) => message)).includes('user: BAD'),
  )
})

test('another model gets the attachments that the first refused', async () => {
  const sessions = memorySessions()
  const named = (model: ReturnType<typeof scripted>, name: string) =>
    Object.assign((...call: Parameters<typeof model>) => model(...call), { info: { provider: 'p', model: name } })
  const [blind, seeing] = [
    scripted((request) => (imagesIn(request).length > 0 ? refusal('attachment') : 'Fine.')),
    scripted('I see.'),
  ]
  const bot = agent({ model: named(blind, 'blind'), sessions })
  await bot.run(shows('A'), { session })
  assert.is((await bot.run('Hello?', { session })).text, 'Fine.')
  await bot.run('And you?', { session, model: named(seeing, 'seeing') })
  assert.equal(imagesIn(seeing.requests[0]!), ['A'])
})

test('a refusal that nothing cures costs a bounded number of calls, none of them twice, and is not remembered', async () => {
  const sessions = memorySessions()
  const thought = { type: 'reasoning', text: 'Hm.' }
  await agent({ model: scripted('Fine.'), sessions }).run(
    [shows('A'), says('a', thought), shows('B'), says('b'), shows('C')],
    { session },
  )
  const model = scripted(() => refusal())
  for (const words of ['One.', 'Two.', 'Three.']) {
    const before = model.requests.length
    assert.is(
      (await agent({ model, sessions }).run([shows(words.slice(0, 3)), user(words)], { session })).reason,
      'error',
    )
    const sent = model.requests.slice(before).map((request) => JSON.stringify(request))
    assert.ok(sent.length > 1 && sent.length <= 8 && new Set(sent).size === sent.length, `${sent.length} calls`)
  }
  assert.equal((await readTranscript(sessions, session)).notes, {})
})

test('a request that is too long is left to compaction', async () => {
  const sessions = memorySessions()
  const model = scripted((request) => (holds(request, 'LONG') ? refusal('context', 99, 'context_overflow') : 'Fine.'))
  const bot = agent({ model, sessions, extensions: [compaction({ model: scripted(() => 'GIST') })] })
  await bot.run('LONG '.repeat(500), { session })
  assert.is((await bot.run('Well?', { session })).text, 'Fine.')
  assert.ok(holds(model.requests.at(-1)!, 'GIST'))
})

test.run()
