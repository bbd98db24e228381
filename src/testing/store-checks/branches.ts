/** Ids, rewinds, forks, pages, and reading only what is new. */
import { deepStrictEqual, ok, rejects } from 'node:assert'
import { forkSession, rewindSession } from '../../sessions/branches.ts'
import { listSessions } from '../../sessions/list.ts'
import { readTranscript } from '../../sessions/read-session.ts'
import type { SessionEntry, SessionInfo } from '../../sessions/store.ts'
import { said, type Checks } from './basic.ts'

const stamped = (id: string): SessionEntry =>
  ({ ...said(id), id, createdAt: 1_700_000_000_001, replyId: `reply ${id}` }) as SessionEntry
const note = (data: string): SessionEntry => ({ type: 'note', name: 'summary', data })
const ENTRIES = [stamped('one'), note('kept'), stamped('two'), note('taken back'), stamped('three')]

export const BRANCH_CHECKS: Checks = {
  async 'messages keep their ids and times'({ store, other, id }) {
    await store.append(id(), ENTRIES)
    deepStrictEqual(await other.read(id()), ENTRIES)
  },

  async 'a rewind only appends, and takes back messages and notes'({ store, other, id }) {
    await store.append(id(), ENTRIES)
    await rewindSession(store, id(), { before: 'two' })
    deepStrictEqual((await other.read(id())).slice(0, -1), ENTRIES)
    const { messages, notes } = await readTranscript(other, id())
    deepStrictEqual([messages.map((each) => each.id), notes], [['one'], { summary: 'kept' }])
  },

  async 'of two forks to one id, one is made, whole'({ store, other, id }) {
    await store.append(id(), ENTRIES)
    const forks = [store, other].map((each) => forkSession(each, id(), id('fork'), { at: { after: 'two' } }))
    const outcomes = (await Promise.allSettled(forks)).map(({ status }) => status)
    deepStrictEqual(outcomes.sort(), ['fulfilled', 'rejected'])
    deepStrictEqual([await other.read(id('fork')), await other.read(id())], [ENTRIES.slice(0, -1), ENTRIES])
    await rejects(forkSession(store, id('absent'), id('another')), 'A session that does not exist was forked')
  },

  async 'the pages of a prefix hold each of its sessions once'({ store, id }) {
    if (!store.list) return
    const lister = { list: store.list.bind(store) }
    const prefix = id('/a%_\\"')
    const wanted = ['', '1', '2', '会話', '/3'].map((suffix) => id(`/a%_\\"${suffix}`))
    for (const each of [...wanted, id('/A%_\\"'), id('/ab_\\"'), id('/a')]) await store.append(each, [said('hi')])
    const listed: SessionInfo[] = []
    for (const size of [2, 2, 1, 0]) {
      const page = await listSessions(lister, { prefix, limit: 2, after: listed.at(-1) })
      deepStrictEqual(page.length, size)
      listed.push(...page)
    }
    deepStrictEqual(listed.map((info) => info.id).sort(), wanted.sort())
  },

  async 'read.since gives what is new, and sees a session that was made anew'({ store, other, id }) {
    const { since } = store.read
    if (!since) return
    let seen: SessionEntry[] = []
    let cursor: unknown
    async function catchUp(): Promise<void> {
      const changes = await since!(id(), cursor)
      ok(cursor !== undefined || changes.isWhole, 'A read with no cursor is not whole')
      seen = changes.isWhole ? changes.entries : [...seen, ...changes.entries]
      cursor = changes.cursor
      deepStrictEqual(seen, await other.read(id()))
    }
    for (const batch of [[], [said('a')], [], [said('b'), note('last')]]) await other.append(id(), batch).then(catchUp)
    if (!other.delete) return
    for (const again of [[said('c'), said('b'), note('last')], ENTRIES, [said('d')], []]) {
      await other.delete(id())
      await other.append(id(), again).then(catchUp)
    }
  },
}
