import { readdirSync } from 'node:fs'
import { fileSessions, memorySessions, type SessionEntry, type SessionStore } from 'it-harness/sessions'
import { checkStore } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { gate, said, tempDir } from './support.ts'

const test = suite('stores')

test('memorySessions conforms', async () => {
  assert.equal(await checkStore(memorySessions()), { ok: true, failures: [] })
})

test('fileSessions conforms, and leaves no file or lock behind', async () => {
  const dir = tempDir()
  assert.equal(await checkStore(() => fileSessions(dir), { timeoutMs: 25_000 }), { ok: true, failures: [] })
  assert.equal(readdirSync(dir), [])
})

const FAULTS: [string, (good: SessionStore) => Partial<SessionStore>][] = [
  ['a lock keeps others out', () => ({ lock: async () => async () => {} })],
  ['waiting for a lock can be cancelled', (good) => ({ lock: (id) => good.lock(id) })],
  ['entries come back unchanged', (good) => ({ read: async (id) => (await good.read(id)).reverse() })],
  ['list gives', (good) => ({ list: async () => (await good.list()).reverse() })],
  [
    'messages keep their ids',
    (good) => ({
      append: (id, all) =>
        good.append(
          id,
          all.map((entry) => ({ ...entry, createdAt: undefined })),
        ),
    }),
  ],
  ['the pages of a prefix', (good) => ({ list: (options) => good.list({ ...options, after: undefined }) })],
  [
    'read.since',
    (good) => ({
      read: Object.assign((id: string) => good.read(id), {
        since: async (id: string, cursor?: unknown) => ({ ...(await good.read.since!(id, cursor)), isWhole: !cursor }),
      }),
    }),
  ],
  ['delete removes', () => ({ delete: async () => true })],
  [
    'any two ids',
    (good) => ({ append: (id, all) => good.append(id.toLowerCase(), all), read: (id) => good.read(id.toLowerCase()) }),
  ],
  [
    'stored entries share nothing',
    () => {
      const kept: Record<string, SessionEntry[]> = {}
      return { append: async (id, all) => void (kept[id] ??= []).push(...all), read: async (id) => kept[id] ?? [] }
    },
  ],
]

test('checkStore names the fault of each broken store', async () => {
  const checks = FAULTS.map(async ([expected, spoil]) => {
    const good = memorySessions()
    const { ok, failures } = await checkStore({ ...good, ...spoil(good) }, { timeoutMs: 1000 })
    assert.ok(!ok && failures.some(({ check }) => check.startsWith(expected)), expected)
  })
  await Promise.all(checks)
})

test('delete waits for the holder of the lock', async () => {
  for (const store of [memorySessions(), fileSessions(tempDir())]) {
    const release = await store.lock('s')
    const deleted = gate<boolean>()
    void store.delete('s').then(deleted.open)
    await store.append('s', [said('late')])
    await release()
    assert.equal([await deleted.opened, await store.read('s')], [true, []])
  }
})

test.run()
