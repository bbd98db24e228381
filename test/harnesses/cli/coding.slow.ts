import { textOf, type ModelRequest } from 'it-harness'
import { existsSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { closeAll, httpServer, plain, says } from '../../toolbox/mcp/support.ts'
import { scratch as folder } from '../../tools/support/helpers.ts'
import { command, launch, withProvider } from './command.ts'

const test = suite('the command line as a coding agent')
test.afterEach(closeAll)

const calling = (name: string, input: object) => ({ calls: [{ name, input }] })
const sh = (line: string) => calling('shell', { command: line })
const lastOutput = ({ messages }: ModelRequest) => JSON.stringify(messages.at(-1)!.content)
const rules = fileURLToPath(new URL('fixtures/permissions-v1.json', import.meta.url))

test('a command waits for approval unless it is allowed, and the rules of a file go first', () =>
  withProvider(
    [sh('echo one'), sh('git push'), calling('grep', { pattern: 'KEY' }), sh('echo two; touch made'), 'Done.'],
    async (model, provider) => {
      const root = folder({ '.env': 'KEY=hidden' })
      const allowed = ['--allow', 'echo *', '--allow', 'git *', '--permissions', rules]
      const flags = [...model, '--files', root, '--shell', ...allowed, '--session', 'commands']
      const { code, stderr } = await command('run', 'Go.', ...flags)
      assert.equal([code, existsSync(join(root, 'made'))], [3, false])
      assert.match(stderr, /\| one\n[^]*A person pushes[^]*1 left out[^]*shell needs approval/)
      assert.is((await command('run', '--approve', ...flags)).stdout, 'Done.\n')
      assert.ok(existsSync(join(root, 'made')))
      assert.not.match(JSON.stringify(provider.requests), 'hidden')
    },
  ))

test('each AGENTS.md of the repository is sent, but no file that a link leads out to', () =>
  withProvider([() => 'Done.'], async (model, provider) => {
    const outer = folder({
      'AGENTS.md': 'Above',
      'repo/.git/HEAD': '',
      'repo/AGENTS.md': '\uFEFFUse tabs.\r\n',
      'repo/app/ui/AGENTS.md': 'Use spaces.',
      'repo/app/main.js': '',
    })
    symlinkSync('../../AGENTS.md', join(outer, 'repo/app/AGENTS.md'))
    const flags = [...model, '--files', join(outer, 'repo/app/ui'), '--max-tokens', '777']
    assert.match((await command('run', 'Go.', ...flags)).stderr, /app\/AGENTS.md was left out/)
    await command('run', 'Go.', ...flags, '--no-agents-md')
    const [given, without] = provider.requests.map(({ params }) => JSON.stringify(params.system ?? ''))
    assert.match(given!, /\\nUse tabs\.\\n[^]*Use spaces/)
    assert.not.match(given! + without!.replace('tabs', 'Above'), 'Above')
    assert.is(provider.requests[0]!.params.maxTokens, 777)
  }))

test('with 300 MCP tools the first request is under 15 KB, and the model reaches one of them', () =>
  withProvider(
    [
      calling('find_tools', { query: 'weather' }),
      calling('call_tool', { name: 'big__forecast', input: {} }),
      lastOutput,
    ],
    async (model, provider) => {
      const server = await httpServer({ forecast: () => says('Sunny') })
      const description = 'Does one of the many things that this server can do. '.repeat(10)
      server.tools = Array.from({ length: 299 }, (_, at) => plain(`tool_${at}`, { description }))
      server.tools.push(plain('forecast', { description: 'Gives the weather' }))
      const root = folder({ 'mcp.json': JSON.stringify({ mcpServers: { big: { url: server.url } } }) })
      const flags = [...model, '--mcp', join(root, 'mcp.json'), '--files', root, '--write', '--shell']
      assert.match((await command('run', 'Go.', ...flags)).stdout, 'Sunny')
      assert.ok(JSON.stringify(provider.requests[0]!.body).length < 15_000)
      assert.match(lastOutput(provider.requests[1]!), 'big__forecast')
    },
  ))

test('commands from a pipe hold in their order', () =>
  withProvider(
    [
      ({ params }) => ({
        text: params.system ? 'A summary.' : 'Words. '.repeat(500),
        usage: { inputTokens: 1e6, outputTokens: 0 },
      }),
    ],
    async (model, provider) => {
      const { child, exited } = launch(['chat', ...model, '--price', '2,10', '--no-agents-md'])
      const lines = ['one', '/rewind', '/two', '/model compatible/other', 'three', '/compact', 'four', '/exit', 'five']
      child.stdin.end(lines.join('\r\n'))
      const { code, stderr } = await exited
      const sent = provider.requests.map(({ body, messages }) => [
        body.model,
        textOf(messages.at(-1)!),
        messages.length,
      ])
      assert.equal(sent.slice(0, 3), [
        ['scripted', 'one', 1],
        ['scripted', '/two', 1],
        ['other', 'three', 3],
      ])
      assert.match(String(sent.at(-1)), /^other,[^]*four,/)
      assert.match(JSON.stringify(provider.requests.at(-1)!.messages), 'A summary.')
      assert.match(stderr, /1,000,000 tokens in, 0 out; \$2.00, \$4.00 so far[^]*cost unknown[^]*Compacted/)
      assert.is(code, 0)
    },
  ))

test('a mistake in these flags is named before anything runs', () =>
  withProvider([], async (model) => {
    const root = folder({ 'bad.json': '{ "rules": [{ "effect": "deny", "paht": "a" }] }', 'cut.json': '{\n"rules": [' })
    const mistakes = [
      [['--permissions', join(root, 'bad.json')], /bad.json cannot be used: rule 1: there is no field paht/],
      [['--permissions', join(root, 'cut.json')], /on line 2/],
      [['--shell', '--allow', 'a; b'], /--allow: "a; b" must be one command/],
      [['--shell', '--allow-host', 'example.com'], /needs --sandbox/],
      [['--context-window', '0'], /above 0/],
    ] as const
    for (const [flags, message] of mistakes) {
      const { code, stderr } = await command('run', 'Go.', ...model, ...flags)
      assert.match(stderr, message)
      assert.is(code, 2)
    }
  }))

test.run()
