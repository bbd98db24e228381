import fc from 'fast-check'
import { collect, requestFrames, textOf, withInfo, wrap, type Frame, type Message, type ModelRequest } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { compaction, memorySessions, readSession, type CompactionOptions } from 'it-harness/sessions'
import { scripted, type ScriptLine } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { anyTool, outline, user } from '../sessions/support.ts'

const test = suite('compaction')

const session = 's'
const OVERFLOW = { error: { kind: 'context_overflow', message: 'Too long' } }
const assistant = (text: string): Message => ({ role: 'assistant', content: [{ type: 'text', text }] })
const sizeOf = ({ messages }: ModelRequest) => outline(messages).join('').length
const limitedTo = (chars: number, reply = 'Fine.') =>
  scripted((request) => (sizeOf(request) > chars ? OVERFLOW : reply))
const summariser = () => scripted(() => ({ text: 'SUMMARY', usage: { inputTokens: 100, outputTokens: 10 } }))

const chat = (turns: number): Message[] => [
  ...Array.from({ length: turns }, (_, turn) => [
    user(`Q${turn} ${'q'.repeat(200)}`),
    assistant('a'.repeat(200)),
  ]).flat(),
  user('Latest?'),
]

function toolStep(id: string, outputs: string[]): Message[] {
  const calls = outputs.map((_, index) => ({ id: `${id}.${index}`, name: 'read' }))
  return [
    { role: 'assistant', content: calls.map((call) => ({ type: 'tool_call', ...call, input: {} })) },
    { role: 'tool', content: calls.map((call, index) => ({ type: 'tool_result', ...call, output: outputs[index]! })) },
  ]
}

const ask = (model: ReturnType<typeof scripted>, options: CompactionOptions, messages: Message[], params = {}) =>
  collect(wrap(model, compaction(options).layer)(requestFrames({ messages, params })))

test('a request that fits is sent as it is', async () => {
  const model = scripted('Fine.')
  await ask(model, { contextWindowSize: 10_000 }, chat(5))
  assert.equal(model.requests[0]!.messages, chat(5))
})

