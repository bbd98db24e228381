import assert from 'node:assert/strict'
import type { Result, Usage } from 'it-harness'
import { checkRequest } from 'it-harness/testing'
import { read, sent, type Protocol } from '../adapters/wire.ts'

export interface Expectation {
  text: string
  reasoning: string
  toolCalls: unknown[]
  stopReason: string
  usage: Usage | null
  opaque: string[]
}

export const counts = (usage: Usage | null) =>
  [usage?.inputTokens, usage?.outputTokens, usage?.cacheReadTokens, usage?.cacheWriteTokens].map((count) => count ?? 0)

export const holds = (value: unknown, text: string) => JSON.stringify(value).includes(JSON.stringify(text).slice(1, -1))

/** The body in pieces of 1 to `most` bytes, the same on every run. */
function inPieces(body: Uint8Array, most: number) {
  let seed = most
  let at = 0
  const stream = new ReadableStream({
    pull(controller) {
      seed = (seed * 48271) % 2147483647
      if (at >= body.length) controller.close()
      else controller.enqueue(body.subarray(at, (at += 1 + (seed % most))))
    },
  })
  return new Response(stream)
}

const HOSTED =
  /"type": ?"(server_tool_use|mcp_tool_use|\w+_tool_result|(web_search|file_search|code_interpreter|image_generation|mcp|tool_search)_call)"|executed_tools|executableCode|"toolCall"|webSearchQueries|urlMetadata/

export async function checkStream(
  protocol: Protocol,
  body: Uint8Array,
  { expect, extra }: { expect: Expectation; extra?: any },
) {
  // A call that came with no id gets a random one.
  const withoutOwnIds = (given: Result) =>
    protocol === 'gemini' ? JSON.parse(JSON.stringify(given).replace(/"call_[\da-f]{12}"/g, '"own"')) : given
  const result: Result = withoutOwnIds(await read(protocol, () => new Response(body)))
  const { text, reasoning, toolCalls, reason, usage, messages } = result
  const { opaque, ...expected } = expect
  assert.deepEqual(
    { text, reasoning, toolCalls, stopReason: reason, usage: counts(usage) },
    {
      ...expected,
      toolCalls: expect.toolCalls.map((call: any) => ({ id: 'own', ...call })),
      usage: counts(expect.usage),
    },
  )
  if (extra?.refusal) assert.equal(result.detail, extra.refusal)
  assert.deepEqual(JSON.parse(JSON.stringify(result)), result, 'the result does not survive JSON')
  for (const most of [body.length < 20_000 ? 3 : 61, 1021]) {
    assert.deepEqual(
      withoutOwnIds(await read(protocol, () => inPieces(body, most))),
      result,
      `it differs in pieces of up to ${most} bytes`,
    )
  }
  if (reason === 'error') return
  checkSources(result, Buffer.from(body).toString())

  for (const value of opaque) assert.ok(holds(messages, value), 'opaque data was not kept')
  const next = await sent(protocol, ['hi', ...messages])
  // Reasoning that led to nothing is refused by the providers, so it stays behind.
  if (text !== '' || toolCalls.length > 0) {
    for (const value of opaque) assert.ok(holds(next, value), 'opaque data was not sent back')
  }
  if (protocol === 'gemini') assert.deepEqual(checkRequest(protocol, next), [])
}

/** The expectations leave these out, so they are held against the stream's own words. */
function checkSources({ text, sources, hosted, files }: Result, body: string) {
  const has = (pattern: RegExp) => pattern.test(body)
  assert.equal(
    !!sources,
    has(/citations_delta|(url|file)_citation|"groundingChunks"|"citations": ?\["|citationSources/),
    'sources',
  )
  assert.equal(!!hosted, has(HOSTED), 'hosted calls')
  assert.equal(!!files, has(/inlineData|image_generation_call|container_file_citation|execution_output/), 'files')
  for (const source of sources ?? []) {
    if (source.text !== undefined) assert.equal(text.slice(source.start, source.end), source.text)
  }
}

export async function checkError({ protocol, status, headers, body, expect }: any) {
  const { error } = await read(protocol, () => new Response(body, { status, headers }))
  assert.deepEqual({ kind: error?.kind, retryable: error?.retryable, status: error?.status }, { ...expect, status })
  assert.equal(error?.retryAfterMs !== undefined || !headers['retry-after'], true, 'retry-after was lost')
}

const isCutOff = ({ reason, toolCalls }: Result) => reason === 'max_tokens' && toolCalls.length === 0

/** What docs/providers.md says of each odd stream. */
const DECISIONS: Record<string, (result: Result) => boolean> = {
  'anthropic-truncated-tool-args': isCutOff,
  'chat-deepseek-truncated-tool-args': isCutOff,
  'responses-openai-truncated-tool-args': isCutOff,
  'anthropic-usage-iterations': ({ usage }) =>
    usage.inputTokens === 100 + 55_096 + 181 && usage.outputTokens === 83 + 8,
  'chat-azure-cached-exceeds-prompt': ({ usage }) => usage.inputTokens === 7 + 161 && usage.cacheReadTokens === 161,
  'chat-groq-args-string-null': ({ toolCalls }) =>
    toolCalls.length > 0 && toolCalls.every(({ input, malformed }) => !malformed && JSON.stringify(input) === '{}'),
  'chat-huggingface-no-call-id': ({ reason, toolCalls }) =>
    reason === 'tool_use' && /^call_\w+$/.test(toolCalls[0]?.id ?? ''),
  'chat-huggingface-only-done': ({ error }) => error?.kind === 'truncated' && error.retryable === true,
  'chat-huggingface-think-tags': ({ text, reasoning }) => text.startsWith('<think>') && reasoning === '',
  'chat-openai-several-choices': ({ text, reason }) => reason === 'end' && typeof JSON.parse(text) === 'object',
  'chat-snowflake-no-finish-reason': ({ reason, reasoning }) => reason === 'end' && reasoning !== '',
  'responses-openai-apply-patch': ({ reason, toolCalls }) =>
    reason === 'tool_use' && toolCalls[0]?.name === 'apply_patch',
  'gemini-recitation-stop': ({ reason, sources }) => reason === 'refusal' && sources !== undefined,
  'gemini-usage-without-prompt-count': ({ usage }) => usage.inputTokens === 698 - 123 && usage.outputTokens === 123,
  'gemini-vertex-bare-json-error-mid-stream': ({ error }) => error?.status === 499,
  'gemini-vertex-unexpected-tool-call': ({ reason, toolCalls }) => reason === 'tool_use' && toolCalls.length === 1,
}

export async function checkUnscored(name: string, protocol: Protocol, body: Uint8Array) {
  assert.ok(DECISIONS[name], 'nothing is decided for this stream')
  const result = await read(protocol, () => new Response(body))
  assert.ok(DECISIONS[name](result), JSON.stringify(result))
}
