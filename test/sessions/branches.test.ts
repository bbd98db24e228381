import { appendFileSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { once } from 'node:events'
import { join } from 'node:path'
import fc from 'fast-check'
import { approve, responseCache, SESSION_NOTES, textOf, type HarnessError, type ModelRequest } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import {
  fileSessions,
  forkSession,
  listSessions,
  memorySessions,
  readSession,
  readTranscript,
  rewindSession,
  type SessionEntry,
  type SessionStore,
} from 'it-harness/sessions'
import { checkStore, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { anyTool, outline, said, tempDir, until } from './support.ts'

const test = suite('ids, rewinds, forks and pages')

const session = 's'
const stored = async (store: SessionStore, id = session) => outline((await readSession(store, id)).messages)
const idsIn = async (store: SessionStore, id = session) =>
  (await readTranscript(store, id)).messages.map((each) => each.id)
const echo = () => scripted(({ messages }: ModelRequest) => `re ${textOf(messages.at(-1)!)}`)
const kindOf = (work: Promise<unknown>) => work.catch((thrown: HarnessError) => thrown.content.kind)

/** A store as the first release described one: a class, with whole reads and a list that takes nothing. */
class PlainStore {
  inner = memorySessions()
  lock(...given: Parameters<SessionStore['lock']>) {
    return this.inner.lock(...given)
  }
  append(id: string, entries: readonly SessionEntry[]) {
    return this.inner.append(id, entries)
  }
  read(id: string) {
    return this.inner.read(id)
  }
  list() {
    return this.inner.list()
  }
  delete(id: string) {
    return this.inner.delete(id)
  }
}

test('a store with none of the optional parts conforms', async () => {
  assert.equal(await checkStore(new PlainStore()), { ok: true, failures: [] })
})

test("a live run's messages carry its replyId, and no id reaches the model or a cache key", async () => {
  const sessions = memorySessions()
  let live: unknown[] = []
  const look = anyTool('look', {
    execute: async () => void (live = (await readTranscript(sessions, session)).messages.map((each) => each.replyId)),
  })
  const model = scripted({ calls: [{ name: 'look' }, { name: 'look' }] }, 'Done.')
  const began = Date.now()
  const sessionTurn = { messageId: 'ID-question', replyId: 'ID-reply' }
  await agent({ model, sessions, tools: [look] }).run('Go.', { session, sessionTurn })
  const { messages } = await readTranscript(sessions, session)
  assert.equal(live.slice(0, 2), [undefined, 'ID-reply'])
  assert.equal([messages[0]!.id, new Set(messages.map(({ id }) => id)).size], ['ID-question', 4])
  assert.ok(messages.every(({ createdAt }) => createdAt! >= began && createdAt! <= Date.now()))
  assert.not.match(JSON.stringify([model.requests, await readSession(sessions, session)]), /ID-|createdAt/)

  const once = scripted('Hello.')
  const cached = agent({ model: once, sessions, modelLayers: [responseCache()] })
  for (const id of ['a', 'b'])
    await cached.run('Hi.', { session: id, sessionTurn: { messageId: id, replyId: `${id}!` } })
  assert.is(once.requests.length, 1)
})

test('a released session gets ids that last through turns, a rewind and a fork', async () => {
  const sessions = memorySessions()
  const lines = readFileSync(new URL('fixtures/session-v1.jsonl', import.meta.url), 'utf8')
    .trim()
    .split('\n')
  await sessions.append(
    session,
    lines.slice(1).map((line) => JSON.parse(line)),
  )
  const before = await idsIn(sessions)
  await agent({ model: echo(), sessions }).run('More.', { session })
  await forkSession(sessions, session, 'copy')
  assert.equal((await idsIn(sessions)).slice(0, before.length), before)
  assert.equal(await readTranscript(sessions, 'copy'), await readTranscript(sessions, session))
  await rewindSession(sessions, session, { before: before[3]! })
  assert.equal(await idsIn(sessions), before.slice(0, 3))
})

test('an edit and a regeneration are one write each, and a refused one changes nothing', async () => {
  const sessions = memorySessions()
  const model = echo()
  const bot = agent({ model, sessions })
  for (const id of ['1', '2', '3']) await bot.run(id, { session, sessionTurn: { messageId: id, replyId: `r${id}` } })
  const entries = await sessions.read(session)
  const refused = [
    ['Again', { messageId: '2' }, 'invalid_request'],
    [' ', { rewind: { before: '2' } }, 'invalid_request'],
    ['Edit', { rewind: { before: 'nowhere' } }, 'not_found'],
    ['Edit', { rewind: '2' }, 'invalid_request'],
    ['Edit', { messageId: 7 }, 'invalid_request'],
  ] as const
  for (const [words, sessionTurn, kind] of refused) {
    assert.is((await bot.run(words, { session, sessionTurn: sessionTurn as never })).error?.kind, kind)
  }
  assert.equal(await sessions.read(session), entries)

  await bot.run('two', { session, sessionTurn: { rewind: { before: '2' }, messageId: '2', replyId: 'r2' } })
  await bot.run([], { session, sessionTurn: { rewind: { before: 'r2' } } })
  await bot.run([], { session, sessionTurn: { rewind: { after: '2' } } })
  const edited = ['user: 1', 'assistant: re 1', 'user: two']
  for (const { messages } of model.requests.slice(3)) assert.equal(outline(messages), edited)
  assert.equal(await stored(sessions), [...edited, 'assistant: re two'])
  assert.equal((await sessions.read(session)).slice(0, entries.length), entries)
})

test('after any turns and rewinds the session is as it was at that point, notes included', async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.option(fc.nat(), { freq: 2 }), { maxLength: 12 }), async (moves) => {
      const sessions = memorySessions()
      let noted: unknown
      const layer = (inner: never) => (input: never, run: never) => {
        const notes = SESSION_NOTES.get(run)!
        noted = notes.get('turns')
        notes.set('turns', ((noted as number) ?? 0) + 1)
        return (inner as Function)(input, run)
      }
      const bot = agent({ model: echo(), sessions, loopLayers: [layer as never] })
      const states: Awaited<ReturnType<typeof readTranscript>>[] = []
      for (const move of moves) {
        if (move === null || states.length === 0) {
          states.push(await readTranscript(sessions, session))
          await bot.run('Go', { session, sessionTurn: { messageId: `m${states.length - 1}` } })
          assert.is(noted ?? 0, states.length - 1)
        } else {
          const at = move % states.length
          await rewindSession(sessions, session, { before: `m${at}` })
          assert.equal(await readTranscript(sessions, session), states.splice(at)[0])
        }
      }
    }),
    { seed: 1, numRuns: 25 },
  )
})

