/** Plays a recorded conversation to the agent over loopback HTTP, and compares what the agent sends with what was sent. */
import assert from 'node:assert/strict'
import { json } from 'node:stream/consumers'
import { isDeepStrictEqual } from 'node:util'
import { addUsage, tool, type Message, type Usage } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { checkRequest } from 'it-harness/testing'
import { build, serve, type Protocol } from '../adapters/wire.ts'
import { counts, holds, type Expectation } from './streams.ts'

interface Exchange {
  protocol: Protocol
  calls: { path?: string; request: any; response: string; expect: Expectation }[]
}

/** The fields that carry a reply back, wherever they are. */
const CARRIERS =
  /^(tool_use_id|tool_call_id|call_id|signature|thinking|reasoning_details|reasoning_content|encrypted_content|phase|summary|thoughtSignature)$/

/** One recorded client sends signatures back in the URL-safe alphabet. */
const plainBase64 = (text: string) => text.replaceAll('-', '+').replaceAll('_', '/')

function carried(value: unknown): [string, unknown][] {
  if (typeof value !== 'object' || value === null) return []
  return Object.entries(value).flatMap(([key, inner]) =>
    CARRIERS.test(key) && inner ? [[key, key === 'thoughtSignature' ? plainBase64(inner) : inner]] : carried(inner),
  )
}

const turnsOf = (request: any): any[] => request.messages ?? request.input ?? request.contents

export async function checkExchange({ protocol, calls }: Exchange) {
  const requests: any[] = []
  const { baseURL, close } = await serve(async (request, response) => {
    const call = calls[requests.push(await json(request)) - 1]
    response.writeHead(call ? 200 : 400, { 'content-type': 'text/event-stream' }).end(call?.response)
  })
  const names = new Set(calls.flatMap(({ expect }) => expect.toolCalls.map((call: any) => call.name as string)))
  const tools = [...names].map((name) =>
    tool({ name, description: name, inputSchema: { type: 'object' }, execute: () => 'done' }),
  )
  const player = agent({ model: build(protocol, { baseURL }), system: 'Be brief.', tools, retry: false })

  try {
    let messages: Message[] = []
    let usage: Usage = { inputTokens: 0, outputTokens: 0 }
    while (requests.length < calls.length) {
      messages.push({ role: 'user', content: [{ type: 'text', text: 'Go on.' }] })
      const result = await player.run(messages, { settings: { maxIterations: calls.length - requests.length } })
      assert.equal(result.error, undefined)
      assert.equal(result.text, calls[requests.length - 1]!.expect.text)
      messages = JSON.parse(JSON.stringify([...messages, ...result.messages]))
      usage = addUsage(usage, result.usage)
    }
    assert.deepEqual(
      counts(usage),
      counts(
        calls.reduce((sum, { expect }) => addUsage(sum, expect.usage ?? undefined), {
          inputTokens: 0,
          outputTokens: 0,
        }),
      ),
    )
  } finally {
    close()
  }

  for (const [at, { path, request }] of protocol === 'gemini' ? calls.entries() : []) {
    const model = /([^/]+):/.exec(path!)![1]
    for (const body of [request, requests[at]]) assert.deepEqual(checkRequest(protocol, body, { model }), [])
  }
  calls.slice(1).forEach(({ request }, at) => {
    const ours = turnsOf(requests[at + 1])
    const { reasoning, opaque } = calls[at]!.expect
    for (const [key, value] of carried(turnsOf(request))) {
      // One recorded client sends reasoning under both of its names. It goes back under the one that it came with.
      const isAlias = (other: string) => key === 'reasoning_content' && other === 'reasoning'
      const isSent = [...carried(ours), ...ours.flatMap(Object.entries)].some(
        ([other, sent]) => (other === key || isAlias(other)) && isDeepStrictEqual(sent, value),
      )
      assert.ok(isSent, `request ${at + 2} lacks ${key}: ${JSON.stringify(value)}`)
    }
    for (const value of [reasoning, ...opaque]) {
      assert.ok(holds(ours, value) || !holds(request, value), `request ${at + 2} lacks ${value}`)
    }
    const order = (turns: any[]) => turns.map(({ role, type }) => role ?? type).filter((kind) => kind !== 'system')
    assert.deepEqual(order(ours), order(turnsOf(request)))
  })
}
