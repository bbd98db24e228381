import { cp, mkdtemp, realpath, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { fileURLToPath } from 'node:url'
import { isToolResult } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { connectMcp } from 'it-harness/mcp'
import { scripted } from 'it-harness/testing'
import { fileTools, scriptTool } from 'it-harness/tools'

const root = await realpath(await mkdtemp(`${tmpdir()}/repo-`))
await cp(new URL('data/broken-repo', import.meta.url), root, { recursive: true })

const server = fileURLToPath(import.meta.resolve('@modelcontextprotocol/server-filesystem/dist/index.js'))
const mcp = await connectMcp({ mcpServers: { fs: { command: 'node', args: [server, root] } } })
const test = scriptTool({ name: 'test', description: 'Runs the tests', command: 'node', args: ['--test'], cwd: root })

const model = scripted(
  { calls: [{ name: 'test' }] },
  { calls: [{ name: 'fs__read_text_file', input: { path: `${root}/add.mjs` } }] },
  { calls: [{ name: 'edit_file', input: { path: 'add.mjs', old_string: 'a - b', new_string: 'a + b' } }] },
  { calls: [{ name: 'test' }] },
  'Fixed: add() subtracted.',
)
const run = agent({ model, tools: [...fileTools({ root }), test], extensions: [mcp] }).run('Fix the failing test.')
for await (const frame of run) {
  if (isToolResult(frame)) console.log(frame.content.name, frame.content.isError ? 'failed' : 'ok')
}
console.log((await run).text)
await mcp.close()
await rm(root, { recursive: true })

// Output:
// test failed
// fs__read_text_file ok
// edit_file ok
// test ok
// Fixed: add() subtracted.