test('neither a rewind nor a fork lets an approved call run again', async () => {
  const sessions = memorySessions()
  let paid = 0
  const tools = [anyTool('pay', { needsApproval: true, execute: () => ++paid })]
  const model = scripted(({ messages }) => (messages.length === 1 ? { calls: [{ name: 'pay' }] } : 'Done.'))
  const bot = agent({ model, sessions, tools })
  const decisions = (await bot.run('Pay.', { session })).pending!.map(approve)
  await forkSession(sessions, session, 'copy')
  for (const id of [session, 'copy']) await bot.run([], { session: id, decisions })
  await rewindSession(sessions, session, { after: (await idsIn(sessions))[1]! })
  await bot.run([], { session, decisions })
  assert.is(paid, 1)
  assert.match((await stored(sessions, 'copy'))[2]!, 'forked from')
})

test('a fork holds nothing that was rewound, and a rewind waits for the run under way', async () => {
  const sessions = memorySessions()
  await agent({ model: echo(), sessions }).run('Kept', { session })
  const model = scripted({ text: 'Half', hang: true })
  const run = agent({ model, sessions }).run('SECRET', { session, sessionTurn: { messageId: 'm' } })
  const ended = run.then(() => {})
  await until(() => model.requests.length === 1)
  const rewinding = rewindSession(sessions, session, { before: 'm' })
  run.cancel()
  await Promise.all([ended, rewinding])
  await forkSession(sessions, session, 'copy')
  assert.equal(await stored(sessions, 'copy'), ['user: Kept', 'assistant: re Kept'])
  assert.not.match(JSON.stringify(await sessions.read('copy')), 'SECRET')
  assert.is(await kindOf(forkSession(sessions, session, 'copy')), 'invalid_request')
  assert.is(await kindOf(rewindSession(sessions, session, { after: 'm' })), 'not_found')
})

