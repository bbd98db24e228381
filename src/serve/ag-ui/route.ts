/** The AG-UI route where the page holds the conversation, and sends all of it each time. */
import type { Fields } from '../fields.ts'
import { resumable } from '../paused-runs.ts'
import { toRequest, type Turn } from '../protocols/conversation.ts'
import type { CallContext, HttpCall } from '../protocols/protocol.ts'
import { toSseResponse } from '../sse.ts'
import { convertedStream } from '../web-streams.ts'
import { agUiEvents } from './events.ts'
import { readAgUiInput } from './read.ts'

export function readAgUiCall(body: Fields, { paused }: CallContext): HttpCall {
  const { ids, turns, context, tools, replies } = readAgUiInput(paused ? body : { ...body, resume: [] })
  const system = context.map((text): Turn => ({ role: 'system', text }))
  const { messages, params } = toRequest([...turns.filter((turn) => turn !== undefined), ...system])
  const { id, request, watch } = resumable({ messages, params: { ...params, tools } }, replies, paused)
  return {
    request,
    respond(frames, { buffer, clock }) {
      const events = convertedStream(frames, (source) => agUiEvents(watch(source), { buffer, ...ids }, id))
      return toSseResponse(events, { clock })
    },
  }
}
