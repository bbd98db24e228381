/** A whole run as the reply of one model call, which is all that Chat, Responses and Messages can express. */
import type { ModelRequest } from '../../core/request.ts'
import { HarnessError } from '../../frames/errors.ts'
import { isEvent } from '../../frames/events.ts'
import { anchor } from '../../frames/extras.ts'
import { isToolCall, usageOf } from '../../frames/guards.ts'
import { createTranscript } from '../../frames/transcript.ts'
import type { Frames } from '../../frames/types.ts'
import { addUsage, type Usage } from '../../frames/usage.ts'
import { stringifyVerbatim } from '../../frames/verbatim.ts'
import type { Encoding, Ending, Head, Piece, StreamEncoder } from '../../wire/reply.ts'
import { afterToolUse, STOPPED, toClientError } from '../errors.ts'
import { boolean, name, optional, type Fields } from '../fields.ts'
import { sendEvents } from '../sse.ts'
import { convertedStream } from '../web-streams.ts'
import { failureOf, finishOf, irrevocable, limitNotice } from '../views.ts'
import type { HttpCall } from './protocol.ts'

/** Pieces, and then an ending. A failure is thrown, to become the status or, once a stream has begun, an event. */
export type Reply = AsyncIterable<Piece | Ending>

export interface ReplyFormat {
  encoding: Encoding
  head?: Partial<Head>
  /** Changes the reply before it is encoded. */
  adapt?(reply: Reply, head: Head): Reply
}

const REASONS = { stop: 'end', calls: 'tool_use', limit: 'max_tokens', filter: 'refusal' }

export function modelCall(body: Fields, request: ModelRequest, format: ReplyFormat): HttpCall {
  const { encoding, adapt = (same) => same } = format
  const streams = optional(body.stream, 'stream', boolean)
  const isJson = request.params.outputSchema !== undefined
  const created = Math.floor(Date.now() / 1000)
  const head: Head = { id: crypto.randomUUID(), created, model: name(body.model, 'model'), ...format.head }

  return {
    request,
    respond(frames, { clock, hasUsedTool, ...options }) {
      const buffer = options.buffer || !streams || isJson
      const read = (source: Frames): Reply => adapt(toReply(irrevocable(source, { buffer }), isJson, hasUsedTool), head)
      if (!streams) return toJson(read(frames), encoding, head)
      const encoder = encoding.stream(head)
      return sendEvents(
        convertedStream(frames, (source) => toEvents(read(source), encoder)),
        { encode: (event) => event, encodeFailure: (error) => encoder.fail(error).join(''), clock },
      )
    },
  }
}

/** The text of each model call is a paragraph. In a JSON answer only the last counts: a remark would spoil it. */
async function* toReply(frames: Frames, isJson: boolean, hasUsedTool: () => boolean): Reply {
  let usage: Usage = { inputTokens: 0, outputTokens: 0 }
  let latest = ''
  let isNewStep = false
  let hasCalls = false
  const said = createTranscript()
  /** Where the text of the present model call begins in the reply. */
  let base = 0
  for await (const frame of frames) {
    usage = addUsage(usage, usageOf(frame))
    if (frame.type === 'TEXT') {
      const { text } = frame.content
      const needsGap = isNewStep && /\S\S/.test(latest.slice(-1) + text.charAt(0))
      latest = isJson && !isNewStep ? latest + text : text
      isNewStep = false
      if (isJson) continue
      const piece = needsGap ? `\n\n${text}` : text
      base += piece.length - text.length
      said.add(piece)
      yield { type: 'text', text: piece }
    } else if (isEvent(frame, 'reply.citation')) {
      const { data } = frame.content
      if (!isJson) yield { type: 'citation', source: anchor({ ...data, start: base + (data.start ?? 0) }, said.text()) }
    } else if (frame.type === 'STEP') {
      base = said.length
      isNewStep = frame.content.reason !== 'pause' && frame.content.reason !== 'max_tokens'
      if (frame.content.refusal) yield { type: 'refusal', text: frame.content.refusal }
    } else if (isToolCall(frame)) {
      const { id, name, input, malformed } = frame.content
      hasCalls = true
      yield { type: 'call', id, name, fragments: [malformed ?? JSON.stringify(input ?? {})] }
    } else if (frame.type === 'END') {
      const { output } = frame.content
      const notice = limitNotice(frame)
      if (output !== undefined && (isJson || latest === '')) yield { type: 'text', text: JSON.stringify(output) }
      else if (notice) yield { type: 'text', text: isJson || latest === '' ? `[${notice}]` : `\n\n[${notice}]` }
      else if (isJson && latest !== '' && !hasCalls) yield { type: 'text', text: latest }
      yield { type: 'end', reason: REASONS[finishOf(frame)], usage }
    } else if (frame.type === 'ERROR' || frame.type === 'ABORT') {
      const error = toClientError(failureOf(frame) ?? STOPPED)
      throw new HarnessError(hasUsedTool() ? afterToolUse(error) : error)
    }
  }
}

async function toJson(reply: Reply, encoding: Encoding, head: Head): Promise<Response> {
  const pieces: Piece[] = []
  for await (const piece of reply) {
    if (piece.type === 'end') {
      const json = stringifyVerbatim(encoding.json(head, pieces, piece))
      return new Response(json, { headers: { 'content-type': 'application/json' } })
    }
    pieces.push(piece)
  }
  throw new HarnessError(STOPPED)
}

/** Nothing is sent before the first piece, so that an early failure has its status. */
async function* toEvents(reply: Reply, encoder: StreamEncoder): AsyncGenerator<string> {
  let hasBegun = false
  for await (const piece of reply) {
    if (!hasBegun) yield encoder.start().join('')
    hasBegun = true
    yield (piece.type === 'end' ? encoder.end(piece) : encoder.add(piece)).join('')
  }
}
