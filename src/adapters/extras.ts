/** The part of a reply in the making that is neither text nor a call. */
import { anchor, citation, generatedFile, hostedCall, hostedResult } from '../frames/extras.ts'
import type { Citation, HostedCall, TokenLogprob } from '../frames/extras.ts'
import { mediaKind, type MediaBlock } from '../frames/messages.ts'
import type { Transcript } from '../frames/transcript.ts'
import type { Frame } from '../frames/types.ts'
import { toUtf8 } from '../platform/bytes.ts'
import { withValues } from './fields.ts'

type Nullable<Value> = { [Key in keyof Value]: Value[Key] | null }

/** Placing one costs a pass over the text, so those past this many keep their source alone. */
const MAX_PLACED = 1000

/** Where a provider says that cited words are. */
export interface Place {
  /** How long the reply's text was where the offsets begin. */
  base: number
  start?: number
  end?: number
  /** What the offsets count, if not UTF-16 units. */
  unit?: 'characters' | 'bytes'
  /** The words, where the provider gives them too. They outrank the offsets. */
  words?: string
}

export interface Extras {
  responseId?: string
  logprobs?: TokenLogprob[]
  /** The length of the text so far. */
  position(): number
  cite(source: Nullable<Citation>, place?: Place): void
  /** Gives the file's index in its message's `files`, by which opaque data can name it. */
  file(file: Nullable<Omit<MediaBlock, 'type'>>, type?: MediaBlock['type']): number
  hostedCall(id: string, name: string, input: unknown): void
  /** `name` counts only where the call was in an earlier reply. */
  hostedResult(result: Omit<HostedCall, 'input'>): void
  /** Gives the citations that came before their words. */
  flush(): void
}

export function createExtras(said: Transcript, push: (frame: Frame) => void): Extras {
  const early: [Citation, Place][] = []
  const names = new Map<string, string>()
  let files = 0
  let citations = 0

  function locate(source: Citation, { base, start = 0, end = start, unit, words }: Place): Citation | undefined {
    const text = said.text().slice(base)
    const [from, to] = [start, end].map((offset) => toIndex(text, offset, unit))
    if (words !== undefined) return anchor({ ...source, text: words, start: base + (from ?? 0) }, said.text())
    if (from === undefined || to === undefined) return undefined
    return from < to ? { ...source, text: text.slice(from, to), start: base + from, end: base + to } : source
  }

  return {
    position: () => said.length,
    cite(given, place) {
      const source = withValues<Citation>(given)
      const placed = place && ++citations <= MAX_PLACED ? locate(source, place) : source
      if (placed) push(citation(placed))
      else early.push([source, place!])
    },
    file(file, type = mediaKind(file.mediaType ?? '')) {
      push(generatedFile(withValues<MediaBlock>({ type, ...file })))
      return files++
    },
    hostedCall(id, name, input) {
      names.set(id, name)
      push(hostedCall({ id, name, input: input ?? {} }))
    },
    hostedResult({ id, name, output, isError }) {
      push(hostedResult({ id, name: names.get(id) ?? name, output: output ?? null, ...(isError && { isError }) }))
    },
    flush() {
      for (const [source, place] of early.splice(0)) push(citation(locate(source, place) ?? source))
    },
  }
}

/** An offset as an index into the text, or nothing if the text does not reach it. */
function toIndex(text: string, offset: number, unit: Place['unit']): number | undefined {
  if (!Number.isInteger(offset) || offset < 0) return undefined
  if (unit === 'bytes') {
    const bytes = toUtf8(text)
    return offset > bytes.length
      ? undefined
      : new TextDecoder('utf-8', { ignoreBOM: true }).decode(bytes.subarray(0, offset)).length
  }
  let index = offset
  if (unit === 'characters') {
    for (const pair of text.matchAll(/[\u{10000}-\u{10ffff}]/gu)) {
      if (pair.index >= index) break
      index++
    }
  }
  return index > text.length ? undefined : index
}
