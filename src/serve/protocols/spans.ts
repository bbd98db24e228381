import { randomUUID } from 'node:crypto'
import type { Frame, Frames } from '../../frames/types.ts'

/** A stretch of text or of reasoning. */
export interface Span {
  kind: 'text' | 'reasoning'
  id: string
}

type SpanEvent = Span & ({ type: 'start' } | { type: 'end' } | { type: 'delta'; text: string })

/** Front-end protocols open and close each stretch of text by id. Other frames pass, but for bare usage. */
export async function* spans(frames: Frames): AsyncGenerator<SpanEvent | Frame> {
  let open: Span | undefined
  for await (const frame of frames) {
    if (frame.type === 'EVENT' && frame.content.name === 'usage') continue
    const kind = frame.type === 'TEXT' ? 'text' : frame.type === 'REASONING' ? 'reasoning' : undefined
    if (open && open.kind !== kind && frame.type !== 'EVENT' && frame.type !== 'STATE') {
      yield { type: 'end', ...open }
      open = undefined
    }
    if (!kind) {
      yield frame
      continue
    }
    if (!open) yield { type: 'start', ...(open = { kind, id: randomUUID() }) }
    yield { type: 'delta', ...open, text: (frame as Frame<'TEXT'>).content.text }
  }
}

export function outputText(output: unknown): string {
  return typeof output === 'string' ? output : (JSON.stringify(output) ?? '')
}
