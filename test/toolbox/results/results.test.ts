import { readdirSync, readFileSync } from 'node:fs'
import { outcome, tool, type ContentBlock } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import { diskFiles, memoryFiles, replayResults, resultBuffer } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { caller, resultsOf, scratch } from '../../tools/support/helpers.ts'

const test = suite('large results')

const echo = tool({ name: 'echo', inputSchema: {}, execute: ({ output, isError }) => outcome({ output, isError }) })
const log = Array.from({ length: 20_000 }, (_, index) => `line ${index + 1}`).join('\n')
const idIn = (preview: string) => /id=(\w+)/.exec(preview)![1]

test('an oversized result is kept aside, to page and search', async () => {
  const { ok, fails } = caller({ tools: [echo], extensions: [resultBuffer()] })
  assert.is(await ok('echo', { output: 'small' }), 'small')
  const preview = await fails('echo', { output: log, isError: true })
  assert.ok(preview.length < 5000)
  assert.match(preview, '\nline 1\nline 2\n')
  const id = idIn(preview)
  assert.is(await ok('read_result', { id, start_line: 19_999 }), 'line 19999\nline 20000')
  assert.match(await ok('read_result', { id }), /start_line=\d+\.\]$/)
  assert.is(await ok('read_result', { id, pattern: 'LINE 12345' }), '12345: line 12345')
  assert.match(await fails('read_result', { id: '0'.repeat(32) }), 'No result')
  await fails('read_result', { id: '../other' })
})

test('JSON gets lines, images stay, and another process reads from the storage', async () => {
  const root = scratch()
  const open = () =>
    caller({ tools: [echo], extensions: [resultBuffer({ storage: diskFiles(root), maxResultBytes: 1024 })] })
  const preview = await open().ok('echo', { output: log.split('\n').slice(0, 500) })
  assert.ok(preview.length <= 1024)
  assert.is(await open().ok('read_result', { id: idIn(preview), pattern: 'line 400' }), '401:  "line 400",')
  const image = { type: 'image', mediaType: 'image/png', data: 'AAAA' }
  const blocks = (await open().ok('echo', {
    output: [{ type: 'text', text: log }, image],
  })) as unknown as ContentBlock[]
  assert.match(blocks[0]!.text!, 'read_result')
  assert.equal(blocks[1], image)
})

test('a storage that fails does not lose the result', async () => {
  const storage = { ...memoryFiles(), write: () => Promise.reject(new Error('Full')) }
  const toolLayers = [replayResults({ tools: ['echo'], storage })]
  const { ok } = caller({ tools: [echo], extensions: [resultBuffer({ storage })], toolLayers })
  assert.match(await ok('echo', { output: log }), /^line 1\n/)
})

test('memory keeps the results that were used last', async () => {
  const big = tool({ name: 'big', inputSchema: {}, execute: ({ letter }) => letter.repeat(24 * 2 ** 20) })
  const { ok, fails } = caller({ tools: [big], extensions: [resultBuffer()] })
  const [a, b] = [idIn(await ok('big', { letter: 'a' })), idIn(await ok('big', { letter: 'b' }))]
  await ok('read_result', { id: a })
  await ok('big', { letter: 'c' })
  await ok('read_result', { id: a })
  await fails('read_result', { id: b })
})

function counting(options: Partial<Parameters<typeof replayResults>[0]> = {}) {
  let runs = 0
  const tools = ['count', 'other'].map((name) =>
    tool({ name, inputSchema: {}, execute: ({ isError }) => outcome({ output: ++runs, isError }) }),
  )
  const toolLayers = [replayResults({ tools: ['count'], ...options })]
  return async (name: string, input: object, settings = {}) => {
    const model = scripted({ calls: [{ name, input }] }, 'Done.')
    return resultsOf(await agent({ model, tools, toolLayers }).run('Go.', settings))[0]!.output
  }
}

test('a result is replayed for the same tool, input and scope, and an error never', async () => {
  const call = counting()
  assert.is(await call('count', { a: 1, b: 2 }), '1')
  assert.is(await call('count', { b: 2, a: 1 }), '1')
  assert.is(await call('count', { a: 1, b: 2 }, { metadata: { user: 'other' } }), '2')
  assert.is(await call('count', { a: 1, b: 2 }, { client: 'other' }), '3')
  assert.equal([await call('other', {}), await call('other', {})], ['4', '5'])
  assert.equal([await call('count', { isError: true }), await call('count', { isError: true })], ['6', '7'])
  const shared = counting({ scope: () => 'all' })
  assert.equal([await shared('count', {}, { client: 'a' }), await shared('count', {}, { client: 'b' })], ['1', '1'])
})

test('a stored recording replays, and a newer one is refused', async () => {
  const folder = new URL('fixtures/', import.meta.url)
  const [name] = readdirSync(folder)
  const stored = readFileSync(new URL(name!, folder), 'utf8')
  const replay = (text: string) => counting({ storage: memoryFiles({ [name!]: text }) })('count', { a: 1 })
  assert.is(await replay(stored), '{"recorded":true}')
  assert.match((await replay('{"version":2}')) as string, 'version 2')
})

test('a replay needs the approval that the call needs', async () => {
  let runs = 0
  const tools = [tool({ name: 'read', inputSchema: {}, needsApproval: true, execute: () => `run ${++runs}` })]
  const parts = { tools, toolLayers: [replayResults({ tools: ['read'] })] }
  const approving = caller({ ...parts, approve: () => true })
  assert.is(await approving.ok('read'), 'run 1')
  assert.equal(await caller(parts).all({ name: 'read' }), [])
  assert.match(await caller({ ...parts, approve: () => false }).fails('read'), 'denied')
  assert.is(await approving.ok('read'), 'run 1')
})

test.run()
