import { homedir } from 'node:os'
import { join } from 'node:path'
import * as assert from 'uvu/assert'
import { readConfiguration } from '../../../src/toolbox/mcp/config.ts'
import { toEndpoint } from '../../../src/toolbox/mcp/endpoint.ts'
import { createSecrets } from '../../../src/toolbox/mcp/secrets.ts'
import { suite } from '../../support/suite.ts'
import { rejection, scratch } from '../../tools/support/helpers.ts'
import { closeAll, connect, httpServer, says } from './support.ts'

const test = suite('mcp: configuration')
test.afterEach(closeAll)
process.env.MCP_TEST_VALUE = 'from-env'

async function endpoints(source: string, inputs = {}) {
  const root = scratch({ '.vscode/mcp.json': source, '.env': '\uFEFFA=1\r\nB="two words"\r\n' })
  const { servers, variables } = await readConfiguration(join(root, '.vscode/mcp.json'), { inputs })
  const all = await Promise.all(servers.map(([, entry]) => toEndpoint(entry, variables, createSecrets())))
  return { root, all: all as any[] }
}

test("each editor's layout loads, with comments and trailing commas", async () => {
  const entry = '{ "command": "run", /* why */ "args": ["//x",], }'
  const sources = [
    `\uFEFF// Top\r\n{ "mcpServers": { "s": ${entry}, "off": { "command": "x", "disabled": true } }, }`,
    `{ "inputs": [], "servers": { "s": ${entry} } }`,
    `{ "editor.tabSize": 2, "mcp": { "servers": { "s": ${entry} } } }`,
    `{ "theme": "dark", "context_servers": { "s": ${entry} } }`,
    '{ "context_servers": { "s": { "command": { "path": "run", "args": ["//x"], "env": null }, "settings": {} } } }',
    '{ "mcp": { "s": { "type": "local", "command": ["run", "//x"] }, "off": { "enabled": false } } }',
    `{ "mcp": ${entry} }`,
  ]
  for (const source of sources) {
    assert.equal((await endpoints(source)).all, [{ command: 'run', args: ['//x'], env: {}, cwd: undefined }], source)
  }
  assert.match(
    await rejection(endpoints('{\n  "servers": { "a": {} "b": {} } }')),
    'comma expected at line 2, column 24',
  )
})

test("each editor's variables are filled in, and a script's own are left alone", async () => {
  const name = 'MCP_TEST_VALUE'
  const forms = [`\${${name}}`, `\${env:${name}}`, `{env:${name}}`, `$${name}`, `%${name}%`, `\${UNSET_X:-\${${name}}}`]
  const scripts = ['echo $UNSET_X "$@" ${1%.x}', 'log(`${a.b}`)', '%C3%A9', '$filter', '{"a":{"b":1}}']
  const paths = ['${workspaceFolder}${/}src', '${userHome}', '${input:given}', '${input:usual}']
  const s = { command: '~/run', args: [...forms, ...scripts, ...paths], envFile: '.env', env: { A: 2 } }
  const source = JSON.stringify({ inputs: [{ id: 'usual', default: 'd' }], servers: { s } })
  const { root, all } = await endpoints(source, { given: '${kept}' })
  assert.equal(all[0].args, [...forms.map(() => 'from-env'), ...scripts, join(root, 'src'), homedir(), '${kept}', 'd'])
  assert.equal([all[0].command, all[0].env], [join(homedir(), 'run'), { A: '2', B: 'two words' }])
})

test('a placeholder that cannot be filled is named, and nothing is sent', async () => {
  const server = await httpServer({ key: ({ request }) => says(request.headers['x-key'] as string) })
  const causes = {
    '${input:api-key}': '${input:api-key}',
    '${env:UNSET_X}': 'UNSET_X',
    '{env:UNSET_X}': 'UNSET_X',
    $UNSET_X: 'UNSET_X',
    '${command:pick}': '${command:pick}',
    '${{ secrets.KEY }}': 'secrets.KEY',
    '${my-key}': '${my-key}',
    '${constructor}': 'constructor',
  }
  for (const [placeholder, named] of Object.entries(causes)) {
    for (const value of [`Bearer ${placeholder}`, `user=a; key=${placeholder}`]) {
      const { warnings } = await connect({ s: { serverUrl: server.url, headers: { 'x-key': value } } })
      assert.match(warnings.join(), 'MCP server s was left out: headers.x-key uses ')
      assert.match(warnings.join(), named)
    }
  }
  assert.equal(server.heard, [])
  const { ok } = await connect(
    { s: { httpUrl: server.url, headers: { 'x-key': '${input:k}' } } },
    { inputs: { k: 'v' } },
  )
  assert.is(await ok('s__key'), 'v')
})

test('numbers and the lines of an envFile reach the server as they were written', async () => {
  const root = scratch({ 'a.env': 'A=1\r\n  \r\nB=2\r\n  # why\r\nC= \r\n\tD="x # y"\r\n# E=5' })
  const entry = `"args": [1.10], "env": { "ID": 1234567890123456789 }, "envFile": ${JSON.stringify(join(root, 'a.env'))}`
  const { all } = await endpoints(`{ "servers": { "s": { "command": "run", ${entry} } } }`)
  assert.equal([all[0].args, all[0].env], [['1.10'], { A: '1', B: '2', C: '', D: 'x # y', ID: '1234567890123456789' }])
})

test.run()
