/** A request body as JSON text. */
import { stringifyVerbatim, Verbatim } from '../frames/verbatim.ts'
import type { Fields } from './provider.ts'

/** The field that holds the conversation, in each protocol. */
const LISTS = ['messages', 'input', 'contents']

export function conversationIn(body: Fields): unknown[] {
  return LISTS.map((name) => body[name]).find((value) => Array.isArray(value)) ?? []
}

/** Without their brackets. Unlike `join`, adding strings copies no text. */
export function encodeItems(items: readonly unknown[]): string {
  let json = ''
  for (const item of items) {
    json += (json === '' ? '' : ',') + (item instanceof Verbatim ? item.text : stringifyVerbatim(item ?? null))
  }
  return json
}

export function encodeBody(body: Fields): string {
  const conversation = conversationIn(body)
  let json = ''
  for (const [name, value] of Object.entries(body)) {
    const field =
      value === conversation ? `[${encodeItems(conversation)}]` : (JSON.stringify(value) as string | undefined)
    if (field !== undefined) json += `${json === '' ? '' : ','}${JSON.stringify(name)}:${field}`
  }
  return `{${json}}`
}
