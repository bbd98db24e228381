import { tool, type Frame } from 'it-harness'
import { resolveModel } from 'it-harness/models'
import * as assert from 'uvu/assert'
import { z } from 'zod'
import type { Addresses } from './servers.ts'
import { FILLER } from './toy-model.ts'

if (!process.env.TEST_SERVERS) throw new Error('Run these tests with `npm run test:servers`')
const addresses: Addresses = JSON.parse(process.env.TEST_SERVERS)

const PROVIDERS = { llama: 'compatible', strict: 'compatible', ollama: 'ollama' }

/** A model as a user would name it, and the calls that reach its server. */
function connect(server: keyof Addresses, protocol: 'chat' | 'responses' | 'anthropic') {
  const calls: { body: string; status: number }[] = []
  const watched: typeof fetch = async (url, init) => {
    const response = await fetch(url, init)
    if (/\/(completions|responses|messages)$/.test(new URL(response.url).pathname)) {
      calls.push({ body: await new Response(init?.body).text(), status: response.status })
    }
    return response
  }
  const baseURL = addresses[server] + (protocol === 'anthropic' ? '' : '/v1')
  return {
    model: resolveModel(`${PROVIDERS[server]}/toy`, { protocol, baseURL, apiKey: 'unused', fetch: watched }),
    calls,
  }
}

/** Each of these servers on each protocol. */
export function targets(...servers: (keyof Addresses)[]) {
  return servers.flatMap((server) =>
    (['chat', 'responses', 'anthropic'] as const).map((protocol) => ({
      server,
      name: `${server}, ${protocol}`,
      connect: () => connect(server, protocol),
    })),
  )
}

/** The tool that the cue #look calls, and the places that it was asked about. */
export function lookTool(answer: (signal: AbortSignal) => string | Promise<string> = () => 'There is a trunk.') {
  const places: string[] = []
  const look = tool({
    name: 'look',
    description: 'Looks around a place',
    inputSchema: z.object({ place: z.string() }),
    execute: ({ place }, { signal }) => (places.push(place), answer(signal)),
  })
  return { tools: [look], places }
}

/** Text of about this many tokens. */
export function filler(tokens: number) {
  return ` ${FILLER}`.repeat(Math.ceil(tokens / FILLER.split(' ').length))
}

export function assertSaid(result: { text: string; reason: string; error?: { message: string } }, words: string) {
  assert.equal([result.reason, result.text.trim()], ['end', words], result.error?.message)
}

/** Reads a run to its end, and gives its result with the frames. */
export async function read<Result>(run: AsyncIterable<Frame> & PromiseLike<Result>, onFrame?: (frame: Frame) => void) {
  const frames: Frame[] = []
  for await (const frame of run) {
    frames.push(frame)
    onFrame?.(frame)
  }
  const events = frames.flatMap((frame) => (frame.type === 'EVENT' ? [frame.content.name] : []))
  return { ...(await run), frames, events }
}
