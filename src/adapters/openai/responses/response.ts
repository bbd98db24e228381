import { providerError } from '../../errors.ts'
import type { EventHandler } from '../../events.ts'
import type { Fields } from '../../provider.ts'
import type { OpenCall, Reply } from '../../reply.ts'
import { readUsage, type Counts } from '../usage.ts'

interface Part {
  text?: string
  refusal?: string
}

interface Item extends Fields {
  type: string
  id?: string
  status?: string
  call_id?: string
  name?: string
  namespace?: string
  arguments?: string
  phase?: string | null
  content?: Part[] | null
  summary?: Part[] | null
}

interface Outcome {
  status?: string
  model?: string
  output?: Item[] | null
  usage?: Counts | null
  error?: unknown
  incomplete_details?: { reason?: string } | null
}

interface Event {
  type?: string
  output_index?: number
  item_id?: string
  item?: Item
  delta?: string
  arguments?: string
  response?: Outcome
  error?: unknown
}

/** One output item. Some servers stream it, some send it only when it is done, and some only in the last event. */
interface Slot {
  item?: Item
  call?: OpenCall
  hasStreamed?: boolean
  isDone?: boolean
}

export function readEvents(reply: Reply): EventHandler<Event> {
  const slots = new Map<number | string | undefined, Slot>()
  const all = new Set<Slot>()
  let newest: Slot | undefined
  let openItems = 0
  let hasReasoning = false
  let hasText = false

  /** By position where there is one, since some servers give an item a new id in every event. */
  function slotOf({ output_index, item_id, item }: Event, isNew = false): Slot {
    const key = output_index ?? item_id ?? item?.id
    let slot = isNew ? undefined : slots.get(key)
    if (!slot) slots.set(key, (slot = newest = {}))
    return slot
  }

  function open(slot: Slot, item: Item): void {
    if (!all.has(slot)) {
      if (openItems++ === 0) reply.closeCalls()
      all.add(slot)
    }
    slot.item = item
    hasReasoning ||= item.type === 'reasoning'
    if (item.type === 'function_call' && item.name) slot.call ??= reply.openCall(item.call_id ?? item.id, item.name)
  }

  /** The whole arguments outrank their pieces. */
  function setArguments(call: OpenCall | undefined, whole: string | undefined): void {
    if (!call || !whole) return
    if (whole.startsWith(call.text)) reply.input(call, whole.slice(call.text.length))
    else call.text = whole
  }

  function close(slot: Slot, item: Item): void {
    if (slot.isDone) return
    open(slot, item)
    slot.isDone = true
    openItems--
    if (item.type === 'function_call') {
      if (!slot.call) return
      setArguments(slot.call, item.arguments)
      slot.call.isCut = item.status === 'incomplete'
      const itemFields = fieldsOf(item)
      if (itemFields) slot.call.opaque = { itemFields }
    } else if (item.type === 'message') {
      for (const { text, refusal } of slot.hasStreamed ? [] : (item.content ?? [])) {
        addText(text)
        addRefusal(refusal)
      }
      const itemFields = fieldsOf(item)
      if (itemFields) reply.opaque({ itemFields })
    } else {
      const parts =
        item.type === 'reasoning' && !slot.hasStreamed ? [...(item.summary ?? []), ...(item.content ?? [])] : []
      for (const { text } of parts) reply.reasoning(text)
      reply.opaque(slot === newest ? { item } : { item, late: true })
    }
  }

  /** What goes back with a message or a call. Its id ties it to the reasoning before it. */
  function fieldsOf({ id, phase, namespace }: Item): Fields | undefined {
    const known = Object.entries({ id: hasReasoning && id, phase, namespace }).filter(([, value]) => value)
    return known.length > 0 ? Object.fromEntries(known) : undefined
  }

  function addText(piece: string | undefined): void {
    hasText ||= Boolean(piece)
    reply.text(piece)
  }

  function addRefusal(piece: string | undefined): void {
    if (piece) reply.refusal = (reply.refusal ?? '') + piece
  }

  function conclude(type: string, { status, model, output, usage, error, incomplete_details }: Outcome): void {
    reply.model = model ?? reply.model
    if (usage) reply.usage = readUsage(usage)
    if (type === 'response.failed' || status === 'failed' || status === 'cancelled') {
      throw providerError(error ?? `The response ended with the status "${status ?? 'failed'}"`)
    }
    const seen = [...all]
    for (const item of output ?? []) {
      const at = seen.findIndex((slot) => slot.item?.type === item.type)
      if (at >= 0) close(seen.splice(at, 1)[0]!, item)
      else if (item.type === 'function_call' || all.size === 0 || !all.has(newest!) || !hasText) {
        close((newest = { hasStreamed: item.type === 'message' ? hasText : slots.size > 0 }), item)
      }
    }
    const isIncomplete = type === 'response.incomplete' || status === 'incomplete'
    if (isIncomplete) reply.reason = incomplete_details?.reason === 'content_filter' ? 'refusal' : 'max_tokens'
    reply.isComplete = true
  }

  function streamed(event: Event): string | undefined {
    if (event.delta) slotOf(event).hasStreamed = true
    return event.delta
  }

  return {
    event(event, name) {
      const type = event.type ?? name
      switch (type) {
        case 'response.output_text.delta':
          return addText(streamed(event))
        case 'response.reasoning_summary_text.delta':
        case 'response.reasoning_text.delta':
        case 'response.reasoning.delta':
          return reply.reasoning(streamed(event))
        case 'response.refusal.delta':
          return addRefusal(streamed(event))
        case 'response.function_call_arguments.delta': {
          const { call } = slotOf(event)
          return call && reply.input(call, event.delta)
        }
        case 'response.function_call_arguments.done':
          return setArguments(slotOf(event).call, event.arguments)
        case 'response.output_item.added':
          return open(slotOf(event, true), event.item!)
        case 'response.output_item.done':
          return close(slotOf(event), event.item!)
        case 'response.completed':
        case 'response.done':
        case 'response.incomplete':
        case 'response.failed':
          return conclude(type, event.response ?? {})
        case 'error':
        case 'response.error':
          throw providerError(event)
        case undefined:
          if (event.error) throw providerError(event)
      }
    },
  }
}
