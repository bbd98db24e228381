import type { Frame, FrameInput } from '../../frames/types.ts'

/** A stretch of text or of reasoning. */
export interface Span {
  kind: 'text' | 'reasoning'
  id: string
}

export type SpanEvent = Span & ({ type: 'start' } | { type: 'end' } | { type: 'delta'; text: string })

/**
 * Front-end protocols open and close each stretch of text by id. Other frames pass.
 * The ids count from `prefix`, and those of retracted text are used again, so a replay has the same ones.
 */
export async function* spans(frames: FrameInput, prefix: string): AsyncGenerator<SpanEvent | Frame> {
  let open: Span | undefined
  let count = 0
  let final = 0
  for await (const frame of frames) {
    const piece = frame.type === 'TEXT' || frame.type === 'REASONING' ? frame.content.text : undefined
    if (piece === '') continue
    const kind = frame.type === 'TEXT' ? 'text' : frame.type === 'REASONING' ? 'reasoning' : undefined
    if (open && open.kind !== kind && frame.type !== 'EVENT' && frame.type !== 'STATE') {
      yield { type: 'end', ...open }
      open = undefined
    }
    if (frame.type === 'STEP') final = count
    else if (frame.type === 'RESET') count = final
    if (!kind) {
      yield frame
      continue
    }
    if (!open) yield { type: 'start', ...(open = { kind, id: `${prefix}-${++count}` }) }
    yield { type: 'delta', ...open, text: piece! }
  }
}

export function outputText(output: unknown): string {
  return typeof output === 'string' ? output : (JSON.stringify(output) ?? '')
}
