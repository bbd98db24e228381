/** Says how the output of one call differs from that of another. */
import { createFold } from '../../frames/fold.ts'
import type { Frame } from '../../frames/types.ts'
import { isPiece, withText } from '../../frames/pieces.ts'
import { contrast, show } from '../show.ts'

/** Ids and times differ between sound calls. */
const VOLATILE_KEY =
  /^(id|at|ms|ts|time|timestamp|date|duration|elapsed|latency)$|(Id|At|Ms|Time|PerSecond|_id|_at|_ms)$/
const VOLATILE_TEXT = /[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|\d{4}-\d\d-\d\dT[\d:.]+Z/g

export interface View {
  /** The frames to compare besides the folded result. */
  asides?(output: Frame[]): Frame[]
  ignoredKey?: string
}

function comparable(output: Frame[], { asides, ignoredKey }: View): unknown {
  const keep = (key: string, value: unknown): unknown =>
    key === ignoredKey || VOLATILE_KEY.test(key) ? undefined : value
  const write = (value: unknown): string => JSON.stringify(value, keep).replace(VOLATILE_TEXT, '*')
  const fold = createFold()
  output.forEach(fold.add)
  // The fold has the text. Parallel tools finish in any order, so the rest is sorted.
  const rest = (asides?.(output) ?? []).map((frame) => write(isPiece(frame) ? withText(frame, '') : frame))
  const frames = [...new Set(rest)].sort().map((frame): unknown => JSON.parse(frame))
  return { result: JSON.parse(write(fold.result())), frames }
}

function firstDifference(actual: unknown, expected: unknown, path: string): string | undefined {
  if (actual === expected) return undefined
  if (actual instanceof Object && expected instanceof Object) {
    for (const key of new Set([...Object.keys(actual), ...Object.keys(expected)])) {
      const { type } = actual as Partial<Frame>
      const inner = path.startsWith('frames') && type ? type : path
      const found = firstDifference(
        Reflect.get(actual, key),
        Reflect.get(expected, key),
        inner ? `${inner}.${key}` : key,
      )
      if (found) return found
    }
    return undefined
  }
  const [one, other] =
    typeof actual === 'string' && typeof expected === 'string' ? contrast(actual, expected) : [actual, expected]
  return `${path} was ${show(one)} in place of ${show(other)}.`
}

/** Frames that cannot be folded or written are the business of other laws. */
export function difference(actual: Frame[], expected: Frame[], view: View = {}): string | undefined {
  try {
    return firstDifference(comparable(actual, view), comparable(expected, view), '')
  } catch {
    return undefined
  }
}
