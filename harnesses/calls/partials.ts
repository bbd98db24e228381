import { event, type Frame, type FrameInput, type Layer, type RunHandle } from 'it-harness'

const PARTIAL = 'output.partial'

/** The next piece of the answer's JSON. The answer is the `field` of that JSON, if one is named. */
interface Piece {
  text: string
  field?: string
}

export type DeepPartial<Value> = Value extends (infer Item)[]
  ? DeepPartial<Item>[]
  : Value extends object
    ? { [Key in keyof Value]?: DeepPartial<Value[Key]> }
    : Value

const endsReply = ({ type }: Frame): boolean => type === 'STEP' || type === 'RESET'

/** Marks the JSON in each reply, from its first brace on. It goes outside all that may change the text. */
export function markPartials(field: string | undefined): Layer {
  return (inner) =>
    async function* (input, run) {
      let isOpen = false
      for await (const frame of inner(input, run)) {
        yield frame
        if (endsReply(frame)) isOpen = false
        if (frame.type !== 'TEXT') continue
        const from: number = isOpen ? 0 : frame.content.text.indexOf('{')
        isOpen = from >= 0
        if (isOpen) yield event(PARTIAL, { text: frame.content.text.slice(from), ...(field && { field }) })
      }
    }
}

/**
 * Reads a run of `extract`, and gives its answer each time that it has grown. Nothing here is validated.
 * It is the same object each time, changed in place, until a retry starts a new one. Copy it to keep a state of it.
 */
export function partialObjects<Value>(run: RunHandle<{ output?: Value }>): AsyncGenerator<DeepPartial<Value>>
export function partialObjects(frames: FrameInput): AsyncGenerator<unknown>
export async function* partialObjects(frames: FrameInput): AsyncGenerator<unknown> {
  // A run that is also awaited must have its reader in this tick.
  const reader = (async function* (): AsyncGenerator<Frame> {
    yield* frames
  })()
  let next = await reader.next()
  let field: string | undefined
  let failure: { thrown: unknown } | undefined

  async function* piecesOfReply(): AsyncGenerator<string> {
    for (; !next.done && !endsReply(next.value); next = await reader.next().catch(fail)) {
      if (next.value.type !== 'EVENT' || next.value.content.name !== PARTIAL) continue
      const piece = next.value.content.data as Piece
      field = piece.field
      yield piece.text
    }
  }

  function fail(thrown: unknown): IteratorResult<Frame> {
    failure = { thrown }
    return { done: true, value: undefined }
  }

  try {
    const { parse } = await import('jsonriver')
    while (!next.done) {
      const pieces = piecesOfReply()
      try {
        for await (const value of parse(pieces)) {
          const part = field ? (value as Record<string, unknown>)[field] : value
          if (part !== undefined) yield part
        }
      } catch {
        // The reply is not JSON from here on. It may still be repaired, once it is whole.
      }
      while (!next.done && !endsReply(next.value)) next = await reader.next()
      if (!next.done) next = await reader.next()
    }
    if (failure) throw failure.thrown
  } finally {
    await reader.return(undefined)
  }
}
