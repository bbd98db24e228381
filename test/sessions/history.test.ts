import { once } from 'node:events'
import { collect, end, event, isText, isToolResult, loop, param, text, toolResult, wrap } from 'it-harness'
import type { Frame, Message, ModelRequest, Stage } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { history, memorySessions, readSession, type SessionStore } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { afterCrash, anyTool, gate, never, outline, said, unlocked, until, user } from './support.ts'

const test = suite('history')

const session = 's'
const stored = async (store: SessionStore) => outline((await readSession(store, session)).messages)
const CANCELLED = 'The call was cancelled before it finished.'

test('a later run continues the conversation, and other sessions do not see it', async () => {
  const model = scripted('Hello.', 'Ada.', 'No idea.', 'Nor I.')
  const bot = agent({ model, sessions: memorySessions() })
  await bot.run('I am Ada.', { session })
  await bot.run('Who am I?', { session })
  await bot.run('Who am I?', { session: 'other' })
  await bot.run('Who am I?')
  assert.equal(
    model.requests.slice(1).map(({ messages }) => outline(messages)),
    [['user: I am Ada.', 'assistant: Hello.', 'user: Who am I?'], ['user: Who am I?'], ['user: Who am I?']],
  )
})

test('stores what the model saw, without the system prompt, its suffix or cache marks', async () => {
  const sessions = memorySessions()
  const model = scripted({ calls: [{ name: 'big' }] }, 'Done.')
  const tools = [anyTool('big', { execute: () => 'x'.repeat(1000) })]
  const marked: Message = { role: 'user', content: [{ type: 'text', text: 'Go.', cachePoint: true }] }
  const bot = agent({ model, sessions, tools, system: 'SECRET', maxResultBytes: 100 })
  const result = await bot.run(marked, { session, systemSuffix: 'SECRET' })
  const { messages } = await readSession(sessions, session)
  assert.equal(messages, [user('Go.'), ...result.messages])
  assert.equal(outline(messages.slice(0, -1)), outline(model.requests[1]!.messages))
  assert.not.match(JSON.stringify(await sessions.read(session)), /SECRET|cachePoint/)
})

test('cache marks in the request still reach the model', async () => {
  const model = scripted('Done.')
  const marked: Message = { role: 'user', content: [{ type: 'text', text: 'Go.', cachePoint: true }] }
  await agent({ model, sessions: memorySessions(), cache: false }).run(marked, { session })
  assert.equal(model.requests[0]!.messages, [marked])
})

test('the message is stored before the model is called, and the step before its tools run', async () => {
  const good = memorySessions()
  const sessions: SessionStore = {
    ...good,
    append: (id, entries) => new Promise(setImmediate).then(() => good.append(id, entries)),
  }
  const seen: string[][] = []
  const look = async () => void seen.push(await stored(good))
  const model = scripted(
    () => look().then(() => ({ calls: [{ name: 'look' }] })),
    () => look().then(() => 'Done.'),
  )
  await agent({ model, sessions, tools: [anyTool('look', { execute: look })] }).run('Go.', { session })
  const all = ['user: Go.', 'assistant: look()', 'tool: look=']
  assert.equal(seen, [all.slice(0, 1), all.slice(0, 2), all])
})

test('results are stored as they finish while the reader is stalled, and the model waits for the reader', async () => {
  const sessions = memorySessions()
  const [second, third] = [gate<string>(), gate<string>()]
  const tools = [
    anyTool('a'),
    anyTool('b', { execute: () => second.opened }),
    anyTool('c', { execute: () => third.opened }),
  ]
  const model = scripted({ calls: tools.map(({ name }) => ({ name })) }, 'Done.')
  for await (const frame of agent({ model, sessions, tools }).run('Go.', { session })) {
    if (!isToolResult(frame) || frame.content.name !== 'a') continue
    third.open('3')
    await until(async () => (await stored(sessions)).at(-1) === 'tool: a=a done | c=3')
    second.open('2')
    await until(async () => (await stored(sessions)).at(-1) === 'tool: a=a done | b=2 | c=3')
    assert.is(model.requests.length, 1)
  }
})

