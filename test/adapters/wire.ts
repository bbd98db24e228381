/** Hand-made traffic, and the adapters set to read it. */
import { createServer, type RequestListener } from 'node:http'
import type { AddressInfo } from 'node:net'
import { collect, param, promptFrames, type Frame, type Frames, type Params, type Prompt, type Stage } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { gemini } from 'it-harness/google'
import { openaiChat, openaiResponses, type OpenAIOptions } from 'it-harness/openai'

export const adapters = { anthropic, chat: openaiChat, responses: openaiResponses, gemini }
export type Protocol = keyof typeof adapters
/** Those that are spoken through an SDK. */
export const protocols: Protocol[] = ['anthropic', 'chat', 'responses']
export const allProtocols = Object.keys(adapters) as Protocol[]
export type Options = Partial<Omit<OpenAIOptions, 'client'>>

export const sse = (...events: unknown[]) =>
  events.map((event) => `data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`).join('')

export const delta = (delta: object, finish_reason: string | null = null) => ({
  choices: [{ index: 0, delta, finish_reason }],
})

export const chat = (...chunks: object[]) => sse(...chunks, '[DONE]')

/** Each block is its start and then its deltas. */
export const messages = (blocks: object[][], stop_reason = 'end_turn', usage: object = { output_tokens: 2 }) =>
  sse(
    { type: 'message_start', message: { id: 'msg', model: 'served', usage: { input_tokens: 5, output_tokens: 1 } } },
    ...blocks.flatMap(([content_block, ...deltas], index) => [
      { type: 'content_block_start', index, content_block },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ]),
    { type: 'message_delta', delta: { stop_reason }, usage },
    { type: 'message_stop' },
  )

export const textBlock = (...pieces: string[]) => [
  { type: 'text', text: '' },
  ...pieces.map((text) => ({ type: 'text_delta', text })),
]

export const completed = (response: object = {}) => ({
  type: 'response.completed',
  response: { status: 'completed', usage: { input_tokens: 5, output_tokens: 2 }, ...response },
})

/** A reply of Gemini, with a chunk for each part. `last` adds to the candidate that ends it. */
export const parts = (each: object[], last: object = {}) =>
  sse(...each.map((part) => ({ candidates: [{ content: { role: 'model', parts: [part] } }] })), {
    candidates: [{ finishReason: 'STOP', ...last }],
    usageMetadata: { promptTokenCount: 5, candidatesTokenCount: 2 },
    responseId: 'gem',
  })

/** A whole reply that says these pieces. */
export function saying(protocol: Protocol, ...pieces: string[]) {
  if (protocol === 'anthropic') return messages([textBlock(...pieces)])
  if (protocol === 'gemini') return parts(pieces.map((text) => ({ text })))
  if (protocol === 'responses')
    return sse(...pieces.map((delta) => ({ type: 'response.output_text.delta', delta })), completed())
  const usage = { prompt_tokens: 5, completion_tokens: 2 }
  return chat(...pieces.map((content) => delta({ content })), { ...delta({}, 'stop'), usage })
}

/** A `fetch` that gives these replies in turn, and the last one from then on. */
export function replying(...replies: (string | (() => Response))[]) {
  const requests: { url: string; headers: Headers; body: any }[] = []
  async function fetch(url: string | URL | Request, init?: RequestInit) {
    const reply = replies[requests.length] ?? replies.at(-1)!
    requests.push({
      url: url instanceof Request ? url.url : url.toString(),
      headers: new Headers(init?.headers),
      body: JSON.parse(init?.body as string),
    })
    return typeof reply === 'string' ? new Response(reply) : reply()
  }
  return { fetch, requests }
}

export function build(protocol: Protocol, options: Options) {
  return adapters[protocol]({ model: 'm', apiKey: 'test-key', ...options })
}

export function ask(model: Stage, prompt: Prompt = 'hi', params: Params = {}) {
  return model([...Object.entries(params).map(([key, value]) => param(key, value)), ...promptFrames(prompt)])
}

export function read(protocol: Protocol, reply: string | (() => Response), options: Options = {}) {
  return collect(ask(build(protocol, { fetch: replying(reply).fetch, ...options })))
}

/** The body of the request for this prompt. */
export async function sent(protocol: Protocol, prompt: Prompt, params: Params = {}, options: Options = {}) {
  const { fetch, requests } = replying(saying(protocol, 'ok'))
  const { error } = await collect(ask(build(protocol, { fetch, ...options }), prompt, params))
  if (error) throw new Error(`${error.kind}, after ${requests.length} requests: ${error.message}`)
  return requests[0]!.body
}

/** The body of the request that follows this reply, once it has been stored as JSON. */
export async function sentAfter(protocol: Protocol, reply: string, options: Options = {}) {
  const { messages } = await read(protocol, reply, options)
  return sent(protocol, ['hi', ...JSON.parse(JSON.stringify(messages))], {}, options)
}

export async function all(frames: Frames) {
  const list: Frame[] = []
  for await (const frame of frames) list.push(frame)
  return list
}

export async function serve(listener: RequestListener) {
  const server = createServer(listener)
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve))
  return {
    server,
    baseURL: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => server.close().closeAllConnections(),
  }
}
