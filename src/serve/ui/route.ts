/** The UI route where the page holds the conversation, and sends all of it each time. */
import { end } from '../../frames/factories.ts'
import { addUsage, type Usage } from '../../frames/usage.ts'
import { list, type Fields } from '../fields.ts'
import { resumable } from '../paused-runs.ts'
import { toRequest } from '../protocols/conversation.ts'
import type { CallContext, HttpCall } from '../protocols/protocol.ts'
import { toSseResponse } from '../sse.ts'
import { convertedStream } from '../web-streams.ts'
import { uiChunks } from './chunks.ts'
import { readReplies, readUIMessage } from './read.ts'
import { aiSdkOf, shownFrames, UI_HEADERS } from './stream.ts'

export function readUICall(body: Fields, { paused, headers }: CallContext): HttpCall {
  const aiSdk = aiSdkOf(headers, 6)
  const given = toRequest(list(body.messages, 'messages', readUIMessage).flat())
  const messages = body.messages as Fields[]
  // `useChat` adds the reply to its last message, if that is the assistant's.
  const continued = messages.at(-1)!.role === 'assistant' ? messages.at(-1) : undefined
  const sent = readReplies(paused && continued ? continued.parts : [], `messages[${messages.length - 1}].parts`)
  const { id, request, resumed, watch } = resumable(given, sent, paused)
  const before = { frames: [end('tool_use', { pending: resumed?.pending, usage: usageSoFar(continued) })] }
  const messageId = continued ? (typeof continued.id === 'string' ? continued.id : undefined) : id

  return {
    request,
    respond(frames, { buffer, clock }) {
      const createdAt = continued ? undefined : Math.round(clock.now())
      const chunks = convertedStream(frames, (source) => {
        const run = { id, replies: resumed?.replies, frames: shownFrames(watch(source), { buffer }) }
        return uiChunks([before, run], { aiSdk, messageId, createdAt, isContinued: true })
      })
      return toSseResponse(chunks, { headers: UI_HEADERS, done: true, clock })
    },
  }
}

/** The page's own count, which only goes back to it. */
function usageSoFar(message: Fields | undefined): Usage {
  const counts = Object.entries(Object(Object(message?.metadata).usage) as Fields)
  const usage = Object.fromEntries(counts.filter(([, count]) => Number.isSafeInteger(count)))
  return addUsage({ inputTokens: 0, outputTokens: 0 }, usage as unknown as Usage)
}
