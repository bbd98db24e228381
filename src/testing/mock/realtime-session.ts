/** The server's side of one realtime connection. */
import type * as Wire from 'openai/resources/realtime/realtime'
import { BYTES_PER_MS, sendOutput, type Emit } from './realtime-response.ts'
import type { RealtimeItem, RealtimeReply } from './realtime.ts'

interface Peer {
  send(event: object): void
  hangUp(): void
  nextReply(items: readonly RealtimeItem[]): RealtimeReply
  nextTranscript(): string | null
}

/** The code and the message of an error event. */
type Refusal = [code: string, message: string] | undefined

const SILENCE_MS = 200
const MIN_COMMIT_MS = 100
const USAGE = { input_tokens: 10, output_tokens: 5, total_tokens: 15 }

export function openSession(peer: Peer): {
  items: RealtimeItem[]
  errors: string[]
  receive(event: Wire.RealtimeClientEvent): void
} {
  const items: RealtimeItem[] = []
  const errors: string[] = []
  let session: Wire.RealtimeSessionCreateRequest = {
    type: 'realtime',
    audio: { input: { turn_detection: { type: 'server_vad' } } },
  }
  let count = 0
  let responding: string | undefined
  let speaking: string | undefined
  let bufferedMs = 0
  let silentMs = 0

  const newId = (kind: string): string => `${kind}_${++count}`
  const emit: Emit = (event) => peer.send({ event_id: newId('event'), ...event })
  const indexOf = (id: string | undefined): number => items.findIndex((item) => item.id === id)
  const missing = (id: string): Refusal => ['item_not_found', `There is no item ${id}`]

  function confirm(event: Parameters<Emit>[0]): Refusal {
    emit(event)
    return undefined
  }

  function finish(status: 'completed' | 'cancelled' | 'failed', details?: Wire.RealtimeResponseStatus): undefined {
    emit({ type: 'response.done', response: { id: responding, status, status_details: details, usage: USAGE } })
    return (responding = undefined)
  }

  function respond(): Refusal {
    if (responding)
      return ['conversation_already_has_active_response', 'The conversation already has an active response']
    const reply = peer.nextReply(items)
    const id = (responding = newId('resp'))
    emit({ type: 'response.created', response: { id, status: 'in_progress' } })
    const manner = { id, isSpoken: session.output_modalities?.[0] !== 'text', isWhole: !reply.ending && !reply.error }
    sendOutput(reply, manner, emit, (item) => items[items.push({ id: newId('item'), ...item }) - 1]!)
    if (reply.ending === 'drop') peer.hangUp()
    if (reply.ending) return undefined
    return reply.error ? finish('failed', { type: 'failed', error: reply.error }) : finish('completed')
  }

  /** As with the service, a response that begins by itself does not wait for the transcript. */
  function commit(responds: boolean): undefined {
    const item_id = speaking ?? newId('item')
    const words = session.audio?.input?.transcription ? peer.nextTranscript() : undefined
    items.push({ id: item_id, kind: 'user', text: words ?? '', audioMs: bufferedMs })
    const usage = { type: 'duration' as const, seconds: bufferedMs / 1000 }
    speaking = undefined
    bufferedMs = 0
    emit({ type: 'input_audio_buffer.committed', item_id })
    if (responds) respond()
    const part = { item_id, content_index: 0 }
    if (words === null) {
      emit({ type: 'conversation.item.input_audio_transcription.failed', ...part, error: { message: 'No transcript' } })
    } else if (words !== undefined) {
      emit({ type: 'conversation.item.input_audio_transcription.completed', ...part, transcript: words, usage })
    }
  }

  function append(sound: Buffer): undefined {
    const detection = session.audio?.input?.turn_detection
    for (let at = 0; at < sound.length; at += 10 * BYTES_PER_MS) {
      const slice = sound.subarray(at, at + 10 * BYTES_PER_MS)
      bufferedMs += slice.length / BYTES_PER_MS
      silentMs = slice.some(Boolean) ? 0 : silentMs + slice.length / BYTES_PER_MS
      if (detection && !speaking && silentMs === 0) {
        emit({ type: 'input_audio_buffer.speech_started', item_id: (speaking = newId('item')), audio_start_ms: 0 })
        if (responding && detection.interrupt_response !== false) finish('cancelled', { reason: 'turn_detected' })
      } else if (detection && speaking && silentMs >= SILENCE_MS) {
        emit({ type: 'input_audio_buffer.speech_stopped', item_id: speaking, audio_end_ms: bufferedMs })
        commit(detection.create_response !== false)
      }
    }
  }

  function create({ item, previous_item_id: previous }: Wire.ConversationItemCreateEvent): Refusal {
    const id = item.id ?? newId('item')
    if (id.length > 32 || indexOf(id) >= 0) return ['invalid_value', `The id ${id} is too long or in use`]
    if (previous && previous !== 'root' && indexOf(previous) < 0) return missing(previous)
    let added: RealtimeItem
    if (item.type === 'message') {
      const parts: { type?: string; text?: string }[] = item.content
      const allowed = item.role === 'assistant' ? /^output_text$/ : /^input_(text|audio|image)$/
      if (!parts.every(({ type = '' }) => allowed.test(type))) return ['invalid_value', `Invalid ${item.role} content`]
      added = { id, kind: item.role, text: parts.map(({ text = '' }) => text).join('') }
    } else if (item.type === 'function_call')
      added = { id, kind: item.type, text: item.arguments, callId: item.call_id }
    else if (item.type === 'function_call_output' && items.some(({ callId }) => callId === item.call_id)) {
      added = { id, kind: item.type, text: item.output, callId: item.call_id }
    } else return ['invalid_tool_call_id', 'The item answers no call in the conversation']
    items.splice(previous ? indexOf(previous) + 1 : items.length, 0, added)
    return confirm({ type: 'conversation.item.added', item: { ...item, id } })
  }

  function truncate({ item_id, content_index, audio_end_ms }: Wire.ConversationItemTruncateEvent): Refusal {
    const item = items[indexOf(item_id)]
    if (!item) return missing(item_id)
    if (item.kind !== 'assistant' || !item.audioMs)
      return ['unsupported_content_type', "Only the model's audio can be truncated"]
    if (!Number.isInteger(audio_end_ms) || audio_end_ms > item.audioMs) {
      return ['invalid_value', `${item.audioMs} ms of audio cannot be cut at ${audio_end_ms} ms`]
    }
    Object.assign(item, { audioMs: audio_end_ms, text: '' })
    return confirm({ type: 'conversation.item.truncated', item_id, content_index, audio_end_ms })
  }

  function handle(event: Wire.RealtimeClientEvent): Refusal {
    switch (event.type) {
      case 'session.update':
        if (event.session.type !== 'realtime') return ['missing_required_parameter', 'session.type is required']
        session = { ...session, ...event.session }
        return confirm({ type: 'session.updated', session })
      case 'input_audio_buffer.append':
        return append(Buffer.from(event.audio, 'base64'))
      case 'input_audio_buffer.commit':
        return bufferedMs < MIN_COMMIT_MS
          ? ['input_audio_buffer_commit_empty', 'The buffer is too small']
          : commit(false)
      case 'input_audio_buffer.clear':
        bufferedMs = 0
        return confirm({ type: 'input_audio_buffer.cleared' })
      case 'conversation.item.create':
        return create(event)
      case 'conversation.item.truncate':
        return truncate(event)
      case 'conversation.item.delete':
        if (indexOf(event.item_id) < 0) return missing(event.item_id)
        items.splice(indexOf(event.item_id), 1)
        return confirm({ type: 'conversation.item.deleted', item_id: event.item_id })
      case 'response.create':
        return respond()
      case 'response.cancel':
        if (responding && (event.response_id ?? responding) === responding)
          return finish('cancelled', { reason: 'client_cancelled' })
        return ['response_cancel_not_active', 'There is no active response']
      default:
        return ['invalid_value', `The mock does not take ${event.type}`]
    }
  }

  function receive(event: Wire.RealtimeClientEvent): void {
    const [code, message] = handle(event) ?? []
    if (message === undefined) return
    errors.push(message)
    emit({ type: 'error', error: { type: 'invalid_request_error', code, message, event_id: event.event_id } })
  }

  emit({ type: 'session.created', session })
  return { items, errors, receive }
}
