import Anthropic from '@anthropic-ai/sdk'
import { answer, end, step, text, tool, type Stage } from 'it-harness'
import { createServer, type Server, type ServerOptions } from 'it-harness/serve'
import OpenAI from 'openai'

export const KEY = 'test-key'
export const hello = [{ role: 'user' as const, content: 'Hello' }]

/** The three APIs that show an agent as a model. `greeting` is a valid body for each, and for the front ends. */
export const MODEL_PATHS = ['/v1/chat/completions', '/v1/responses', '/v1/messages']
export const greeting = { input: 'Hello', messages: [{ ...hello[0], parts: [{ type: 'text', text: 'Hello' }] }] }

const servers: Server[] = []

export const closeServers = () => Promise.all(servers.splice(0).map((server) => server.close({ graceMs: 0 })))

/** Serves one agent as "bot" on a free loopback port. */
export async function serve(bot: Stage, options: Partial<ServerOptions> = {}) {
  const errors: string[] = []
  const server = createServer({
    agents: { bot },
    apiKeys: [KEY],
    onError: ({ message }) => errors.push(message),
    ...options,
  })
  servers.push(server)
  const { url, port } = await server.listen({ port: 0 })
  const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: KEY, maxRetries: 0 })
  const anthropic = new Anthropic({ baseURL: url, apiKey: KEY, maxRetries: 0 })
  const post = (
    body: object | string,
    { path = '/v1/chat/completions', ...init }: RequestInit & { path?: string } = {},
  ) => fetch(url + path, chatInit(body, init))
  return { server, url, port, openai, anthropic, post, errors }
}

export function chatInit(body: object | string, init?: RequestInit): RequestInit {
  return {
    method: 'POST',
    headers: { authorization: `Bearer ${KEY}`, 'content-type': 'application/json' },
    body: typeof body === 'string' ? body : JSON.stringify({ model: 'bot', messages: hello, ...body }),
    ...init,
  }
}

export async function failure(response: Response | Promise<Response>) {
  const { status } = await response
  const { error } = (await (await response).json()) as { error: Record<string, string> }
  return { status, code: error.code, param: error.param, message: error.message!, type: error.type }
}

export async function sseData(response: Response) {
  const lines = (await response.text()).split('\n\n').filter(Boolean)
  return lines.map((line) => (line === 'data: [DONE]' ? 'done' : JSON.parse(line.slice('data: '.length))))
}

export async function until(condition: () => unknown) {
  while (!condition()) await new Promise((resolve) => setTimeout(resolve, 5))
}

export async function all<Item>(items: AsyncIterable<Item>) {
  const found: Item[] = []
  for await (const item of items) found.push(item)
  return found
}

/** A model that says "one ", waits to be released or stopped, and says "two". */
export function gated() {
  const state = { started: 0, cancelled: 0, release() {} }
  const released = new Promise<void>((resolve) => (state.release = resolve))
  const model = answer(async function* (_, run) {
    state.started++
    const stopped = new Promise((resolve) => run!.signal.addEventListener('abort', () => resolve(state.cancelled++)))
    yield text('one ')
    await Promise.race([released, stopped])
    if (!run!.signal.aborted) yield* [text('two'), step('end'), end()]
  })
  return Object.assign(state, { model })
}

/** A model that goes on until it is stopped, and counts the pieces that were asked of it. */
export function endless(piece: string) {
  const state = { pulled: 0, closed: 0 }
  const model = answer(async function* (_, run) {
    try {
      for (; !run?.signal.aborted; state.pulled++) yield text(piece)
    } finally {
      state.closed++
    }
  })
  return Object.assign(state, { model })
}

export function lookupTool() {
  const state = { runs: 0 }
  const execute = () => `secret ${++state.runs}`
  return Object.assign(state, { tool: tool({ name: 'lookup', inputSchema: { type: 'object' }, execute }) })
}
