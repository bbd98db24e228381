import { assertCalled, assertFunction } from '../core/checks.ts'
import { answer, requestFrames, type ModelRequest } from '../core/request.ts'
import type { Layer } from '../core/types.ts'
import { perMessage } from '../frames/derived.ts'
import { aborted, createHarnessErrorFrame } from '../frames/errors.ts'
import type { Message } from '../frames/messages.ts'
import { systemBlocks } from '../frames/params.ts'
import { rewrite } from '../stages/rewrite.ts'
import { toRule } from '../stages/scanner.ts'
import { raceSignal } from '../streams/signals.ts'
import { personalData, type Detector } from './detectors.ts'
import { createHide, mapMessage, type Placeholders } from './hide.ts'

type Finder = (text: string) => readonly string[] | Promise<readonly string[]>
type Finding = [kind: string, value: string]

/**
 * A model layer. The model sees placeholders such as `[EMAIL_1]`, and everything outside the layer sees real values.
 * They are numbered in order of appearance, so a conversation gives the same ones each time, and nothing is stored.
 * By default it hides `personalData`: e-mail addresses, phone numbers and card numbers.
 *
 * @example
 * const discreet = agent({ model, modelLayers: [mask({ ...personalData, customer: /CU-\d{6}/ })] })
 */
export function mask(detectors: Readonly<Record<string, Detector>> = personalData): Layer {
  assertCalled(detectors, 'mask')
  const finders = Object.entries(detectors).map(([name, detector]) => toFinder(name, detector))
  const shape = new RegExp(`\\[(?:${['LITERAL', ...finders.map(([kind]) => kind)].join('|')})_\\d{1,9}\\]`)
  // Text that already looks like a placeholder is masked too, or it would come back as someone else's value.
  finders.push(toFinder('literal', shape))
  const rules = [toRule(shape)]
  const searched = perMessage((): { findings?: Finding[] } => ({}))
  const hide = createHide()

  async function search(message: Message): Promise<Finding[]> {
    const texts = new Set<string>()
    mapMessage(
      message,
      (text) => (texts.add(text), text),
      (text) => text,
    )
    const found: Finding[][] = []
    for (const text of texts) {
      for (const [kind, find] of finders) found.push((await find(text)).map((value) => [kind, value]))
    }
    return (searched(message).findings = found.flat().filter(([, value]) => value !== ''))
  }

  async function assign({ messages, params }: ModelRequest): Promise<Placeholders> {
    const placeholders: Placeholders = new Map()
    const counts = new Map<string, number>()
    const prompt: Message = { role: 'user', content: [params.system, params.systemSuffix].flatMap(systemBlocks) }
    for (const [index, message] of [prompt, ...messages].entries()) {
      for (const [kind, value] of searched(message).findings ?? (await search(message))) {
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
      const [hidden, own] = hide(request, placeholders, run)
      const reply = inner(requestFrames(hidden), own)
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
