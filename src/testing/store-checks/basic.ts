/** What `history`, `list` and `delete` rely on. */
import { deepStrictEqual, ok, rejects } from 'node:assert'
import type { History, Locker, SessionEntry, SessionStore } from '../../sessions/store.ts'
import { sleep } from '../../streams/clock.ts'

type Store = History & Locker & Partial<SessionStore>

interface Subject {
  store: Store
  /** A second connection to the same storage. */
  other: Store
  /** A session id that nothing else uses. */
  id(suffix?: string): string
}

export type Checks = Record<string, (subject: Subject) => Promise<void>>

/** How long "must not happen" is watched for. */
const QUIET_MS = 50

const AWKWARD_IDS = [
  'a',
  'A',
  'a ',
  'a/b',
  'a_b',
  'a%2Fb',
  '/../../a',
  "'; --",
  '\u00e9',
  'e\u0301',
  '会話🙂',
  '\n',
  '\0',
]

export const said = (text: string): SessionEntry => ({
  type: 'message',
  message: { role: 'user', content: [{ type: 'text', text }] },
})

export const BASIC_CHECKS: Checks = {
  async 'a session that does not exist has no entries'({ store, id }) {
    deepStrictEqual(await store.read(id()), [])
  },

  async 'entries come back unchanged and in order'({ store, other, id }) {
    const entries: SessionEntry[] = [
      said('line\nbreak\r\n \u2028 "quote" \\ \0 会話🙂 \ud83d'),
      said('x'.repeat(1 << 20)),
      { type: 'pending', calls: [{ id: '1', name: 'pay', input: { sum: 0.1, to: null }, awaiting: 'approval' }] },
      { type: 'omit', messages: [0], attachments: [] },
      ...Array.from({ length: 12 }, (_, data): SessionEntry => ({ type: 'note', name: 'count', data })),
    ]
    for (const batch of [entries.slice(0, 1), [], entries.slice(1)]) await store.append(id(), batch)
    deepStrictEqual(await other.read(id()), entries)
  },

  async 'stored entries share nothing with the caller'({ store, id }) {
    const entry = said('kept')
    await store.append(id(), [entry])
    for (const each of [entry, ...(await store.read(id()))]) Reflect.set(each, 'type', 'changed')
    deepStrictEqual(await store.read(id()), [said('kept')])
  },

  async 'any two ids are two sessions'({ store, id }) {
    const ids = [...AWKWARD_IDS, '\ud83d', '\ud83e', `${'x'.repeat(500)}1`, `${'x'.repeat(500)}2`].map(id)
    for (const each of ids) await store.append(each, [said(each)])
    for (const each of ids) deepStrictEqual(await store.read(each), [said(each)])
  },

  async 'a lock keeps others out of its session alone'({ store, other, id }) {
    const release = await store.lock(id())
    let isEntered = false
    const waiting = [store, other].map(async (each) => {
      const leave = await each.lock(id())
      isEntered = true
      await leave()
    })
    await other.lock(id('another')).then((leave) => leave())
    await sleep(QUIET_MS)
    const wasEntered = isEntered
    await Promise.all([release(), ...waiting])
    ok(!wasEntered, 'A second holder got the lock')
  },

  async 'a holder reads all that earlier holders appended'({ store, other, id }) {
    const turns = Array.from({ length: 8 }, async (_, index) => {
      const each = index % 2 === 0 ? store : other
      const release = await each.lock(id())
      const { length } = await each.read(id())
      await each.append(id(), [said(String(length))]).finally(release)
    })
    await Promise.all(turns)
    deepStrictEqual(
      await store.read(id()),
      turns.map((_, index) => said(String(index))),
    )
  },

  async 'waiting for a lock can be cancelled'({ store, other, id }) {
    const release = await store.lock(id())
    try {
      for (const each of [store, other]) {
        const controller = new AbortController()
        const refused = rejects(each.lock(id(), { signal: controller.signal }), 'A cancelled wait got the lock')
        await Promise.all([refused, sleep(QUIET_MS).then(() => controller.abort())])
      }
    } finally {
      await release()
    }
    await rejects(store.lock(id(), { signal: AbortSignal.abort() }), 'A fired signal got the lock')
    await other.lock(id()).then((leave) => leave())
  },

  async 'a second release frees nothing'({ store, other, id }) {
    const first = await store.lock(id())
    await first()
    const second = await store.lock(id())
    await first()
    const third = other.lock(id())
    const wasEntered = await Promise.race([third.then(() => true), sleep(QUIET_MS)])
    await second()
    await third.then((leave) => leave())
    ok(!wasEntered, "It freed the next holder's lock")
  },

  async 'list gives the most recently updated first'({ store, id }) {
    if (!store.list) return
    const [old, recent] = [id('Old/'), id('会話')]
    for (const each of [recent, old, recent]) await store.append(each, [said('hi')]).then(() => sleep(QUIET_MS))
    const listed = (await store.list()).filter((info) => info.id.startsWith(id()))
    deepStrictEqual(
      listed.map((info) => info.id),
      [recent, old],
    )
    ok(Math.abs(listed[0]!.updatedAt - Date.now()) < 3_600_000, 'updatedAt is not in milliseconds since the epoch')
  },

  async 'delete removes one session, which can then start again'({ store, other, id }) {
    if (!store.delete) return
    for (const each of [id(), id('kept')]) await store.append(each, [said('old')])
    deepStrictEqual([await store.delete(id()), await store.delete(id())], [true, false])
    ok(!(await other.list?.())?.some((info) => info.id === id()), 'A deleted session is listed')
    await other.append(id(), [said('new')])
    deepStrictEqual([await store.read(id()), await store.read(id('kept'))], [[said('new')], [said('old')]])
  },
}
