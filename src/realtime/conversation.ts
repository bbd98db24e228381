/** The conversation, and the server's copy of it. */
import type { ModelRequest } from 'it-harness'
import { extended, retold, toEntries, type Entry } from './entries.ts'
import type { Config } from './options.ts'
import { newId, type ClientEvent } from './wire.ts'

/** An entry that the server has, as one item or several. */
export interface Held {
  entry: Entry
  ids: string[]
}

export interface Conversation {
  /** What the model should know. It outlives the socket. */
  entries: Entry[]
  /** Takes in a request's messages. With a `session` they are the whole conversation. */
  admit(request: ModelRequest): void
  /** Notes what the server has put at the end of its copy. */
  hold(held: Held): void
  /** Notes that the server has refused an item, or with no id that it has nothing. */
  forget(id?: string): void
  /** The events that make the server's copy match. From here on they count as sent. */
  changes(): ClientEvent[]
}

export function deletion(id: string): ClientEvent {
  return { type: 'conversation.item.delete', event_id: newId('tidy'), item_id: id }
}

export function createConversation(config: Config): Conversation {
  let held: Held[] = []
  let session: string | undefined

  function admit({ messages, params }: ModelRequest): void {
    const given = toEntries(messages, config)
    const isRetold = messages[0]?.role === 'user' && messages.some(({ role }) => role === 'assistant')
    const known = session === undefined && params.session === undefined ? conversation.entries : []
    session = params.session
    if (given.length > 0) conversation.entries = (isRetold ? retold : extended)(known, given)
  }

  /** For each entry, the server's copy of it, where there is one in the right order. */
  function match(): (Held | undefined)[] {
    const places = new Map<string, number[]>()
    for (let at = held.length - 1; at >= 0; at--) {
      const { key } = held[at]!.entry
      if (!places.get(key)?.push(at)) places.set(key, [at])
    }
    let next = 0
    return conversation.entries.map(({ key }) => {
      const candidates = places.get(key) ?? []
      while (candidates.at(-1)! < next) candidates.pop()
      if (candidates.length === 0) return undefined
      next = candidates.pop()! + 1
      return held[next - 1]
    })
  }

  function changes(): ClientEvent[] {
    const matches = match()
    const kept = new Set(matches)
    const events = held.flatMap((each) => (kept.has(each) ? [] : each.ids.map(deletion)))
    const lastKept = matches.findLastIndex(Boolean)
    held = []
    conversation.entries.forEach((entry, at) => {
      if (matches[at]) return void held.push(matches[at])
      if (!entry.item) return
      const id = newId('item')
      const place = at < lastKept && { previous_item_id: held.at(-1)?.ids.at(-1) ?? 'root' }
      events.push({ type: 'conversation.item.create', event_id: id, ...place, item: { id, ...entry.item } })
      held.push({ entry, ids: [id] })
    })
    return events
  }

  const conversation: Conversation = {
    entries: [],
    admit,
    hold(added) {
      if (added.ids.length > 0) held.push(added)
    },
    forget: (id) => void (held = id === undefined ? [] : held.filter(({ ids }) => !ids.includes(id))),
    changes,
  }
  return conversation
}
