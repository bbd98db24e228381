import { appendFileSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs'
import { mkdir } from 'node:fs/promises'
import { rejects } from 'node:assert'
import { basename, join } from 'node:path'
import { agent } from 'it-harness/harnesses'
import { fileSessions, readSession } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { child, outline, said, tempDir, unlocked } from './support.ts'

const test = suite('fileSessions')

const SAMPLE = readFileSync(new URL('fixtures/session-v1.jsonl', import.meta.url), 'utf8')

async function withFile(contents: string | Buffer) {
  const dir = tempDir()
  const store = fileSessions(dir)
  await store.append('sample', [said('first')])
  const path = join(dir, readdirSync(dir)[0]!)
  writeFileSync(path, contents)
  return { dir, store, path }
}

test('reads the version 1 sample, under the name that version 1 gave it', async () => {
  const { store, path } = await withFile(SAMPLE)
  assert.is(basename(path), 'sample-efaa9d1b2193174ba24d21a8594b9f7a.jsonl')
  const { messages, pending } = await readSession(store, 'sample')
  assert.equal(outline(messages), [
    'user: Café prices? 🙂',
    'assistant (interrupted): Let me',
    'assistant: Shall I order?',
    'user: Look and pay.',
    'assistant: <reasoning> | look() | pay()',
    'tool: look=3 euros',
  ])
  assert.equal(pending, [{ id: 'call_2', name: 'pay', input: { sum: 3 }, awaiting: 'approval' }])
})

test('writes the sample byte for byte', async () => {
  const { store, path } = await withFile(SAMPLE)
  const entries = await store.read('sample')
  await store.delete('sample')
  await store.append('sample', entries)
  assert.is(readFileSync(path, 'utf8'), SAMPLE)
})

test('a file that an editor saved reads, lists and appends like a clean one', async () => {
  const clean = await (await withFile(SAMPLE)).store.read('sample')
  const variants = [
    `\ufeff${SAMPLE}`,
    SAMPLE.replaceAll('\n', '\r\n'),
    `\n${SAMPLE.replaceAll('\n', '\n \n')}`,
    SAMPLE.trimEnd(),
  ]
  for (const variant of variants) {
    const { store } = await withFile(variant)
    await store.append('sample', [said('more')])
    assert.equal([await store.read('sample'), (await store.list())[0]!.id], [[...clean, said('more')], 'sample'])
  }
})

test('a file cut at any byte keeps its whole lines and can be appended to', async () => {
  const header = SAMPLE.slice(0, SAMPLE.indexOf('\n') + 1)
  const whole = Buffer.from(`${header}${JSON.stringify(said('é🙂'))}\n`)
  const { store, path } = await withFile('')
  const release = await store.lock('sample')
  for (let size = 0; size <= whole.length; size++) {
    writeFileSync(path, whole.subarray(0, size))
    const kept = size >= whole.length - 1 ? [said('é🙂')] : []
    assert.equal(await store.read('sample'), kept)
    await store.append('sample', [said('next')])
    assert.equal(await store.read('sample'), [...kept, said('next')], `cut at ${size}`)
  }
  await release()
})

test('damage elsewhere names the file and line, and a run changes nothing', async () => {
  const lines = SAMPLE.split('\n')
  const damaged = ['{"type":"mess', 'null', '{"type":"message","message":{"role":"robot"}}'].map((line) =>
    lines.with(2, line).join('\n'),
  )
  for (const contents of [...damaged, Buffer.from(SAMPLE, 'latin1')]) {
    const { store, path } = await withFile(contents)
    appendFileSync(path, '{"torn')
    const before = readFileSync(path)
    const { error } = await agent({ model: scripted(), sessions: store }).run('Hi', { session: 'sample' })
    assert.match(error!.message, `${path} is damaged at line 3`)
    assert.ok(readFileSync(path).equals(before))
  }
})

test('a file whose lines end in CR is not taken for one torn line', async () => {
  const contents = SAMPLE.replaceAll('\n', '\r')
  const { store, path } = await withFile(contents)
  await rejects(store.append('sample', [said('more')]), /lines end in CR/)
  assert.is(readFileSync(path, 'utf8'), contents)
})

test('a newer version is refused by read and append', async () => {
  const newer = `${SAMPLE.replace('"version":1', '"version":2')}{"type":"novel"}\n`
  const { store, path } = await withFile(newer)
  await rejects(store.read('sample'), /format version 2.*Upgrade/)
  await rejects(store.append('sample', [said('more')]), /format version 2.*Upgrade/)
  assert.is(readFileSync(path, 'utf8'), newer)
})

test('an append reads no earlier entry', async () => {
  const unreadable = `${SAMPLE}not JSON\n${SAMPLE}`
  const { store, path } = await withFile(unreadable)
  await store.append('sample', [said('more')])
  assert.is(readFileSync(path, 'utf8'), `${unreadable}${JSON.stringify(said('more'))}\n`)
})

test('an entry that could not be read back is refused before it is written', async () => {
  const { store, path } = await withFile(SAMPLE)
  await rejects(store.append('sample', [said('fine'), { type: 'novel' } as never]), /not an entry/)
  assert.is(readFileSync(path, 'utf8'), SAMPLE)
})

test('any id gives one file in the folder, for its owner alone', async () => {
  const parent = tempDir()
  const dir = join(parent, 'sessions')
  const store = fileSessions(dir)
  assert.equal([await store.list(), await store.read('none'), readdirSync(parent)], [[], [], []])
  const ids = ['..', '.', '../out', 'a\\b', 'Ab', 'aB', 'CON', '-rf', '会話', 'x'.repeat(5000)]
  for (const id of ids) await store.append(id, [said(id)])
  const names = readdirSync(dir)
  writeFileSync(join(dir, 'notes.jsonl'), 'mine\n')
  assert.equal((await store.list()).map(({ id }) => id).sort(), ids.sort())
  assert.equal([readdirSync(parent), new Set(names.map((name) => name.toLowerCase())).size], [['sessions'], ids.length])
  assert.equal([statSync(dir).mode & 0o777, statSync(join(dir, names[0]!)).mode & 0o777], [0o700, 0o600])
})

test('a folder that cannot be made is an ERROR', async () => {
  const { path } = await withFile(SAMPLE)
  const { error } = await agent({ model: scripted(), sessions: fileSessions(path) }).run('Hi', { session: 's' })
  assert.match(error!.message, /could not be opened.*ENOTDIR/)
  assert.throws(() => fileSessions(undefined as never), /needs the path of a folder/)
})

test('holding a lock adds no signal listener', async () => {
  const before = process.listenerCount('SIGINT')
  const release = await fileSessions(tempDir()).lock('s')
  assert.is(process.listenerCount('SIGINT'), before)
  await release()
})

function age(claim: string) {
  utimesSync(claim, new Date(Date.now() - 11_000), new Date(Date.now() - 11_000))
}

test('a holder that was frozen loses the lock, and can neither append nor free the next holder', async () => {
  const dir = tempDir()
  const [frozen, next] = [fileSessions(dir), fileSessions(dir)]
  const releaseFrozen = await frozen.lock('s')
  const folder = join(dir, readdirSync(dir)[0]!)
  const claim = join(folder, readdirSync(folder)[0]!)
  const ageing = setInterval(
    () =>
      Promise.resolve(claim)
        .then(age)
        .catch(() => {}),
    5,
  )
  const releaseNext = await next.lock('s').finally(() => clearInterval(ageing))
  await rejects(frozen.append('s', [said('stale')]), /lock .* was lost/)
  await releaseFrozen()
  await next.append('s', [said('fresh')])
  await releaseNext()
  assert.equal(await next.read('s'), [said('fresh')])
})

test('waiters that find a stale lock together still take turns', async () => {
  const { dir, path } = await withFile('')
  for (let round = 0; round < 5; round++) {
    const claim = join(`${path}.lock`, 'elsewhere.1.x')
    await mkdir(claim, { recursive: true })
    age(claim)
    let holders = 0
    const turns = Array.from({ length: 6 }, async () => {
      const release = await fileSessions(dir).lock('sample')
      assert.is(++holders, 1)
      await new Promise((resolve) => setTimeout(resolve, 2))
      holders--
      await release()
    })
    await Promise.all(turns)
  }
})

test("another process's lock is respected while it lives, and freed when it is killed", async () => {
  const dir = tempDir()
  const holder = child('hold', dir)
  try {
    await holder.line()
    await rejects(fileSessions(dir).lock('s', { signal: AbortSignal.timeout(50) }))
  } finally {
    holder.kill('SIGKILL')
  }
  await unlocked(fileSessions(dir))
  assert.equal(readdirSync(dir), [])
})

test.run()
