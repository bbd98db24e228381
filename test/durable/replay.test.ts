/** A worker that dies at any point, played in memory: a second execution gets the journal, the frames and the store. */
import * as assert from 'uvu/assert'
import { collect, event, isTerminal, SESSION_NOTES, start, tool, type Frame, type Layer } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { memorySessions, readSession, type SessionStore } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import { journalLayers } from '../../src/durable/journal.ts'
import { replayedSessions } from '../../src/durable/replayed-sessions.ts'
import { unpublished } from '../../src/durable/unpublished.ts'
import { suite } from '../support/suite.ts'
import { memoryJournal } from './memory-journal.ts'

const test = suite('replay')

const tick = () => new Promise((resolve) => setImmediate(resolve))

function createWorld({ idempotent = true, store = memorySessions() } = {}) {
  const steps = new Map<string, string>()
  const published: Frame[] = []
  const starts: string[] = []
  let executions = 0

  const work = tool({
    name: 'work',
    inputSchema: { type: 'object' },
    idempotent,
    async execute({ ticks }, { id, emit }) {
      assert.not(
        [...steps.keys()].some((name) => name.endsWith(`"${id}"`)),
        `${id} had finished`,
      )
      starts.push(id)
      await emit(event('progress', id))
      // Each execution finishes the calls in another order.
      for (let left = executions % 2 ? ticks : 4 - ticks; left > 0; left--) await tick()
      return { ticks }
    },
  })
  const calls = [3, 1, 2].map((ticks) => ({ name: 'work', input: { ticks } }))
  const usage = { inputTokens: 1, outputTokens: 2 }
  const model = scripted(({ messages }) =>
    messages.length < 5 ? { reasoning: 'hm', text: ['a', 'b'], calls, usage } : { text: ['c', 'd'], usage },
  )

  /** Dies after `writes` writes of any kind, and says whether it got to the end. */
  async function execute(writes = Infinity) {
    executions++
    let die = () => {}
    const death = new Promise<false>((resolve) => (die = () => resolve(false)))
    const write = async <T>(change: () => T) => (writes-- > 0 ? change() : (die(), new Promise<never>(() => {})))
    const journal = memoryJournal(steps, write)
    const { modelLayer, toolLayer } = journalLayers(journal)
    const mortal: SessionStore = {
      ...store,
      lock: async () => async () => {},
      append: (session, entries) => write(() => store.append(session, entries)),
    }
    const stage = agent({ model, tools: [work], sessions: mortal, timeoutMs: false, idleTimeoutMs: false }).within({
      modelLayers: [modelLayer],
      toolLayers: [toolLayer],
      sessions: (each) => replayedSessions(each, journal, 'run'),
    })
    async function publish() {
      const replay = start(stage, [{ type: 'PARAM', content: { key: 'session', value: 's' } }, 'go'])
      for await (const frame of unpublished(replay, [...published])) await write(() => published.push(frame))
      return true
    }
    if (await Promise.race([publish(), death])) return true
    for (let count = 0; count < 8; count++) await tick() // Its tools run out.
    return false
  }

  return { execute, published, starts, store }
}

test('dying after any write, once or twice, changes neither the result nor the session', async () => {
  const calm = createWorld()
  await calm.execute()
  const expected = await collect(calm.published)
  assert.is(expected.messages.length, 5)

  let deaths = 0
  for (; ; deaths++) {
    const world = createWorld()
    if (await world.execute(deaths)) break
    if (!(await world.execute(deaths % 7))) await world.execute()
    assert.equal(await collect(world.published), expected)
    assert.is(world.published.filter(isTerminal).length, 1)
    assert.equal(await readSession(world.store, 's'), await readSession(calm.store, 's'))
    assert.is((await world.store.read('s')).length, (await calm.store.read('s')).length)
  }
  assert.ok(deaths > 40)
})

test('a tool that is not safe to repeat starts at most once, wherever its worker dies', async () => {
  let interrupted = 0
  for (let writes = 0; ; writes++) {
    const world = createWorld({ idempotent: false })
    if (await world.execute(writes)) break
    await world.execute()
    const { reason, messages } = await collect(world.published)
    assert.equal([reason, world.starts], ['end', [...new Set(world.starts)]])
    assert.equal((await readSession(world.store, 's')).messages.slice(1), messages)
    if (JSON.stringify(messages).includes('was interrupted')) interrupted++
  }
  assert.ok(interrupted > 0)
})

test('a write to the session that fails after it has landed is not repeated', async () => {
  const store = memorySessions()
  let appends = 0
  const append: SessionStore['append'] = async (session, entries) => {
    await store.append(session, entries)
    if (++appends === 2) throw new Error('Connection terminated')
  }
  const [calm, world] = [createWorld(), createWorld({ store: { ...store, append } })]
  await Promise.all([calm.execute(), world.execute()])
  const unstamped = async (each: SessionStore) =>
    (await each.read('s')).map((entry) => ({ ...entry, id: 0, createdAt: 0 }))
  assert.equal(await unstamped(store), await unstamped(calm.store))
})

test('a run whose session went on without it fails, and adds nothing to it', async () => {
  const world = createWorld()
  await world.execute(14)
  await agent({ model: scripted('hello'), sessions: world.store }).run('hi', { session: 's' })
  const before = await world.store.read('s')
  await world.execute()
  assert.match((await collect(world.published)).error!.message, 'holds messages that this run did not give')
  assert.equal(await world.store.read('s'), before)
})

test('the notes that a finished model call or tool set are there again on replay, and are stored once', async () => {
  const [store, steps] = [memorySessions(), new Map<string, string>()]
  const seen: unknown[] = []
  const grant = tool({
    name: 'grant',
    inputSchema: { type: 'object' },
    execute: (_, { run }) => SESSION_NOTES.get(run)!.set('grant', true),
  })
  const noting: Layer = (inner) => (input, run) => {
    const notes = SESSION_NOTES.get(run)!
    seen.push([notes.get('summary'), notes.get('grant')])
    if (!notes.get('summary')) notes.set('summary', 'So far')
    return inner(input, run)
  }
  const model = scripted(({ messages }) => (messages.length === 1 ? { calls: [{ name: 'grant' }] } : 'Done.'))
  for (const _ of [1, 2]) {
    const journal = memoryJournal(steps)
    const { modelLayer, toolLayer } = journalLayers(journal)
    const stage = agent({ model, tools: [grant], sessions: store, modelLayers: [noting] }).within({
      modelLayers: [modelLayer],
      toolLayers: [toolLayer],
      sessions: (each) => replayedSessions(each, journal, 'run'),
    })
    await start(stage, [{ type: 'PARAM', content: { key: 'session', value: 's' } }, 'go'])
    steps.delete('model 2')
  }
  assert.equal(seen, [
    [undefined, undefined],
    ['So far', true],
    ['So far', true],
  ])
  assert.is((await store.read('s')).filter(({ type }) => type === 'note').length, 2)
})

test.run()
