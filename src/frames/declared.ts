/** Frame types that a program adds. */
import { FrameType, type Frame, type FrameContent } from './types.ts'

export interface FrameTraits {
  /** Going in, it is part of the request: it reaches the model stage, in `params.frames`. False by default. */
  inRequest?: boolean
  /** Coming out, it is the model's output: a RESET retracts it, and a STEP makes it final. False by default. */
  provisional?: boolean
}

const declared = new Map<string, Required<FrameTraits>>()

/**
 * Adds a frame type, which `stage()` then takes a handler for, and gives the function that makes such frames.
 *
 * @example
 * declare module 'it-harness' {
 *   interface FrameContent { CHART: { points: number[] } }
 * }
 * const chart = declareFrame('CHART', { provisional: true })
 */
export function declareFrame<Type extends FrameType>(
  type: Type,
  { inRequest = false, provisional = false }: FrameTraits = {},
): (content: FrameContent[Type]) => Frame<Type> {
  if (typeof type !== 'string' || !/^[A-Z][A-Z\d_]*$/.test(type)) {
    throw new TypeError(`declareFrame: a type is a word in capitals, such as CHART, not ${JSON.stringify(type)}`)
  }
  if (Object.hasOwn(FrameType, type)) throw new TypeError(`declareFrame: ${type} is a built-in type`)
  const before = declared.get(type)
  if (before && (before.inRequest !== inRequest || before.provisional !== provisional)) {
    throw new TypeError(`declareFrame: ${type} has been declared with other traits`)
  }
  declared.set(type, { inRequest, provisional })
  return (content) => ({ type, content }) as Frame<Type>
}

export function traitsOf(type: string): FrameTraits | undefined {
  return declared.get(type)
}

export function frameTypes(): string[] {
  return [...Object.keys(FrameType), ...declared.keys()]
}
