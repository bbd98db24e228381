/** What is derived from a message is derived once, so that a round's work follows what is new in it. */
import type { Message } from './messages.ts'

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
    if (entry && matchFields(message, entry.fields, 0) === entry.fields.length) return entry.value
    const value = derive(message)
    known.set(message, { value, fields: listFields(message, []) })
    return value
  }
}

/** Adds all the parts of a value to a flat list, by which `matchFields` can tell later whether it has changed. */
export function listFields(value: unknown, fields: unknown[]): unknown[] {
  fields.push(value)
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return fields
  if (Array.isArray(value)) for (const item of value) listFields(item, fields)
  else for (const key in value) listFields((value as Record<string, unknown>)[key], (fields.push(key), fields))
  return fields
}

/** The place in `fields` after those of `value`, or -1 if they differ. */
export function matchFields(value: unknown, fields: unknown[], start: number): number {
  if (start < 0 || value !== fields[start]) return -1
  return typeof value === 'object' && value !== null ? matchParts(value, fields, start + 1) : start + 1
}

/** It runs over the whole history in each round, so a plain value costs no call. */
function matchParts(value: object, fields: unknown[], start: number): number {
  let at = start
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) at = matchFields(value[index], fields, at)
  } else if (!ArrayBuffer.isView(value)) {
    for (const key in value) {
      const part = (value as Record<string, unknown>)[key]
      if (fields[at++] !== key || fields[at++] !== part) return -1
      if (typeof part === 'object' && part !== null && (at = matchParts(part, fields, at)) < 0) return -1
    }
  }
  return at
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
    if (typeof first !== 'object' || first === null) return messages.reduce((s, m) => step(s, m, undefined), initial)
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