test('old tool results shrink first, with no summary', async () => {
  const [model, writer] = [scripted('Fine.'), summariser()]
  const messages = [user('Go.'), ...toolStep('1', ['x'.repeat(20_000)]), ...toolStep('2', ['y'.repeat(1000)])]
  await ask(model, { model: writer, contextWindowSize: 4000 }, messages)
  const sent = model.requests[0]!.messages
  assert.match(outline(sent)[2]!, /^tool: read=x{200}\n\[The rest/)
  assert.equal([sent.at(-1), writer.requests.length], [messages.at(-1), 0])
})

test("old turns become a summary at the model's own window, and the summary's usage counts", async () => {
  const [model, writer] = [scripted({ text: 'Fine.', usage: { inputTokens: 1, outputTokens: 1 } }), summariser()]
  const sized = withInfo(model, { provider: 'p', model: 'm', contextWindowSize: 1000 })
  const result = await agent({ model: sized, extensions: [compaction({ model: writer })] }).run(chat(10))
  const sent = model.requests[0]!.messages
  assert.match(textOf(sent[0]!), 'SUMMARY')
  assert.equal(outline(sent.slice(-3)), outline(chat(10).slice(-3)))
  assert.match(textOf(writer.requests[0]!.messages[0]!), 'Q0')
  assert.equal([result.text, result.iterations, result.usage], ['Fine.', 1, { inputTokens: 101, outputTokens: 11 }])
})

test('with no known window, an overflow compacts, with the same model unless another is given', async () => {
  const model = limitedTo(3000)
  assert.is((await ask(model, {}, chat(30))).text, 'Fine.')
  assert.ok(model.requests.some(({ params }) => params.label === 'compaction'))
})

test('the calls of one run, and a later run with the same messages, share a summary', async () => {
  const writer = summariser()
  const step = { calls: [{ name: 'a' }] }
  const model = scripted(step, step, 'Done.', 'Again.')
  const bot = agent({
    model,
    tools: [anyTool('a')],
    extensions: [compaction({ model: writer, contextWindowSize: 1000 })],
  })
  const { messages } = await bot.run(chat(10))
  await bot.run([...chat(10), ...messages, 'More.'])
  assert.is(writer.requests.length, 1)
  for (const request of model.requests) assert.match(textOf(request.messages[0]!), 'SUMMARY')
})

test('a summary is never used for a conversation that differs', async () => {
  const model = scripted(() => 'Fine.')
  const writer = scripted(({ messages }) => (textOf(messages[0]!).includes('SECRET') ? 'SECRET' : 'Plain'))
  const stage = wrap(model, compaction({ model: writer, contextWindowSize: 1000 }).layer)
  for (const first of ['SECRET', 'public'])
    await collect(stage(requestFrames({ messages: chat(10).with(0, user(first)), params: {} })))
  assert.equal(
    model.requests.map((request) => JSON.stringify(request).includes('SECRET')),
    [true, false],
  )
})

test('a session keeps its whole history, and new processes build on its summary', async () => {
  const [sessions, writer] = [memorySessions(), summariser()]
  for (let turn = 0; turn < 40; turn++) {
    const model = limitedTo(7000, 'a'.repeat(200))
    const bot = agent({ model, sessions, extensions: [compaction({ model: writer, contextWindowSize: 2000 })] })
    assert.is((await bot.run(`Q${turn} ${'q'.repeat(200)}`, { session })).reason, 'end')
    assert.is(model.requests.length, 1)
  }
  assert.equal((await readSession(sessions, session)).messages, chat(40).slice(0, -1))
  const asked = writer.requests.map(({ messages }) => textOf(messages[0]!))
  assert.ok(asked.length >= 2 && asked.length <= 5, `${asked.length} summaries`)
  assert.is(asked.filter((text) => text.includes('Q0 ')).length, 1)
  assert.match(asked[1]!, '<earlier-summary>\nSUMMARY')
})

test('a note of version 1 is used, and a newer one is refused', async () => {
  const messages = [user('One.'), assistant('Two.'), user('Three.')]
  const saved = {
    version: 1,
    digest: 'a8bd968b578ec9d57dfd3d4a26db40856f7f4b9b77873067944ec759d228f337',
    length: 3,
    summarised: 2,
    shrunk: 2,
    summary: 'NOTED',
  }
  const model = scripted('Fine.')
  await ask(model, {}, messages, { notes: { compaction: saved } })
  assert.match(outline(model.requests[0]!.messages).join(), /^user: A summary.*NOTED.*Three\.$/s)
  const { error } = await ask(model, {}, messages, { notes: { compaction: { ...saved, version: 2 } } })
  assert.match(error!.message, 'format version 2')
})

test('a latest result that is too large by itself is cut, and not summarised again at each step', async () => {
  const writer = summariser()
  const script: ScriptLine[] = Array.from({ length: 4 }, () => ({ calls: [{ name: 'big' }] }))
  const model = scripted(...script, 'Done.')
  const tools = [anyTool('big', { execute: () => 'x'.repeat(60_000) })]
  const result = await agent({
    model,
    tools,
    extensions: [compaction({ model: writer, contextWindowSize: 4000 })],
  }).run('Go.')
  assert.equal([result.text, writer.requests.length], ['Done.', 0])
  for (const request of model.requests.slice(1)) assert.ok(sizeOf(request) > 5000 && sizeOf(request) < 11_200)
})

test('says why when it cannot make room', async () => {
  const huge = await ask(limitedTo(1000), { model: summariser() }, [...chat(3), user('z'.repeat(7000))])
  assert.equal([huge.error!.kind, huge.error!.cause!.message], ['context_overflow', 'Too long'])
  assert.match(huge.error!.message, /cannot shorten it further.*latest message \(about 2003 tokens\)/)
  for (const line of [{ error: 'Down' }, '', { text: 'No.', reason: 'refusal' }]) {
    const { error } = await ask(limitedTo(1000), { model: scripted(line) }, chat(10))
    assert.match(error!.message, /the summary failed: (Down|The reply was empty|.*refusal)/)
  }
})

test('a failed summary does not fail a request that the provider still takes', async () => {
  const frames: Frame[] = []
  const extensions = [compaction({ model: scripted({ error: 'Down' }), contextWindowSize: 1000 })]
  for await (const frame of agent({ model: scripted('Fine.'), extensions }).run(chat(10))) frames.push(frame)
  assert.is((await collect(frames)).text, 'Fine.')
  assert.match(JSON.stringify(frames), '{"name":"compaction.failed","data":{"message":"Down"}}')
})

test('a cancel during the summary calls no model and stores no note', async () => {
  const [model, sessions] = [scripted(), memorySessions()]
  const writer = scripted(() => (run.cancel(), { hang: true }))
  const run = agent({ model, sessions, extensions: [compaction({ model: writer, contextWindowSize: 1000 })] }).run(
    chat(10),
    { session },
  )
  assert.equal([(await run).reason, model.requests], ['aborted', []])
  assert.not.match(JSON.stringify(await sessions.read(session)), '"note"')
})

test('a mistake in the options throws at once', () => {
  assert.throws(() => compaction({ threshold: 80 }), /threshold/)
  assert.throws(() => compaction({ contextWindowSize: 0 }), /contextWindowSize/)
  assert.throws(() => compaction({ model: 'haiku' as never }), /model must be a function/)
})

const words = fc
  .tuple(fc.constantFrom('a', 'b ', '🙂', '会'), fc.integer({ min: 1, max: 900 }))
  .map(([unit, count]) => unit.repeat(count))
const turn = fc.record({
  question: words,
  steps: fc.array(fc.array(words, { minLength: 1, maxLength: 3 }), { maxLength: 3 }),
  reply: fc.option(words),
})
const conversations = fc
  .array(turn, { minLength: 1, maxLength: 6 })
  .map((turns) =>
    turns.flatMap(({ question, steps, reply }, at) => [
      user(question),
      ...steps.flatMap((outputs, index) => toolStep(`${at}.${index}`, outputs)),
      ...(reply && at < turns.length - 1 ? [assistant(reply)] : []),
    ]),
  )

test('at every budget each request is valid, and it either makes progress or says why not', async () => {
  const budgets = fc.record({
    window: fc.option(fc.integer({ min: 1, max: 6000 }), { nil: undefined }),
    limit: fc.integer({ min: 1, max: 9000 }),
  })
  const property = fc.asyncProperty(conversations, budgets, words, async (messages, { window, limit }, summary) => {
    const [model, writer] = [limitedTo(limit), limitedTo(limit + 2500, summary)]
    const frames: Frame[] = []
    const stage = wrap(model, compaction({ model: writer, contextWindowSize: window }).layer)
    for await (const frame of stage(requestFrames({ messages, params: {} }))) frames.push(frame)
    const { error } = await collect(frames)

    // A scripted model refuses an invalid request, which would show as another error or a failed summary.
    if (error) assert.match(error.message, /cannot shorten it further: (what is left|the summary failed: Too long)/)
    for (const { content } of frames.filter((frame) => frame.type === 'EVENT')) {
      const data = content.data as Record<string, number>
      if (content.name === 'compaction') assert.ok(data.tokensAfter! < data.tokensBefore!)
      if (content.name === 'compaction.failed') assert.equal(data, { message: 'Too long' })
    }
    for (const request of [...model.requests, ...writer.requests]) {
      assert.is(request.messages[0]!.role, 'user')
      assert.not.match(JSON.stringify(request), /\\ud[89a-f]/)
    }
    const [last, sent] = [messages.at(-1)!, model.requests.at(-1)!.messages.at(-1)!]
    if (last.role === 'user') assert.equal(sent.content.at(-1), last.content[0])
    else assert.is(sent.content.length, last.content.length)
    // The latest message alone is at most 1,800 characters.
    if (limit > 3500) assert.is(error, undefined)
  })
  await fc.assert(property, { seed: 6, numRuns: 300 })
})

test.run()