test('a tool that floods a stalled reader is held back', async () => {
  let sent = 0
  const flood = anyTool('flood', {
    async execute(_, { emit, signal }) {
      for (; !signal.aborted; sent++) await emit(event('progress'))
    },
  })
  const bot = agent({ model: scripted({ calls: [{ name: 'flood' }] }), sessions: memorySessions(), tools: [flood] })
  for await (const frame of bot.run('Go.', { session })) {
    if (frame.type !== 'EVENT') continue
    await new Promise(setImmediate)
    assert.ok(sent >= 256 && sent < 300, `sent ${sent}`)
    break
  }
})

for (const way of ['cancel', 'abort', 'break'] as const) {
  test(`${way} at every frame stores what the result says, and the next turn is accepted`, async () => {
    const script = [{ text: ['Let ', 'me.'], calls: [{ name: 'a' }, { name: 'b' }] }, ['All ', 'done.']]
    const tools = [anyTool('a'), anyTool('b', { execute: () => new Promise(setImmediate) })]
    for (let at = 0, isWhole = false; !isWhole; at++) {
      const sessions = memorySessions()
      const run = agent({ model: scripted(...script), sessions, tools }).run('Go.', { session })
      let count = 0
      for await (const _ of run) {
        if (count++ !== at) continue
        if (way === 'break') break
        run[way]()
      }
      const result = await run
      isWhole = result.reason === 'end'
      await unlocked(sessions)
      assert.equal((await readSession(sessions, session)).messages, [user('Go.'), ...result.messages], `frame ${at}`)
      assert.is((await agent({ model: scripted('Yes.'), sessions }).run('Still there?', { session })).text, 'Yes.')
    }
  })
}

test('text that comes after a break is not stored, since nobody saw it', async () => {
  const sessions = memorySessions()
  const deaf: Stage = async function* () {
    yield* [text('Seen.'), text(' Unseen.'), end()]
  }
  for await (const frame of agent({ model: deaf, sessions }).run('Go.', { session })) if (isText(frame)) break
  assert.equal(await stored(sessions), ['user: Go.', 'assistant (interrupted): Seen.'])
})

test('a throw, a failure and a deadline each keep the text that was shown', async () => {
  const throwing: Stage = async function* () {
    yield text('Half')
    throw new Error('Bug')
  }
  for (const model of [throwing, scripted({ text: 'Half', error: 'Down' }), scripted({ text: 'Half', hang: true })]) {
    const sessions = memorySessions()
    let expire = () => {}
    const clock = { now: () => 0, after: (ms: number, fire: () => void) => (ms === 7 && (expire = fire), () => {}) }
    const run = agent({ model, sessions, clock, timeoutMs: 7 }).run('Go.', { session })
    for await (const frame of run) if (isText(frame)) setImmediate(expire)
    assert.is((await run).reason, 'error')
    assert.equal(await stored(sessions), ['user: Go.', 'assistant (interrupted): Half'])
  }
})

test('a retracted attempt is not stored', async () => {
  const sessions = memorySessions()
  const model = scripted({ text: 'Wrong', error: { retryable: true } }, 'Right.')
  await agent({ model, sessions, retry: { baseDelayMs: 0 } }).run('Go.', { session })
  assert.equal(await stored(sessions), ['user: Go.', 'assistant: Right.'])
})

test('steering is stored where it took effect', async () => {
  const sessions = memorySessions()
  const tools = [anyTool('a', { execute: (): boolean => run.steer('Also this.') })]
  const run = agent({ model: scripted({ calls: [{ name: 'a' }] }, 'Done.'), sessions, tools }).run('Go.', { session })
  await run
  assert.equal((await stored(sessions)).slice(2), ['tool: a=true', 'user: Also this.', 'assistant: Done.'])
})

