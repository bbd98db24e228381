/** Puts placeholders in the place of values, in a request and in the notes that a layer inside may add to it. */
import type { ModelRequest } from '../core/request.ts'
import type { Run } from '../core/types.ts'
import { perMessage } from '../frames/derived.ts'
import type { Message } from '../frames/messages.ts'
import { SESSION_NOTES } from '../parts/scope-keys.ts'
import { isDeepEqual } from '../platform/equal.ts'
import { mapContent, mapData, type TextChange } from '../stages/map-text.ts'
import { literalReplacer } from './literals.ts'

/** How far back a new value is looked for in messages that were sent before it was found. */
const LOOK_BACK_CHARS = 200_000

/** The placeholder of each value, and the index of the first message that holds it (-1 for the system prompt). */
export type Placeholders = Map<string, { placeholder: string; since: number }>

/** A message as it was last sent. */
interface Form {
  message: Message
  index: number
  chars: number
  used: Map<string, string>
  /** Tells whether values have been found since. */
  known: string
}

export type Hide = (
  request: ModelRequest,
  placeholders: Placeholders,
  run: Run | undefined,
) => [ModelRequest, Run | undefined]

/** A value that was found once is hidden everywhere, also where its detector would not know it. */
export function createHide(): Hide {
  const forms = perMessage((): { last?: Form } => ({}))

  return ({ messages, params }, placeholders, run) => {
    const replace = literalReplacer(placeholders.keys())
    const known = `${placeholders.size} ${[...placeholders.keys()].at(-1)}`
    const all: TextChange = (text) => replace(text, (value) => placeholders.get(value)!.placeholder)

    function makeForm(given: Message, index: number): Form {
      const used = new Map<string, string>()
      let chars = 0
      const knownBefore =
        (limit: number): TextChange =>
        (text) => {
          chars += text.length
          return replace(text, (value) => {
            const { placeholder, since } = placeholders.get(value)!
            used.set(value, placeholder)
            return since < limit ? placeholder : value
          })
        }
      const message = mapMessage(given, knownBefore(Infinity), knownBefore(index))
      return { message, index, chars, used, known }
    }

    function isRight({ used }: Form): boolean {
      for (const [value, placeholder] of used) if (placeholders.get(value)?.placeholder !== placeholder) return false
      return true
    }

    const hidden = [...messages]
    for (let index = messages.length - 1, chars = 0; index >= 0; index--) {
      const entry = forms(messages[index]!)
      const { last } = entry
      if (last?.index !== index || !isRight(last) || (last.known !== known && chars < LOOK_BACK_CHARS)) {
        const form = makeForm(messages[index]!, index)
        entry.last = last && isDeepEqual(last.message, form.message) ? { ...form, message: last.message } : form
      }
      hidden[index] = entry.last!.message
      chars += entry.last!.chars
    }

    // A note, such as a summary, may have been stored with real values. What looks like a placeholder there is one.
    const inNote: TextChange = (text) =>
      replace(text, (value) => {
        const { placeholder } = placeholders.get(value)!
        return placeholder.startsWith('[LITERAL_') ? value : placeholder
      })
    const notes = SESSION_NOTES.get(run)
    const { system, systemSuffix } = params
    const prompt = {
      system: typeof system === 'string' ? all(system) : mapContent(system, all),
      systemSuffix: systemSuffix && all(systemSuffix),
    }
    return [
      { messages: hidden, params: { ...params, ...prompt } },
      notes ? SESSION_NOTES.provide(run, { ...notes, get: (name) => mapNote(notes.get(name), inNote) }) : run,
    ]
  }
}

/** Only its words: a count or a digest that happens to hold a value must stay as it is. */
function mapNote(note: unknown, change: TextChange): unknown {
  return mapData(note, (text) => (/^[\da-f]{20,}(\.\w+)?$|^\d{1,6}$/.test(text) ? text : change(text)))
}

/** Signed reasoning must go back as the model wrote it: with the placeholders that it had then, and no others. */
export function mapMessage(message: Message, change: TextChange, changeSigned: TextChange): Message {
  const content = message.content.map((block) => {
    if (block.type === 'tool_result') return mapContent(block, (text) => mapJsonText(text, change))
    if (block.type !== 'reasoning') return mapContent(block, change)
    return { ...block, text: (block.opaque === undefined ? change : changeSigned)(block.text) }
  })
  if (message.role !== 'assistant') return { ...message, content } as Message
  // These are for readers, and no model is sent them.
  const { sources: _, hosted: __, logprobs: ___, ...rest } = message
  return { ...rest, content } as Message
}

/** A result is often JSON made text. Read as text, the "n" of a "\n" would pass for the start of an address. */
function mapJsonText(text: string, change: TextChange): string {
  if (!/^\s*[[{]/.test(text) || !text.includes('\\')) return change(text)
  return text.replace(/"([^"\\\n]*(?:\\.?[^"\\\n]*)*)"?|[^"]+/g, (token, escaped?: string) => {
    const decoded = escaped === undefined ? undefined : decode(escaped)
    if (decoded === undefined) return change(token)
    const changed = change(decoded)
    return changed === decoded ? token : JSON.stringify(changed)
  })
}

function decode(escaped: string): string | undefined {
  try {
    return JSON.parse(`"${escaped}"`) as string
  } catch {
    return undefined
  }
}
