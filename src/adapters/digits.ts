/** A number that JavaScript would round travels as text, so that it reaches the tool and the provider as written. */
import { isExactNumber, parseExact } from '../frames/json.ts'
import type { ToolCall } from '../frames/messages.ts'

export type ToJson = (value: unknown) => string

/** Most servers send arguments as a string, which parsing the event leaves alone. Some send an object. */
const OBJECT_ARGUMENTS = /"(?:arguments|input|args)": ?\{\s*"/

/** An event, and the function that writes a part of it back as JSON with the digits that it came with. */
export function parseEvent(data: string): [event: unknown, toJson: ToJson] {
  if (!OBJECT_ARGUMENTS.test(data)) return [JSON.parse(data), JSON.stringify]
  const { value, inexact } = parseExact(data)
  const quoted = new Set(inexact.map((digits) => `"${digits}"`))
  const unquote = (text: string): string => (quoted.has(text) ? text.slice(1, -1) : text)
  return [value, (part) => JSON.stringify(part).replace(/"[^"\\]*(?:\\.[^"\\]*)*"(?: ?:)?/g, unquote)]
}

/** A repaired call's arguments as JSON text. */
export function argumentsOf({ input, malformed }: ToolCall): string {
  return malformed ?? JSON.stringify(input)
}

type Reviver = (key: string, value: unknown, context: { source?: string }) => unknown

/**
 * JSON text as a value for a library that writes the JSON itself. Long numbers stay numbers where Node has
 * `JSON.rawJSON`, which is from version 21. Before that they become strings.
 */
export function toExactValue(json: string): unknown {
  const { parse, rawJSON } = JSON as { parse(text: string, revive: Reviver): unknown; rawJSON?(text: string): unknown }
  if (!rawJSON) return parseExact(json).value
  return parse(json, (_, value, { source }) =>
    typeof value === 'number' && !isExactNumber(source!) ? rawJSON(source!) : value,
  )
}

/** How often a `Verbatim` has been written, which tells whether a value holds one. */
let written = 0

/** JSON text inside a request body. */
export class Verbatim {
  readonly text: string

  constructor(text: string) {
    this.text = text
  }

  toJSON(): unknown {
    written++
    return toExactValue(this.text)
  }
}

/** Like `JSON.stringify`, but a `Verbatim` is written as it stands. */
export function stringifyVerbatim(body: unknown): string {
  const before = written
  const plain = JSON.stringify(body)
  if (written === before) return plain
  const mark = crypto.randomUUID()
  const texts: string[] = []
  const json = JSON.stringify(body, function (this: Record<string, unknown>, key, value: unknown) {
    const own = this[key]
    return own instanceof Verbatim ? (texts.push(own.text), mark) : value
  })
  return json.replaceAll(`"${mark}"`, () => texts.shift()!)
}

/** A repaired call's arguments for a body that holds them as an object. */
export function inputOf({ input, malformed }: ToolCall): unknown {
  return malformed === undefined ? input : new Verbatim(malformed)
}