test('steering that waits at a cancel is stored after the interrupted text', async () => {
  const sessions = memorySessions()
  const model = scripted({ text: 'Half', calls: [{ name: 'a' }], hang: true })
  const run = agent({ model, sessions }).run('Go.', { session })
  for await (const frame of run) {
    if (frame.type === 'TOOL' && frame.content.phase === 'call' && run.steer('Stop.')) run.cancel()
  }
  assert.equal(await stored(sessions), ['user: Go.', 'assistant (interrupted): Half', 'user: Stop.'])
})

test('runs of one session take turns, and one that waits can be cancelled', async () => {
  const sessions = memorySessions()
  const first = gate<string>()
  const model = scripted(() => first.opened, 'Three.')
  const bot = agent({ model, sessions })
  const runs = ['1', '2', '3'].map((words) => bot.run(words, { session }))
  const all = Promise.all(runs)
  await until(() => model.requests.length === 1)
  runs[1]!.cancel()
  assert.is((await runs[1]!).reason, 'aborted')
  first.open('One.')
  await all
  assert.equal(await stored(sessions), ['user: 1', 'assistant: One.', 'user: 3', 'assistant: Three.'])
})

test('the lock is free when the terminal arrives', async () => {
  const good = memorySessions()
  let isHeld = false
  const lock = async () => ((isHeld = true), () => new Promise(setImmediate).then(() => void (isHeld = false)))
  const held: boolean[] = []
  const bot = agent({ model: scripted('Hi.'), sessions: { ...good, lock } })
  for await (const _ of bot.run('Go.', { session })) held.push(isHeld)
  assert.equal(held, [true, true, false])
})

test('an aborted run that nobody reads saves and unlocks, even when its stage is stuck', async () => {
  const sessions = memorySessions()
  const stuck: Stage = async function* () {
    yield text('Half')
    await never()
  }
  const controller = new AbortController()
  const frames = wrap(stuck, history(sessions))([param('session', session), text('Go.')], { signal: controller.signal })
  await frames[Symbol.asyncIterator]().next()
  controller.abort()
  await unlocked(sessions)
  assert.equal(await stored(sessions), ['user: Go.', 'assistant (interrupted): Half'])
})

test('a cancel closes the call of a tool that ignores it', async () => {
  const sessions = memorySessions()
  const tools = [anyTool('a'), anyTool('stuck', { execute: never })]
  const model = scripted({ calls: [{ name: 'a' }, { name: 'stuck' }] })
  const run = agent({ model, sessions, tools }).run('Go.', { session })
  for await (const frame of run) if (isToolResult(frame)) run.cancel()
  assert.is((await stored(sessions)).at(-1), `tool: a=a done | stuck=${CANCELLED}`)
})

test('after a crash, open calls are answered as interrupted and no tool runs again', async () => {
  const sessions = memorySessions()
  let ran = 0
  const tools = [anyTool('a', { execute: () => ++ran }), anyTool('stuck', { execute: never })]
  const model = scripted({ calls: [{ name: 'stuck' }, { name: 'a' }] })
  for await (const frame of agent({ model, sessions, tools }).run('Go.', { session })) {
    if (!isToolResult(frame)) continue
    for (const input of ['Well?', []]) {
      const [copy, next] = [await afterCrash(sessions), scripted('Sorry.')]
      assert.is((await agent({ model: next, sessions: copy, tools }).run(input, { session })).text, 'Sorry.')
      assert.match(outline(next.requests[0]!.messages)[2]!, /^tool: stuck=The call was interrupted.* \| a=1$/)
      assert.match(JSON.stringify(await copy.read(session)), 'was interrupted')
    }
    break
  }
  assert.is(ran, 1)
})

