import { assertCalled, assertFunction } from '../core/checks.ts'
import { mapInput } from '../core/map-input.ts'
import { answer, requestFrames, type ModelRequest } from '../core/request.ts'
import type { Layer } from '../core/types.ts'
import { perMessage } from '../frames/derived.ts'
import { aborted, createHarnessErrorFrame } from '../frames/errors.ts'
import type { Message } from '../frames/messages.ts'
import { systemBlocks } from '../frames/params.ts'
import type { Terminal } from '../frames/types.ts'
import { rewrite } from '../stages/rewrite.ts'
import { toRule } from '../stages/scanner.ts'
import { raceSignal } from '../streams/signals.ts'
import { personalData, type Detector } from './detectors.ts'
import { createHide, mapMessage, type Placeholders } from './hide.ts'

type Finder = (text: string) => readonly string[] | Promise<readonly string[]>
type Finding = [kind: string, value: string]
/** How many placeholders of each kind have been given. */
type Counts = Map<string, number>

/**
 * A model layer. The model sees placeholders such as `[EMAIL_1]`, and everything outside the layer sees real values.
 * They are numbered in order of appearance, so a conversation gives the same ones each time, and nothing is stored.
 * By default it hides `personalData`: e-mail addresses, phone numbers and card numbers.
 * Around a loop it masks the request and the steering, but not the results of the tools inside.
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

  /** Adds the values that have no placeholder yet. */
  async function assign({ messages, params }: ModelRequest, placeholders: Placeholders, counts: Counts): Promise<void> {
    const prompt: Message = { role: 'user', content: [params.system, params.systemSuffix].flatMap(systemBlocks) }
    for (const [index, message] of [prompt, ...messages].entries()) {
      for (const [kind, value] of searched(message).findings ?? (await search(message))) {
        if (placeholders.has(value)) continue
        counts.set(kind, (counts.get(kind) ?? 0) + 1)
        placeholders.set(value, { placeholder: `[${kind}_${counts.get(kind)}]`, since: index - 1 })
      }
    }
  }

  return (inner) =>
    answer(async function* (request, run) {
      const placeholders: Placeholders = new Map()
      const counts: Counts = new Map()
      const values = new Map<string, string>()

      async function learn(input: ModelRequest): Promise<Terminal | undefined> {
        try {
          await raceSignal(assign(input, placeholders, counts), run?.signal)
        } catch (thrown) {
          return run?.signal?.aborted ? aborted(run.signal) : createHarnessErrorFrame(thrown, 'mask')
        }
        for (const [value, { placeholder }] of placeholders) values.set(placeholder, value)
        return undefined
      }

      // A loop or a duplex inside takes steering, which goes on from the request and from its numbering.
      let { messages } = request
      const steering = mapInput(async (input, { isSteering }) => {
        if (!isSteering) return undefined
        const before = messages.length
        messages = [...messages, ...input.messages]
        const failure = await learn({ ...input, messages })
        if (failure || placeholders.size === 0) return failure
        const [hidden] = hide({ ...input, messages }, placeholders, undefined)
        return { ...hidden, messages: hidden.messages.slice(before) }
      })

      const failure = await learn(request)
      if (failure) return yield failure
      const [hidden, own] = placeholders.size === 0 ? [request, run] : hide(request, placeholders, run)
      const reply = steering(inner)(requestFrames(hidden), own)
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
