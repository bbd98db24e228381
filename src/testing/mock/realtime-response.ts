/** A scripted reply as the events of the Realtime protocol. */
import type { RealtimeServerEvent } from 'openai/resources/realtime/realtime'
import type { RealtimeItem, RealtimeReply } from './realtime.ts'

type WithoutId<Event> = Event extends unknown ? Omit<Event, 'event_id'> : never

export type Emit = (event: WithoutId<RealtimeServerEvent>) => void

export const BYTES_PER_MS = 48
const WORD_MS = 100

function tone(): string {
  const samples = Int16Array.from(
    { length: WORD_MS * 24 },
    (_, at) => 8000 * Math.sin((2 * Math.PI * 440 * at) / 24_000),
  )
  return Buffer.from(samples.buffer).toString('base64')
}

/** Sends the items of a response. `add` puts one into the conversation. */
export function sendOutput(
  { text = '', calls = [] }: RealtimeReply,
  { id, isSpoken, isWhole }: { id: string; isSpoken: boolean; isWhole: boolean },
  emit: Emit,
  add: (item: Omit<RealtimeItem, 'id'>) => RealtimeItem,
): void {
  const place = { response_id: id, output_index: 0 }
  const words = text.match(/\s*\S+/g) ?? []
  if (words.length > 0) {
    const { id: item_id } = add({ kind: 'assistant', text, ...(isSpoken && { audioMs: words.length * WORD_MS }) })
    const item = { id: item_id, type: 'message' as const, role: 'assistant' as const, content: [] }
    const part = { ...place, item_id, content_index: 0 }
    const sound = tone()
    emit({ type: 'response.output_item.added', ...place, item })
    for (const delta of words) {
      emit({ type: isSpoken ? 'response.output_audio_transcript.delta' : 'response.output_text.delta', ...part, delta })
      if (isSpoken) emit({ type: 'response.output_audio.delta', ...part, delta: sound })
    }
    if (isWhole) emit({ type: 'response.output_item.done', ...place, item: { ...item, status: 'completed' } })
    place.output_index++
  }
  for (const { name, input = {} } of calls) {
    const call_id = `call_${crypto.randomUUID().slice(0, 8)}`
    const delta = JSON.stringify(input)
    const { id: item_id } = add({ kind: 'function_call', text: delta, callId: call_id })
    const item = { id: item_id, type: 'function_call' as const, name, call_id, arguments: '' }
    emit({ type: 'response.output_item.added', ...place, item })
    emit({ type: 'response.function_call_arguments.delta', ...place, item_id, call_id, delta })
    emit({ type: 'response.output_item.done', ...place, item: { ...item, arguments: delta, status: 'completed' } })
    place.output_index++
  }
}
