import { systemBlocks, tool } from 'it-harness'
import { loadExtensions, type Extension } from 'it-harness/extensions'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import * as assert from 'uvu/assert'
import { deferred, rejection, settle } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('extensions')
const sample = fileURLToPath(new URL('fixtures/v1', import.meta.url))

test('higher priority goes first, and ties keep their order', async () => {
  const marking = (name: string, priority?: number): Extension => ({
    name,
    priority,
    system: name,
    hooks: { beforeResponse: (reply) => reply + name },
  })
  const model = scripted('>')
  const result = await agent({ model, system: 'own', extensions: [marking('a'), marking('b', 1), marking('c')] }).run(
    'go',
  )
  assert.equal(
    [result.text, systemBlocks(model.requests[0]!.params.system).map(({ text }) => text)],
    ['>bac', ['own', 'b', 'a', 'c']],
  )
})

test('removal takes the tools, and closes only when the runs in flight have ended', async () => {
  const gate = deferred<string>()
  let closes = 0
  const helper = agent({ model: scripted({ calls: [{ name: 'wait' }] }, 'done') })
  helper.addExtension({
    name: 'x',
    tools: [tool({ name: 'wait', inputSchema: {}, execute: () => gate.promise })],
    close: () => {
      closes++
    },
  })
  assert.equal(
    helper.listTools().map(({ name }) => name),
    ['wait'],
  )
  const running = helper.run('go').then(({ messages }) => (messages[1]!.content[0] as any).output)
  await settle()
  assert.equal(
    [await helper.removeExtension('x'), await helper.removeExtension('x'), helper.listTools(), closes],
    [true, false, [], 0],
  )
  gate.resolve('open')
  assert.equal([await running, closes], ['open', 1])
})

test('an extension that does not fit changes nothing', () => {
  const tools = [tool({ name: 't', inputSchema: {}, execute() {} })]
  const helper = agent({ model: scripted(), extensions: [{ name: 'x', tools }] })
  assert.throws(() => helper.addExtension({ name: 'x' }), /Two extensions are named x/)
  assert.throws(() => helper.addExtension({ name: 'y', tools }), /Two tools/)
  assert.throws(() => helper.addExtension({ name: 'y', afterTurn() {} } as Extension), /afterTurn belongs in `hooks`/)
  assert.throws(() => helper.addExtension({ name: 'y', priority: NaN }), /priority must be a number/)
  assert.throws(() => helper.addExtension(function factory() {}), /is a function/)
  assert.is(helper.listTools().length, 1)
})

test('close cancels the runs, lets afterTurn finish, and then closes the extensions', async () => {
  const order: string[] = []
  const afterTurn = () => Promise.resolve().then(() => order.push('afterTurn'))
  const extension = { name: 'x', hooks: { afterTurn }, close: () => void order.push('close') }
  const helper = agent({ model: scripted({ hang: true }), extensions: [extension] })
  const running = helper.run('go').then(({ reason }) => reason)
  await settle()
  await helper.close()
  assert.equal([await running, order], ['aborted', ['afterTurn', 'close']])
})

test('close waits for an extension that was removed during a run', async () => {
  let isClosed = false
  const close = () => settle().then(() => void (isClosed = true))
  const helper = agent({ model: scripted({ hang: true }), extensions: [{ name: 'x', close }] })
  void helper.run('go')
  await helper.removeExtension('x')
  await helper.close()
  assert.ok(isClosed)
})

test('loads objects, factories and folders, and lets a factory opt out', async () => {
  const sources = [{ name: 'plain' }, ({ greeting }: any) => greeting && { name: 'made' }, sample]
  const loaded = await loadExtensions(sources, { greeting: 'Hello' })
  assert.equal(loaded, [{ name: 'plain' }, { name: 'made' }, { name: 'greeter', priority: 2, system: 'Hello' }])
  assert.is((await loadExtensions(sources)).length, 1)
})

test('reads a manifest with a BOM and CRLF, names the fault of a bad one, and closes what it had loaded', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'extension-'))
  let closes = 0
  const load = (manifest: string) => {
    writeFileSync(join(folder, 'extension.json'), manifest)
    return loadExtensions([
      {
        name: 'first',
        close: () => {
          closes++
        },
      },
      folder,
    ])
  }
  assert.is((await load('\uFEFF{\r\n"name": "n", "system": "s"}\r\n'))[1]!.system, 's')
  assert.match((await rejection(load('{ name }'))).message, /extension.json is not JSON/)
  assert.match((await rejection(load('{ "manifestVersion": 2 }'))).message, /manifestVersion 2/)
  assert.match((await rejection(load('{ "name": "n" }'))).message, /needs a "main"/)
  assert.is(closes, 3)
  rmSync(folder, { recursive: true })
})

test.run()