test('a write that fails at any point is an ERROR, stops the run, and spoils nothing', async () => {
  for (let failAt = 0; failAt < 4; failAt++) {
    const good = memorySessions()
    let [writes, ran] = [0, 0]
    const sessions: SessionStore = {
      ...good,
      append: (id, entries) =>
        writes++ === failAt ? Promise.reject(new Error('Disk full')) : good.append(id, entries),
    }
    const model = scripted({ calls: [{ name: 'a' }] }, 'Done.')
    const frames: Frame[] = []
    const bot = agent({ model, sessions, tools: [anyTool('a', { execute: () => ++ran })] })
    for await (const frame of bot.run('Go.', { session })) frames.push(frame)
    assert.is(frames.at(-1)!.type, 'ERROR')
    assert.is((await collect(frames)).error!.message, 'The session could not be saved: Disk full')
    assert.equal([model.requests.length, ran], [[0, 1, 1, 2][failAt], failAt < 2 ? 0 : 1])
    assert.is((await agent({ model: scripted('Yes.'), sessions }).run('Again.', { session })).text, 'Yes.')
  }
})

test('a write that fails during a cancel is carried by the ABORT', async () => {
  const good = memorySessions()
  let writes = 0
  const append = async () => assert.is(writes++, 0, 'Disk full')
  const run = agent({ model: scripted({ text: 'Half', hang: true }), sessions: { ...good, append } }).run('Go.', {
    session,
  })
  for await (const frame of run) if (isText(frame)) run.cancel()
  assert.match((await run).error!.message, 'could not be saved: Disk full')
})

test('a write that fails after a break is a process warning', async () => {
  let writes = 0
  const sessions = { ...memorySessions(), append: async () => assert.is(writes++, 0, 'Offline') }
  await new Promise(setImmediate) // Lets earlier warnings pass.
  const warned = once(process, 'warning')
  for await (const _ of agent({ model: scripted('Half'), sessions }).run('Go.', { session })) break
  assert.is((await warned)[0].message, 'The session could not be saved: Offline')
})

test('a failed lock or read is an ERROR, and the lock is given back', async () => {
  for (const method of ['lock', 'read']) {
    const good = memorySessions()
    const sessions = { ...good, [method]: () => Promise.reject(new Error('Offline')) }
    const { error } = await agent({ model: scripted(), sessions }).run('Go.', { session })
    assert.equal([error!.kind, error!.message], ['storage', 'The session could not be opened: Offline'])
    await unlocked(good)
  }
})

test('a cancel settles while the store hangs', async () => {
  const controller = new AbortController()
  const append = () => (controller.abort(), never())
  const stage = wrap(loop(scripted('Hi.')), history({ ...memorySessions(), append }))
  const result = await collect(stage([param('session', session), text('Go.')], { signal: controller.signal }))
  assert.is(result.reason, 'aborted')
})

test('a request that cannot follow the conversation is refused, and nothing is stored', async () => {
  const sessions = memorySessions()
  const bot = agent({ model: scripted(), sessions })
  const cases = [
    [toolResult({ id: 'x', name: 'a' }, 'late'), /answers no call/],
    [{ role: 'user', content: [] }, /empty user message/],
    [' \n', /empty user message/],
  ] as const
  for (const [input, expected] of cases)
    assert.match((await bot.run(input as Frame, { session })).error!.message, expected)
  for (const id of ['', 7, null])
    assert.match((await bot.run('Hi', { session: id as string })).error!.message, 'session id')
  assert.equal(await sessions.list(), [])
  assert.throws(() => history({} as SessionStore), /append must be a function/)
})

test('entries that another writer left in disorder still give a valid conversation', async () => {
  const sessions = memorySessions()
  const call: Message = { role: 'assistant', content: [{ type: 'tool_call', id: '1', name: 'a', input: {} }] }
  const late: Message = { role: 'tool', content: [{ type: 'tool_result', id: '1', name: 'a', output: 'late' }] }
  const entries = [late, user('Go.'), call, user('Hm.'), late].map((message) => ({ type: 'message' as const, message }))
  await sessions.append(session, [...entries, said('')])
  assert.is((await agent({ model: scripted('Yes.'), sessions }).run('There?', { session })).text, 'Yes.')
})

