/** One response, from the server's events to what the conversation keeps of it. */
import { parseJson, providerFailure, text, toolCall, toolInput } from 'it-harness'
import type { ErrorContent, Frame, StopReason, Usage } from 'it-harness'
import { deletion, type Held } from './conversation.ts'
import { assistantEntry, callEntry } from './entries.ts'
import { BYTES_PER_MS, type Config } from './options.ts'
import { createPlayback, type Playback } from './playback.ts'
import type { Socket } from './socket.ts'
import { newId, usageIn, type ServerEvent, type WireItem } from './wire.ts'

export interface Outcome {
  /** `'aborted'` when it was cancelled. */
  reason: StopReason
  failure?: ErrorContent
}

export interface Reply {
  /** Known from `response.created` on. */
  id?: string
  /** `offered` is a response that the server began, until a turn takes it. Nobody reads one that is `released`. */
  state: 'offered' | 'taken' | 'released'
  /** The server will send no more of it. */
  isOver: boolean
  outcome?: Outcome
  /** Whoever reports it removes it. */
  usage?: Usage
  readonly socket: Socket
  readonly items: Playback[]
  add(event: ServerEvent): void
  /** Ends a reply that was read whole, and gives what the server has of it. */
  finish(): Held[]
  /** Stops it, and cuts the server's copy down to what was heard. `lastWords` were heard but not yet taken. */
  interrupt(): { kept: Held[]; lastWords: Frame[]; heardMs: number }
}

export function createReply(config: Config, socket: Socket, state: Reply['state']): Reply {
  const items: Playback[] = []
  let unheard: string[] = []

  function itemFor(id = ''): Playback {
    const known = items.findLast((each) => each.id === id)
    if (known) return known
    if (reply.state === 'released') unheard.push(id)
    items.push(createPlayback(id, config.format))
    return items.at(-1)!
  }

  function complete({ id, type, status, call_id, name = '', arguments: json = '' }: WireItem): void {
    const item = itemFor(id)
    item.isComplete = true
    // A call that was cut short never runs.
    if (type !== 'function_call' || item.call || (status ?? 'completed') !== 'completed') return
    const input = json.trim() === '' ? {} : parseJson(json)
    item.call = { id: call_id ?? item.id, name, input: input ?? {}, ...(input === undefined && { malformed: json }) }
    item.addFrame(toolCall(item.call))
  }

  function addDelta({ type, item_id, delta }: ServerEvent): void {
    if (typeof delta !== 'string' || delta === '') return
    const item = itemFor(item_id)
    // Voice Live has the protocol's earlier names, which lack `output_`.
    const kind = type.replace(/^response\.(output_)?/, '')
    if (kind === 'audio.delta') item.addSound(delta)
    else if (kind === 'audio_transcript.delta') item.addTranscript(delta)
    else if (kind === 'text.delta') item.addFrame(text(delta))
    else if (kind === 'function_call_arguments.delta' && item.opened) item.addFrame(toolInput(item.opened, delta))
  }

  function outcomeOf({ status, status_details: details }: NonNullable<ServerEvent['response']>): Outcome {
    if (status === 'cancelled') return { reason: 'aborted' }
    if (status === 'incomplete') return { reason: details?.reason === 'content_filter' ? 'refusal' : 'max_tokens' }
    if (status !== 'failed') return { reason: items.some(({ call }) => call) ? 'tool_use' : 'end' }
    return {
      reason: 'error',
      failure: providerFailure(details?.error, { source: config.provider, secrets: config.secrets }),
    }
  }

  function add(event: ServerEvent): void {
    const { type, item, response = {} } = event
    if (type === 'response.output_item.added' && item) {
      itemFor(item.id).opened = item.call_id && item.name ? { id: item.call_id, name: item.name } : undefined
    } else if (type === 'response.output_item.done' && item) complete(item)
    else if (type === 'response.done') {
      response.output?.forEach(complete)
      for (const each of items) each.isComplete = true
      reply.isOver = true
      reply.usage = usageIn(event)
      reply.outcome ??= outcomeOf(response)
    } else addDelta(event)
    if (reply.state === 'released') tidy()
  }

  /** An item is deleted only once the server has stopped writing it. */
  function tidy(): void {
    for (const item of items) item.discard()
    if (reply.isOver) for (const id of unheard.splice(0)) socket.send(deletion(id))
  }

  function release(kept: Playback[]): Held[] {
    reply.state = 'released'
    unheard = items.filter((item) => !kept.includes(item)).map(({ id }) => id)
    tidy()
    const words = items.map(({ said }) => said).join('')
    const ids = kept.filter(({ call }) => !call).map(({ id }) => id)
    const entry = words === '' ? { key: newId('item') } : assistantEntry(words, config)
    return [
      ...(words !== '' || ids.length > 0 ? [{ entry, ids }] : []),
      ...kept.flatMap(({ id, call }) => (call ? [{ entry: callEntry(call), ids: [id] }] : [])),
    ]
  }

  function interrupt(): ReturnType<Reply['interrupt']> {
    const lastWords: Frame[] = []
    for (const item of items) for (let words; (words = item.takeHeardWords());) lastWords.push(words)
    if (!reply.isOver) socket.send({ type: 'response.cancel', event_id: newId('tidy'), response_id: reply.id })
    const heard = items.filter(({ heardBytes }) => heardBytes > 0)
    const msOf = ({ heardBytes }: Playback): number => Math.floor(heardBytes / BYTES_PER_MS[config.format])
    for (const item of heard) {
      if (item.isComplete && item.heardBytes === item.arrivedBytes && reply.outcome?.reason !== 'aborted') continue
      const cut = { item_id: item.id, content_index: 0, audio_end_ms: msOf(item) }
      socket.send({ type: 'conversation.item.truncate', event_id: newId('tidy'), ...cut })
    }
    // Only speech can be truncated. Text is deleted, and the next turn puts back the part that was read.
    return { kept: release(heard), lastWords, heardMs: heard.reduce((sum, item) => sum + msOf(item), 0) }
  }

  const finish = (): Held[] =>
    release(items.filter(({ call, said, heardBytes }) => call ?? (said !== '' || heardBytes > 0)))

  const reply: Reply = { state, isOver: false, socket, items, add, finish, interrupt }
  return reply
}
