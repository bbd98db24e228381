import { cp, mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { isToolResult } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { compaction, memorySessions } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import { fileTools, openShell, permissions } from 'it-harness/tools'

const root = await mkdtemp(`${tmpdir()}/repo-`)
await cp(new URL('data/broken-repo', import.meta.url), root, { recursive: true })

// With a key, use a real one: anthropic({ model: 'claude-sonnet-5-6' }).
const model = scripted(
  { calls: [{ name: 'shell', input: { command: 'node add.test.mjs' } }] },
  { calls: [{ name: 'edit_file', input: { path: 'add.mjs', old_string: 'a - b', new_string: 'a + b' } }] },
  { calls: [{ name: 'shell', input: { command: 'node add.test.mjs' } }] },
  { calls: [{ name: 'shell', input: { command: 'node add.test.mjs && git push' } }] },
  'The test passes. Pushing is up to you.',
)

const rules = permissions({
  rules: [
    { effect: 'deny', path: '.env' },
    { effect: 'deny', command: 'git push', reason: 'A person pushes.' },
    { effect: 'allow', command: 'node add.test.mjs' },
    { effect: 'allow', readOnly: true },
  ],
})

const coder = agent({
  model,
  tools: fileTools({ root }),
  extensions: [await openShell({ root }), compaction()],
  toolLayers: [rules],
  approve({ name }) {
    console.log(`Asked about ${name}`) // Ask a person here.
    return true
  },
  sessions: memorySessions(),
  maxIterations: 500,
  timeoutMs: false,
})

const run = coder.run('Fix the failing test.', { session: 'fix' })
for await (const frame of run) if (isToolResult(frame)) console.log(String(frame.content.output).split('\n')[0])
console.log((await run).text)
await coder.close()
await rm(root, { recursive: true })

// Output:
// The command exited with code 1.
// Asked about edit_file
// Edited add.mjs: 1 replacement.
// The command exited with code 0.
// The permission rules deny this call: A person pushes.
// The test passes. Pushing is up to you.