const image = { type: 'image', mediaType: 'image/png', data: 'POISON' } as const
const picky = (request: ModelRequest) =>
  JSON.stringify(request.messages).includes('POISON') ? { error: { kind: 'invalid_request' } } : 'Fine.'

test('a message that the provider refuses is left out of later turns, and stays in the store', async () => {
  const inputs = [
    [{ role: 'user', content: [image] }],
    ['POISON'],
    [user('POISON'), { role: 'assistant', content: 'Ok' }, 'Hi'],
  ]
  for (const input of inputs as Message[][]) {
    const sessions = memorySessions()
    const model = scripted(picky)
    const bot = agent({ model, sessions })
    await bot.run('First.', { session })
    assert.is((await bot.run(input, { session })).reason, 'error')
    assert.is((await bot.run('Second.', { session })).text, 'Fine.')
    await bot.run('Third.', { session })
    assert.is(model.requests.length, 5)
    assert.equal(
      (await stored(sessions)).filter((line) => line.startsWith('user')),
      ['user: First.', 'user: Second.', 'user: Third.'],
    )
    assert.match(JSON.stringify(await sessions.read(session)), 'POISON')
  }
})

test("a tool's refused attachment, or an old one that has expired, gives way to a notice", async () => {
  const tools = [anyTool('shot', { execute: () => [{ type: 'text', text: 'Taken.' }, image] })]
  for (const afterCall of [picky, 'Nice.']) {
    const sessions = memorySessions()
    const bot = agent({ model: scripted({ calls: [{ name: 'shot' }] }, afterCall, picky), sessions, tools })
    await bot.run('Go.', { session })
    assert.is((await bot.run('And?', { session })).text, 'Fine.')
    assert.match((await stored(sessions))[2]!, /Taken.*The image is left out/)
  }
})

test("a tool's refused text gives way to a notice, so the model still knows that the call was made", async () => {
  const sessions = memorySessions()
  const tools = [anyTool('fetch', { execute: () => 'POISON' })]
  const bot = agent({ model: scripted({ calls: [{ name: 'fetch' }] }, picky), sessions, tools })
  await bot.run('Go.', { session })
  assert.is((await bot.run([], { session })).text, 'Fine.')
  assert.equal((await stored(sessions)).slice(1, 3), [
    'assistant: fetch()',
    'tool: fetch=The call ended, but its result is left out: the provider refused it.',
  ])
})

test('a refusal is asked about once where nothing stored could be its cause', async () => {
  const model = scripted(picky)
  const bot = agent({ model, sessions: memorySessions() })
  for (const input of ['First.', 'POISON', []]) await bot.run(input, { session })
  assert.is(model.requests.length, 3)
})

test('a refusal that has another cause costs no message', async () => {
  const sessions = memorySessions()
  const misconfigured = agent({ model: scripted(() => ({ error: { kind: 'invalid_request' } })), sessions })
  for (const words of ['One.', 'Two.']) assert.is((await misconfigured.run(words, { session })).reason, 'error')
  await agent({ model: scripted('Both.'), sessions }).run([], { session })
  assert.equal(await stored(sessions), ['user: One.', 'user: Two.', 'assistant: Both.'])
})

test('a run with no input asks afresh for an interrupted reply, which the new one replaces', async () => {
  const sessions = memorySessions()
  const model = scripted({ text: 'Hal', cut: true }, { error: 'Down' }, { text: 'Who', cut: true }, 'Whole.')
  const bot = agent({ model, sessions, retry: false })
  await bot.run('Go.', { session })
  await bot.run([], { session })
  assert.equal(await stored(sessions), ['user: Go.', 'assistant (interrupted): Hal'])
  await bot.run([], { session })
  await bot.run([], { session })
  for (const { messages } of model.requests) assert.equal(outline(messages), ['user: Go.'])
  assert.equal(await stored(sessions), ['user: Go.', 'assistant: Whole.'])
})

test.run()
