import { rejects } from 'node:assert'
import { execFileSync } from 'node:child_process'
import { chmodSync, chownSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { textOf } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { fileFacts, fileSessions, readSession } from 'it-harness/sessions'
import { scripted, traceTo } from 'it-harness/testing'
import { replaceFile } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { lockFile } from '../../src/storage/file-lock.ts'
import { suite } from '../support/suite.ts'
import { scratch } from '../tools/support/helpers.ts'

const test = suite('writing files')

test('a write that does not fit is an error, and leaves each kind of file as it was', async () => {
  const root = scratch({ 'page.html': 'old', 'old.jsonl': 'old' })
  const read = (name: string) => readFileSync(join(root, name), 'utf8')
  await fileFacts(join(root, 'facts')).add('u', ['Kept.'])
  const child = [process.execPath, '--import', 'tsx', fileURLToPath(new URL('short-writes.ts', import.meta.url)), root]
  const errors = JSON.parse(execFileSync('sh', ['-c', 'ulimit -f 1000 && exec "$@"', 'sh', ...child]).toString())

  assert.is(Object.keys(errors).join(), 'replaceFile,diskFiles,facts,newSession,session,firstExchange,exchange,trace')
  for (const message of Object.values<string>(errors)) assert.match(message, 'EFBIG')
  assert.equal([read('page.html'), read('old.jsonl')], ['old', 'old'])
  assert.is((await fileFacts(join(root, 'facts')).list('u')).map(({ text }) => text).join(), 'Kept.')
  const { messages } = await readSession(fileSessions(join(root, 'sessions')), 's')
  assert.equal(messages.map(textOf), ['one', 'two'])
  assert.match(read('tape.jsonl'), /^.*\n.*One.*\n.*Three.*\n$/)
  assert.match(read('trace.jsonl'), /}\n$/)
  assert.is(readdirSync(root, { recursive: true }).length, 8, 'No draft, lock or empty session is left')
})

test('a replaced file keeps its mode, its owner and the links to it', async () => {
  const root = scratch({ real: 'old' })
  const real = join(root, 'real')
  if (process.getuid!() === 0) chownSync(real, 1234, 1234)
  chmodSync(real, 0o4767)
  const before = statSync(real)
  symlinkSync('real', join(root, 'link'))
  symlinkSync('made', join(root, 'dangling'))
  await replaceFile(join(root, 'link'), 'new', { mode: 0o600 })
  await replaceFile(join(root, 'dangling'), 'new', { mode: 0o600 })
  const { mode, uid, gid } = statSync(real)
  assert.equal([readFileSync(real, 'utf8'), mode, uid, gid], ['new', before.mode, before.uid, before.gid])
  assert.is(statSync(join(root, 'made')).mode & 0o777, 0o600)
  for (const name of ['link', 'dangling']) assert.ok(lstatSync(join(root, name)).isSymbolicLink())
})

test('the longest name can be written, a device stays one, and no signal is listened to', async () => {
  const listeners = () => ['SIGINT', 'SIGTERM', 'exit'].map((name) => process.listenerCount(name))
  const [path, before] = [join(scratch(), 'n'.repeat(255)), listeners()]
  const writing = replaceFile(path, 'text')
  assert.equal(listeners(), before)
  await writing
  assert.is(readFileSync(path, 'utf8'), 'text')
  await replaceFile('/dev/null', 'text')
  traceTo('/dev/null').close()
  assert.ok(statSync('/dev/null').isCharacterDevice())
})

test('a folder that cannot be written is a storage error wherever a lock is taken', async () => {
  const folders = [join(scratch({ file: '' }), 'file/below')]
  if (process.platform === 'linux') folders.push('/proc/it-harness/sessions')
  for (const folder of folders) {
    const { error } = await agent({ model: scripted('Hi.'), sessions: fileSessions(folder) }).run('Hi', {
      session: 's',
    })
    assert.is(error?.kind, 'storage')
    await rejects(fileSessions(folder).delete('s'), { kind: 'storage' })
    await rejects(fileFacts(folder).add('u', ['A fact.']), { kind: 'storage' })
  }
})

test('contenders take turns, though each removes the folder of the lock as it leaves', async () => {
  const root = scratch()
  let holders = 0
  async function contend() {
    for (let round = 0; round < 15; round++) {
      const lock = await lockFile(join(root, 'file'))
      assert.is(++holders, 1)
      await lock.confirm()
      holders--
      await lock.release()
    }
  }
  await Promise.all(Array.from({ length: 6 }, contend))
  assert.equal(readdirSync(root), [])
})

test.run()
