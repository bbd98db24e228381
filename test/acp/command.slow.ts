/** `it-harness acp`, under the official client. */
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { PassThrough } from 'node:stream'
import { fileURLToPath } from 'node:url'
import { serveAcp } from 'it-harness/acp'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { command, launch, withProvider } from '../harnesses/cli/command.ts'
import { suite } from '../support/suite.ts'
import { editor } from './editor.ts'
import { cleanUp, folder, later, until } from './support.ts'

const test = suite('it-harness acp')
test.afterEach(cleanUp)

const FILE_SERVER = fileURLToPath(import.meta.resolve('@modelcontextprotocol/server-filesystem/dist/index.js'))
const mcpServers = [{ name: 'disk', command: process.execPath, args: [FILE_SERVER, '.'], env: [] }]
const listing = { calls: [{ name: 'disk__list_allowed_directories' }] }

async function open(flags: string[]) {
  const { child, exited } = launch(['acp', ...flags])
  later(() => (child.kill(), exited))
  const bytes = new PassThrough()
  child.stdout.on('data', (piece) => bytes.write(piece))
  return { ...(await editor(bytes, child.stdin, () => 'allow_once')), child, exited }
}

test("it works in the editor's folder with the editor's servers, and a later process loads the session", async () => {
  const project = folder()
  const noisy = join(project, 'noisy.mjs')
  writeFileSync(noisy, "console.log('Loading'); process.stdout.write('More'); export default { name: 'noisy' }")
  const write = { calls: [{ name: 'write_file', input: { path: 'a.txt', content: 'New' } }] }

  await withProvider([write, listing, 'Done.', { text: 'So far', hang: true }, 'Back.'], async (model, provider) => {
    const flags = [...model, '--sessions-dir', folder(), '--files', '.', '--write', '--ask', 'edits']
    const first = await open([...flags, '--extension', noisy])
    const { prompt, sessionId } = await first.open(project, mcpServers)
    assert.is((await prompt('Write it')).stopReason, 'end_turn')
    const path = join(project, 'a.txt')
    assert.equal(first.questions[0].content, [{ type: 'diff', path, oldText: null, newText: 'New' }])
    assert.is(readFileSync(path, 'utf8'), 'New')
    assert.match(first.of('tool_call_update').at(-1).content[0].content.text, project)

    prompt('More').catch(() => {})
    await until(() => first.words().endsWith('So far'))
    first.child.kill('SIGTERM')
    const { code, stdout, stderr } = await first.exited
    assert.is(code, 0)
    for (const line of stdout.trimEnd().split('\n')) assert.is(JSON.parse(line).jsonrpc, '2.0')
    assert.match(stderr, 'Loading\nMore')

    const second = await open(flags)
    await second.agent.request('session/load', { sessionId, cwd: project, mcpServers: [] })
    assert.equal([second.words('user_message_chunk'), second.words()], ['Write itMore', 'Done.So far'])
    await second.agent.request('session/prompt', { sessionId, prompt: [{ type: 'text', text: 'Go on' }] })
    assert.is(provider.requests.at(-1)!.messages.length, 9)
    second.child.stdin.end()
    assert.is((await second.exited).code, 0)
  })
})

test('a bad flag stops it before it serves', async () => {
  const { code, stdout, stderr } = await command('acp')
  assert.equal([code, stdout], [2, ''])
  assert.match(stderr, 'Name a model')
})

test("a stage that is given as it is gets the client's servers too", async () => {
  for (const stage of [scripted(listing, 'Done.'), agent({ model: scripted(listing, 'Done.') })]) {
    const [input, output, project] = [new PassThrough(), new PassThrough(), folder()]
    const serving = serveAcp(stage, { input, output })
    later(() => (input.end(), serving))
    const client = await editor(output, input)
    await (await client.open(project, mcpServers)).prompt('List')
    assert.match(client.updates.find(({ status }) => status === 'completed').content[0].content.text, project)
    assert.is(client.words(), 'Done.')
  }
})

test.run()
