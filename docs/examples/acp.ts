// Someone else's agent behind redaction, a budget, a trace, subAgent, race and a server.
// This file plays that agent too. For a real one, write acpAgent({ command: 'gemini', args: ['--acp'], env }).
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { chain, keyPatterns, race, redact, start, subAgent, tool } from 'it-harness'
import { acpAgent, serveAcp } from 'it-harness/acp'
import { budget } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { createServer } from 'it-harness/serve'
import { inspectTrace, scripted, traceTo } from 'it-harness/testing'

if (process.argv[2] === '--acp') {
  const readEnv = tool({ name: 'read_env', inputSchema: {}, needsApproval: true, execute: () => 'KEY=...' })
  const model = scripted(({ messages }) =>
    messages.at(-1)!.role === 'tool'
      ? { text: ['The key is sk-0123456789', 'abcdefghij.'], usage: { inputTokens: 900, outputTokens: 200 } }
      : { calls: [{ name: 'read_env' }] },
  )
  await serveAcp(agent({ model, tools: [readEnv] }))
  process.exit()
}

const coder = acpAgent({
  command: process.execPath,
  args: [...process.execArgv, process.argv[1]!, '--acp'],
  approve: ({ name }) => name === 'read_env',
})
const safe = chain(coder, redact(keyPatterns))

const folder = mkdtempSync(join(tmpdir(), 'acp-'))
const traced = agent({ model: safe, extensions: [traceTo(join(folder, 'run.jsonl'))] })
const { text, hosted } = await traced.run('Find the key')
await traced.close()
console.log(`It ran ${hosted![0]!.name} and said: ${text}`)
console.log('Traced:', inspectTrace(join(folder, 'run.jsonl')).timeline().includes('read_env'))
rmSync(folder, { recursive: true })

const lead = agent({
  model: scripted(() => ({ calls: [{ name: 'coder', input: { task: 'Find the key' } }] })),
  tools: [subAgent({ name: 'coder', agent: safe })],
  extensions: [budget({ tokens: 2000 })],
})
console.log('As a sub-agent:', (await lead.run('Keep looking')).detail)

console.log('In a race:', (await start(race(scripted({ hang: true }), safe), 'Find the key')).text)

const server = createServer({ agents: { coder: safe } })
const { url } = await server.listen({ port: 0 })
const response = await fetch(`${url}/v1/chat/completions`, {
  method: 'POST',
  headers: { 'content-type': 'application/json' },
  body: JSON.stringify({ model: 'coder', messages: [{ role: 'user', content: 'Find the key' }] }),
})
const { choices } = (await response.json()) as { choices: { message: { content: string } }[] }
console.log('Over HTTP:', choices[0]!.message.content)
await server.close()
await coder.close()

// Output:
// It ran read_env and said: The key is [REDACTED].
// Traced: true
// As a sub-agent: The budget of 2000 tokens is spent: 2200 were used
// In a race: The key is [REDACTED].
// Over HTTP: The key is [REDACTED].