test('paging misses no session when the last one of a page changes', async () => {
  const sessions = memorySessions()
  for (const id of 'abcde') await sessions.append(id, [said('hi')])
  const page = await sessions.list({ limit: 2 })
  await sessions.delete('d')
  const rest = await listSessions(sessions, { after: page.at(-1) })
  assert.equal(rest.map(({ id }) => id).slice(-3), ['c', 'b', 'a'])
  for (const options of [{ limit: -1 }, { prefix: 1 }, { after: 'a' }]) {
    assert.instance(await sessions.list(options as never).catch((thrown) => thrown), TypeError)
  }
})

test('one damaged file costs only its own session, which can be deleted', async () => {
  const dir = tempDir()
  const sessions = fileSessions(dir)
  for (const id of ['bad', 'good']) await sessions.append(id, [said('hi')])
  writeFileSync(join(dir, readdirSync(dir).sort()[0]!), 'rubbish\n')
  await new Promise(setImmediate)
  const warned = once(process, 'warning')
  assert.equal(
    (await sessions.list()).map(({ id }) => id),
    ['good'],
  )
  assert.match((await warned)[0].message, /bad-.* is damaged at line 1/)
  assert.ok(await sessions.delete('bad'))
})

test('each turn hands on the same messages, and sees what another writer did', async () => {
  const dir = tempDir()
  const memory = memorySessions()
  for (const [sessions, other] of [
    [memory, memory],
    [fileSessions(dir), fileSessions(dir)],
  ] as const) {
    const requests: ModelRequest[] = []
    const model = scripted((request) => (requests.push(request), 'Ok'))
    const turn = async (words: string) => {
      await agent({ model, sessions, cache: false }).run(words, { session })
      return outline(requests.at(-1)!.messages)
        .filter((line) => line.startsWith('user'))
        .map((line) => line.slice(6))
    }
    for (const words of 'abc') await turn(words)
    assert.is(requests[2]!.messages[0], requests[1]!.messages[0])
    await other.append(session, [said('x')])
    assert.equal(await turn('d'), ['a', 'b', 'c', 'x', 'd'])
    await rewindSession(other, session, { before: (await idsIn(other))[2]! })
    assert.equal(await turn('e'), ['a', 'e'])
    assert.is(requests[4]!.messages[0], requests[1]!.messages[0])
    await other.delete(session)
    assert.equal(await turn('f'), ['f'])
  }
})

test('a file that was edited in place, torn or damaged since the last turn is read as it is now', async () => {
  const dir = tempDir()
  const model = echo()
  const bot = agent({ model, sessions: fileSessions(dir) })
  for (const words of ['cat', 'x'.repeat(5000), 'more']) await bot.run(words, { session })
  const path = join(dir, readdirSync(dir)[0]!)
  const { ctimeMs } = statSync(path)
  await until(
    () => (writeFileSync(path, readFileSync(path, 'utf8').replace('cat', 'dog')), statSync(path).ctimeMs > ctimeMs),
  )
  await bot.run('Now?', { session })
  assert.is(textOf(model.requests.at(-1)!.messages[0]!), 'dog')
  appendFileSync(path, '{"type":"mess')
  for (const _ of [1, 2]) assert.is((await bot.run('On', { session })).text, 're On')
  appendFileSync(path, 'rubbish\n')
  assert.match((await bot.run('On', { session })).error!.message, 'damaged at line 14')
})

test('a store that wraps another and replaces its read is not bypassed', async () => {
  const inner = memorySessions()
  const model = echo()
  const sessions = { ...inner, read: async (id: string) => [said('First'), ...(await inner.read(id))] }
  await agent({ model, sessions }).run('Second', { session })
  assert.equal(outline(model.requests[0]!.messages), ['user: First', 'user: Second'])
})

test.run()
