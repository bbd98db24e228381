import { argumentsIn, formOf, isClientCall, type CallType } from '../../../wire/responses-calls.ts'
import { failure, providerError } from '../../errors.ts'
import type { EventHandler } from '../../events.ts'
import type { Fields } from '../../provider.ts'
import type { OpenCall, Reply } from '../../reply.ts'
import { readAnnotation, readLogprobs } from '../extras.ts'
import { readUsage } from '../usage.ts'
import type { Event, Item, Outcome } from './events.ts'
import { readHostedItems } from './hosted.ts'

/** One output item. Some servers stream it, some send it only when it is done, and some only in the last event. */
interface Slot {
  item: Item
  call?: OpenCall
  hasStreamed?: boolean
  isDone?: boolean
  /** For each part of a message: where its text begins in the reply, and what has been read of it. */
  parts: { base: number; annotations: number; hasLogprobs?: boolean }[]
}

/** Items that wait for an answer which no tool here can give. */
const UNANSWERABLE = ['computer_call', 'local_shell_call', 'mcp_approval_request']

export function readEvents(reply: Reply): EventHandler<Event> {
  const slots: Slot[] = []
  const byKey = new Map<number | string | undefined, Slot>()
  /** The types of item whose pieces came with no item announced for them. */
  const unannounced = new Set<string>()
  const showHosted = readHostedItems(reply.extras)
  let openItems = 0
  let hasReasoning = false

  /** Servers omit, reuse and change both position and id. Where the two disagree, an id that is known decides. */
  function find({ output_index, item_id, item }: Event): Slot | undefined {
    const id = item?.call_id ?? item_id ?? item?.id
    const placed = byKey.get(output_index)
    if (placed && (placed.item.id === id || placed.item.call_id === id)) return placed
    return byKey.get(id) ?? placed ?? slots.at(-1)
  }

  function open(item: Item, index?: number): Slot {
    if (openItems++ === 0) reply.closeCalls()
    const slot: Slot = { item, parts: [] }
    slots.push(slot)
    for (const key of [index, item.id, item.call_id]) if (key !== undefined) byKey.set(key, slot)
    update(slot, item)
    return slot
  }

  function update(slot: Slot, item: Item): void {
    slot.item = item
    hasReasoning ||= item.type === 'reasoning'
    if (item.name && isClientCall(item)) slot.call ??= reply.openCall(item.call_id ?? item.id, item.name)
  }

  /** The call of a tool that the provider defines has no name, so it gets that of the request's tool of its type. */
  function nameFor(type: CallType): string | undefined {
    const { tool, isNamed } = formOf(type)
    return isNamed
      ? undefined
      : (reply.params.tools?.find(({ native }) => native?.responses?.type === tool)?.name ?? tool)
  }

  function closeMessage(slot: Slot, hasStreamed: boolean): void {
    for (const [index, { text, refusal, annotations, logprobs }] of (slot.item.content ?? []).entries()) {
      // Text that came with no item announced for it has just ended.
      const base = reply.extras.position() - (hasStreamed ? (text?.length ?? 0) : 0)
      const part = slot.parts[index] ?? { base: Math.max(0, base), annotations: 0, hasLogprobs: hasStreamed }
      if (!hasStreamed) reply.text(text)
      if (!hasStreamed) addRefusal(refusal)
      if (!part.hasLogprobs) readLogprobs(reply, logprobs)
      for (const each of annotations?.slice(part.annotations) ?? []) readAnnotation(reply, each, part.base)
    }
  }

  function close(slot: Slot, item: Item): void {
    if (slot.isDone) return
    update(slot, item)
    slot.isDone = true
    openItems--
    const hasStreamed = slot.hasStreamed || unannounced.has(item.type)
    if (UNANSWERABLE.includes(item.type)) {
      throw failure('invalid_request', `The model waits for an answer to its ${item.type}, which no tool can give`)
    } else if (isClientCall(item)) {
      slot.call ??= reply.openCall(item.call_id ?? item.id, nameFor(item.type))
      reply.wholeInput(slot.call, argumentsIn(item))
      slot.call.isCut = item.status === 'incomplete'
      const itemFields = item.type === 'function_call' ? fieldsOf(item) : { ...fieldsOf(item), type: item.type }
      if (itemFields) slot.call.opaque = { itemFields }
    } else if (item.type === 'message') {
      closeMessage(slot, hasStreamed)
      const itemFields = fieldsOf(item)
      if (itemFields) reply.opaque({ itemFields })
    } else {
      const parts = item.type === 'reasoning' && !hasStreamed ? [...(item.summary ?? []), ...(item.content ?? [])] : []
      for (const { text } of parts) reply.reasoning(text)
      reply.opaque({ ...showHosted(item), ...(slot !== slots.at(-1) && { late: true }) })
    }
  }

  /** What goes back with a message or a call. Its id ties it to the reasoning before it. */
  function fieldsOf({ id, phase, namespace }: Item): Fields | undefined {
    const known = Object.entries({ id: hasReasoning && id, phase, namespace }).filter(([, value]) => value)
    return known.length > 0 ? Object.fromEntries(known) : undefined
  }

  function finishItem(event: Event, item: Item): void {
    const slot = find(event)
    const isRepeat = slot?.item.id === item.id && slot?.item.call_id === item.call_id
    close(slot?.item.type === item.type && (!slot.isDone || isRepeat) ? slot : open(item, event.output_index), item)
  }

  /** The last event repeats all the items. It completes those that are open, and adds the types that never came. */
  function catchUp(output: Item[]): void {
    const seen = new Set(slots.map(({ item }) => item.type))
    const unfinished = slots.filter(({ isDone }) => !isDone)
    for (const item of output) {
      const slot = unfinished.find(
        (each) => !each.isDone && each.item.type === item.type && each.item.call_id === item.call_id,
      )
      if (slot || !seen.has(item.type)) close(slot ?? open(item), item)
    }
  }

  function addRefusal(piece: string | undefined): void {
    if (piece) reply.refusal = (reply.refusal ?? '') + piece
  }

  function conclude(type: string, { id, status, model, output, usage, error, incomplete_details }: Outcome): void {
    reply.extras.responseId = id
    reply.model = model ?? reply.model
    if (usage) reply.usage = readUsage(usage)
    if (type === 'response.failed' || status === 'failed' || status === 'cancelled') {
      throw providerError(error ?? `The response ended with the status "${status ?? 'failed'}"`)
    }
    catchUp(output ?? [])
    const isIncomplete = type === 'response.incomplete' || status === 'incomplete'
    if (isIncomplete) reply.reason = incomplete_details?.reason === 'content_filter' ? 'refusal' : 'max_tokens'
    if (isIncomplete && hasReasoning) reply.opaque({ unfinished: true })
    reply.isComplete = true
  }

  function streamed(event: Event, type: 'message' | 'reasoning'): string | undefined {
    if (!event.delta) return undefined
    const slot = find(event)
    if (slot?.item.type === type) slot.hasStreamed = true
    else unannounced.add(type)
    if (slot?.item.type === 'message') {
      const part = (slot.parts[event.content_index ?? 0] ??= { base: reply.extras.position(), annotations: 0 })
      part.hasLogprobs ||= Boolean(event.logprobs?.length)
    }
    readLogprobs(reply, event.logprobs)
    return event.delta
  }

  function annotate(event: Event): void {
    const slot = find(event)
    if (slot?.item.type !== 'message') return readAnnotation(reply, event.annotation!, 0)
    // Without the text, its place is not known yet. The finished item repeats it.
    const part = slot.parts[event.content_index ?? 0]
    if (!part || slot.isDone) return
    part.annotations++
    readAnnotation(reply, event.annotation!, part.base)
  }

  return {
    event(event, name) {
      const type = event.type ?? name
      switch (type) {
        case 'response.output_text.delta':
          return reply.text(streamed(event, 'message'))
        case 'response.reasoning_summary_text.delta':
        case 'response.reasoning_text.delta':
        case 'response.reasoning.delta':
          return reply.reasoning(streamed(event, 'reasoning'))
        case 'response.output_text.annotation.added':
          return annotate(event)
        case 'response.refusal.delta':
          return addRefusal(streamed(event, 'message'))
        case 'response.function_call_arguments.delta': {
          const call = find(event)?.call
          return call && reply.input(call, event.delta)
        }
        case 'response.function_call_arguments.done': {
          const call = find(event)?.call
          return call && reply.wholeInput(call, event.arguments)
        }
        case 'response.output_item.added':
          return void open(event.item!, event.output_index)
        case 'response.output_item.done':
          return finishItem(event, event.item!)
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
