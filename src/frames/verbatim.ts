/** Writes JSON with numbers that JavaScript cannot hold. */
import { isExactNumber, parseExact } from './json.ts'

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

/** JSON text inside a body. */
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
