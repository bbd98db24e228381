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
    if (entry && isUnchanged(entry.fields)) return entry.value
    const value = derive(message)
    known.set(message, { value, fields: listFields(message, []) })
    return value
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

type Step<State> = (state: State, message: Message, previous: Message | undefined) => State

export interface ScanOptions {
  /** A message that was edited in place counts as new. That takes a pass over all the fields in each call. */
  seesEdits?: boolean
}

/**
 * A `reduce` over a conversation that goes on from where an earlier call on the same messages had got to.
 * `step` must not change the state that it is given.
 */
export function scanMessages<State>(
  initial: State,
  step: Step<State>,
  options?: ScanOptions,
): (messages: readonly Message[]) => State {
  const statesOf = followMessages(initial, step, options)
  return (messages) => (messages.length > 0 ? statesOf(messages)[messages.length - 1]! : initial)
}

/** `messages.map(perMessage(derive))`, with one check for all that the last call on the conversation had too. */
export function mapMessages(derive: (message: Message) => Message): (messages: readonly Message[]) => Message[] {
  const derived = perMessage(derive)
  const statesOf = followMessages<Message | undefined>(undefined, (_, message) => derived(message), { seesEdits: true })
  return (messages) => statesOf(messages).slice(0, messages.length) as Message[]
}

/** The latest conversation that began with some message. */
interface Scan<State> {
  seen: Message[]
  /** After each message: the state, and with `seesEdits` how many of `fields` there are. */
  states: State[]
  ends: number[]
  fields: unknown[]
}

/** Gives the state after each message. The list may go on past the last. */
function followMessages<State>(
  initial: State,
  step: Step<State>,
  { seesEdits }: ScanOptions = {},
): (messages: readonly Message[]) => State[] {
  const scans = new WeakMap<Message, Scan<State>>()
  return (messages) => {
    const first = messages[0]
    const known = scans.get(first!)
    const scan = known ?? { seen: [], states: [], ends: [], fields: [] }
    if (!known && typeof first === 'object' && first !== null) scans.set(first, scan)
    const { seen, states, ends, fields } = scan
    let at = sharedStart(seen, messages)
    if (seesEdits) {
      fields.length = ends[at - 1] ?? 0
      if (!isUnchanged(fields)) at = fields.length = 0
      ends.length = at
    }
    if (seesEdits || at < messages.length) seen.length = states.length = at
    for (; at < messages.length; at++) {
      states.push(step(at > 0 ? states[at - 1]! : initial, messages[at]!, messages[at - 1]))
      seen.push(messages[at]!)
      if (seesEdits) ends.push(listFields(messages[at], fields).length)
    }
    return states
  }
}
