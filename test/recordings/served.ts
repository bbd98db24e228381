/** Sends requests that Anthropic or OpenAI accepted to a served agent. */
import { readFileSync } from 'node:fs'
import { agent } from 'it-harness/harnesses'
import { createServer } from 'it-harness/serve'
import { scripted } from 'it-harness/testing'

const TARGET = 0.97
const PATHS = { anthropic: '/v1/messages', chat: '/v1/chat/completions', responses: '/v1/responses' }

/** Fields, and types of tool, item or block, that stand for something stored or run by the provider. */
const PROVIDER_FIELDS = [
  'previous_response_id',
  'conversation',
  'prompt',
  'background',
  'container',
  'mcp_servers',
  'web_search_options',
]
const PROVIDER_TYPES =
  /^(web_search|web_fetch|file_search|code_interpreter|(bash_|text_editor_)?code_execution|image_generation|mcp|advisor|server_tool_use|tool_search|item_reference)/

function needsProvider(value: any): boolean {
  if (typeof value !== 'object' || value === null) return false
  if (value.file_id || (value.type === 'compaction' && value.encrypted_content)) return true
  if (typeof value.type === 'string' && PROVIDER_TYPES.test(value.type) && value.execution !== 'client') return true
  return ['tools', 'messages', 'input', 'content', 'output', 'source', 'file'].some((key) =>
    [value[key]].flat().some(needsProvider),
  )
}

/** Prints each miss and the score of each protocol, and says whether all reach the target. */
export async function scoreServed(file: string): Promise<boolean> {
  const lines = readFileSync(file, 'utf8')
    .split('\n')
    .filter((line) => line.trim())
  const recorded = lines.map((line) => JSON.parse(line))
  const server = createServer({ agents: { bot: agent({ model: scripted(() => '{"served":true}') }) } })
  let isOnTarget = true
  for (const [name, path] of Object.entries(PATHS)) {
    const given = recorded.filter(({ protocol }) => protocol === name)
    const eligible = given.filter(
      ({ request }) => !PROVIDER_FIELDS.some((key) => request[key]) && !needsProvider(request),
    )
    let answered = 0
    for (const { source, request } of eligible) {
      const body = JSON.stringify({ ...request, model: 'bot' })
      const headers = { 'content-type': 'application/json' }
      const response = await server.fetch(new Request(`http://localhost${path}`, { method: 'POST', headers, body }))
      const reply = await response.text()
      if (response.ok && reply.includes(String.raw`{\"served\":true}`) && !reply.includes('"error":{')) answered++
      else console.log(`MISS served ${JSON.stringify(source)}: ${reply.slice(0, 300)}`)
    }
    console.log(
      `served ${name}: ${answered}/${eligible.length} (${given.length - eligible.length} more need the provider)`,
    )
    isOnTarget &&= answered / eligible.length >= TARGET
  }
  await server.close()
  return isOnTarget
}
