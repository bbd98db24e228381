import { assertCalled, assertFunction } from '../core/checks.ts'
import { answer, requestFrames, type ModelRequest } from '../core/request.ts'
import type { Layer, Run } from '../core/types.ts'
import { aborted, createHarnessErrorFrame } from '../frames/errors.ts'
import type { Message } from '../frames/messages.ts'
import { systemBlocks } from '../frames/params.ts'
import { SESSION_NOTES } from '../parts/scope-keys.ts'
import { mapContent, mapData, type TextChange } from '../stages/map-text.ts'
import { rewrite } from '../stages/rewrite.ts'
import { literalSource, toRule } from '../stages/scanner.ts'
import { raceSignal } from '../streams/signals.ts'
import { personalData, type Detector } from './detectors.ts'

type Finder = (text: string) => readonly string[] | Promise<readonly string[]>
type Finding = [kind: string, value: string]

/** The placeholder of each value, and the index of the first message that holds it (-1 for the system prompt). */
type Placeholders = Map<string, { placeholder: string; since: number }>

/**
 * A model layer. The model sees placeholders such as `[EMAIL_1]`, and everything outside the layer sees real values.
 * They are numbered in order of appearance, so a conversation gives the same ones each time, and nothing is stored.
 */
export function mask(detectors: Readonly<Record<string, Detector>> = personalData): Layer {
  assertCalled(detectors, 'mask')
  const finders = Object.entries(detectors).map(([name, detector]) => toFinder(name, detector))
  const shape = new RegExp(`\\[(?:${['LITERAL', ...finders.map(([kind]) => kind)].join('|')})_\\d{1,9}\\]`)
  // Text that already looks like a placeholder is masked too, or it would come back as someone else's value.
  finders.push(toFinder('literal', shape))
  const rules = [toRule(shape)]
  const searched = new WeakMap<Message, Finding[]>()

  async function search(message: Message): Promise<Finding[]> {
    const texts = new Set<string>()
    mapMessage(message, (text) => (texts.add(text), text), keep)
    const found: Finding[][] = []
    for (const text of texts) {
      for (const [kind, find] of finders) found.push((await find(text)).map((value) => [kind, value]))
    }
    const findings = found.flat().filter(([, value]) => value !== '')
    searched.set(message, findings)
    return findings
  }

  async function assign({ messages, params }: ModelRequest): Promise<Placeholders> {
    const placeholders: Placeholders = new Map()
    const counts = new Map<string, number>()
    const prompt: Message = { role: 'user', content: [params.system, params.systemSuffix].flatMap(systemBlocks) }
    for (const [index, message] of [prompt, ...messages].entries()) {
      for (const [kind, value] of searched.get(message) ?? (await search(message))) {
        if (placeholders.has(value)) continue
        counts.set(kind, (counts.get(kind) ?? 0) + 1)
        placeholders.set(value, { placeholder: `[${kind}_${counts.get(kind)}]`, since: index - 1 })
      }
    }
    return placeholders
  }

  return (inner) =>
    answer(async function* (request, run) {
      let placeholders: Placeholders
      try {
        placeholders = await raceSignal(assign(request), run?.signal)
      } catch (thrown) {
        return yield run?.signal?.aborted ? aborted(run.signal) : createHarnessErrorFrame(thrown, 'mask')
      }
      if (placeholders.size === 0) return yield* inner(requestFrames(request), run)
      const values = new Map(Array.from(placeholders, ([value, { placeholder }]) => [placeholder, value]))
      const reply = inner(requestFrames(hide(request, placeholders)), withMaskedNotes(run, placeholders))
      yield* rewrite(reply, { rules, replace: (match) => values.get(match) ?? match, reversible: true })
    })
}

function toFinder(name: string, detector: Detector): [kind: string, find: Finder] {
  if (!/^[A-Za-z]\w*$/.test(name))
    throw new TypeError(`mask: give detectors by name, as { email: /.../ }, not "${name}"`)
  if (!(detector instanceof RegExp)) {
    assertFunction(detector, `mask: the ${name} detector, unless it is a RegExp,`)
    return [name.toUpperCase(), detector]
  }
  const everywhere = new RegExp(detector, `${detector.flags.replace(/[gy]/g, '')}g`)
  return [name.toUpperCase(), (text) => text.match(everywhere) ?? []]
}

function anyOf(values: string[]): RegExp {
  return new RegExp(
    values
      .toSorted((a, b) => b.length - a.length)
      .map(literalSource)
      .join('|'),
    'g',
  )
}

/** A note, such as a summary, may have been stored with real values, and a layer inside may send it to the model. */
function withMaskedNotes(run: Run | undefined, placeholders: Placeholders): Run | undefined {
  const notes = SESSION_NOTES.get(run)
  // Text that looks like a placeholder is one here, since a layer inside wrote it.
  const values = [...placeholders].flatMap(([value, { placeholder }]) =>
    placeholder.startsWith('[LITERAL_') ? [] : value,
  )
  if (!notes || values.length === 0) return run
  const change: TextChange = (text) => text.replace(anyOf(values), (value) => placeholders.get(value)!.placeholder)
  return SESSION_NOTES.provide(run, { ...notes, get: (name) => mapData(notes.get(name), change) })
}

/** A value that was found once is hidden everywhere, also where its detector would not know it. */
function hide({ messages, params }: ModelRequest, placeholders: Placeholders): ModelRequest {
  const anyValue = anyOf([...placeholders.keys()])
  const knownBefore =
    (index: number): TextChange =>
    (text) =>
      text.replace(anyValue, (value) => {
        const { placeholder, since } = placeholders.get(value)!
        return since < index ? placeholder : value
      })
  const all = knownBefore(Infinity)
  const { system, systemSuffix } = params
  return {
    messages: messages.map((message, index) => mapMessage(message, all, knownBefore(index))),
    params: {
      ...params,
      system: typeof system === 'string' ? all(system) : mapContent(system, all),
      systemSuffix: systemSuffix && all(systemSuffix),
    },
  }
}

function keep(text: string): string {
  return text
}

/** Signed reasoning must go back as the model wrote it: with the placeholders that it had then, and no others. */
function mapMessage(message: Message, change: TextChange, changeSigned: TextChange): Message {
  const content = message.content.map((block) => {
    if (block.type === 'tool_result') return mapContent(block, (text) => mapJsonText(text, change))
    if (block.type !== 'reasoning') return mapContent(block, change)
    return { ...block, text: (block.opaque === undefined ? change : changeSigned)(block.text) }
  })
  return { ...message, content } as Message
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
