/** A number that JavaScript would round travels as text, so that it reaches the tool and the provider as written. */
import { parseExact } from '../frames/json.ts'
import type { ToolCall } from '../frames/messages.ts'
import { Verbatim } from '../frames/verbatim.ts'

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

/** A repaired call's arguments for a body that holds them as an object. */
export function inputOf({ input, malformed }: ToolCall): unknown {
  return malformed === undefined ? input : new Verbatim(malformed)
}
