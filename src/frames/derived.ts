/** What is derived from a message is derived once, so that a round's work follows what is new in it. */
import type { Message } from './messages.ts'

/** A conversation of fewer messages is quicker to go through again than to remember. */
const SHORT = 6

/**
 * Remembers what `derive` gives for each message object. Messages are meant to be immutable, but one that was edited
 * in place is derived again: the check compares its fields, and reads no text.
 *
 * @example
 * const tokensOf = perMessage((message) => countTokens(textOf(message)))
 */
export function perMessage<Value, Subject extends object = Message>(
  derive: (message: Subject) => Value,
): (message: Subject) => Value {
  const known = new WeakMap<Subject, { value: Value; fields: unknown[] }>()
  return (message) => {
    const entry = known.get(message)
    if (entry && isUnchanged(entry.fields)) return entry.value
    const value = derive(message)
    known.set(message, { value, fields: listFields(message, []) })
    return value
  }
}

/** `messages.map(perMessage(derive))`, with one check for all that the last call on the conversation had too. */
export function mapMessages<Value>(derive: (message: Message) => Value): (messages: readonly Message[]) => Value[] {
  const valueOf = perMessage(derive)
  /** By the first message. `ends` has the length of `fields` after each message. */
  const known = new WeakMap<Message, { seen: Message[]; values: Value[]; ends: number[]; fields: unknown[] }>()
  return (messages) => {
    if (messages.length < SHORT) return messages.map(valueOf)
    if (!known.has(messages[0]!)) known.set(messages[0]!, { seen: [], values: [], ends: [], fields: [] })
    const { seen, values, ends, fields } = known.get(messages[0]!)!
    let at = sharedStart(seen, messages)
    fields.length = ends[at - 1] ?? 0
    if (!isUnchanged(fields)) at = fields.length = 0
    seen.length = values.length = ends.length = at
    for (const message of messages.slice(at)) {
      values.push(valueOf(message))
      ends.push(listFields(message, fields).length)
      seen.push(message)
    }
    return values.slice()
  }
}

/**
 * Adds each object of a value to a flat list, by which `isUnchanged` can tell later whether any was edited: the object,
 * its size, and then its items, or its keys and values.
 */
export function listFields(value: unknown, fields: unknown[]): unknown[] {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return fields
  const start = fields.push(value, 0)
  if (Array.isArray(value)) for (const item of value) fields.push(item)
  else for (const key in value) fields.push(key, (value as Record<string, unknown>)[key])
  const end = fields.length
  fields[start - 1] = end - start
  for (let at = start; at < end; at++) if (typeof fields[at] === 'object') listFields(fields[at], fields)
  return fields
}

/** It runs over the whole history in each round, so it is one loop that calls nothing. */
export function isUnchanged(fields: unknown[]): boolean {
  for (let at = 0; at < fields.length;) {
    const value = fields[at++] as Record<string, unknown>
    const end = (fields[at++] as number) + at
    if (Array.isArray(value)) {
      for (let index = 0; index < value.length; index++) if (fields[at++] !== value[index]) return false
    } else {
      for (const key in value) if (fields[at++] !== key || fields[at++] !== value[key]) return false
    }
    if (at !== end) return false
  }
  return true
}

/** How many items two lists begin with that are the same objects. */
export function sharedStart(a: readonly unknown[], b: readonly unknown[]): number {
  const length = Math.min(a.length, b.length)
  let at = 0
  while (at < length && a[at] === b[at]) at++
  return at
}

/**
 * A `reduce` over a conversation that goes on from where an earlier call on the same messages had got to.
 * `step` must not change the state that it is given.
 */
export function scanMessages<State>(
  initial: State,
  step: (state: State, message: Message, previous: Message | undefined) => State,
): (messages: readonly Message[]) => State {
  /** By the first message: the latest conversation that began with it, and the state after each of its messages. */
  const scans = new WeakMap<Message, { seen: Message[]; states: State[] }>()
  return (messages) => {
    const first = messages[0]
    if (messages.length < SHORT || typeof first !== 'object' || first === null) {
      return messages.reduce((state, message, at) => step(state, message, messages[at - 1]), initial)
    }
    let scan = scans.get(first)
    if (!scan) scans.set(first, (scan = { seen: [], states: [] }))
    const { seen, states } = scan
    let at = sharedStart(seen, messages)
    if (at < messages.length) seen.length = states.length = at
    for (; at < messages.length; at++) {
      states.push(step(at > 0 ? states[at - 1]! : initial, messages[at]!, messages[at - 1]))
      seen.push(messages[at]!)
    }
    return states[messages.length - 1]!
  }
}
