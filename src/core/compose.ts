import { pipe } from 'it-pipe'
import type { Frame, FrameInput, Frames } from '../frames/types.ts'
import { iteratorOf } from '../streams/abortable.ts'
import { assertFunction } from './checks.ts'
import type { ModelInfo } from './model-info.ts'
import type { Layer, Run, Stage } from './types.ts'

/** Joins stages, so that each reads the one before it. They share the run. */
export function chain(...stages: Stage[]): Stage {
  stages.forEach((each, index) => assertFunction(each, `chain: stage ${index + 1}`))
  const compose = pipe as (input: Frames, ...transforms: ((input: Frames) => Frames)[]) => Frames
  const chained: Stage = (input, run) =>
    compose(toFrames(input), ...stages.map((each) => (frames: Frames) => refuseLayer(each(frames, run))))
  return withInfo(chained, stages.findLast(({ info }) => info)?.info)
}

function refuseLayer(output: Frames): Frames {
  if (typeof output !== 'function') return output
  throw new TypeError("A layer was used as a stage. It belongs in wrap, or in one of an agent's lists of layers")
}

/** Puts layers around a stage. The first is outermost. */
export function wrap(inner: Stage, ...layers: Layer[]): Stage {
  assertFunction(inner, 'wrap: the stage')
  return layers.reduceRight((wrapped: Stage, layer, index) => {
    assertFunction(layer, `wrap: layer ${index + 1}`)
    const outer = layer(wrapped)
    assertFunction(outer, `wrap: what layer ${index + 1} returns (a plain stage belongs in chain)`)
    return outer.info ? outer : withInfo(outer, wrapped.info)
  }, inner)
}

/** The same stage, saying which model it calls. */
export function withInfo(stage: Stage, info: ModelInfo | undefined): Stage {
  return info ? Object.assign((input: FrameInput, run?: Run) => stage(input, run), { info }) : stage
}

/** Input that any stage can read. An array stays one, since a long request is cheaper to read that way. */
export function toFrames(input: FrameInput): Frames {
  if (Symbol.asyncIterator in input) return input
  const iterate = (): AsyncIterator<Frame> => iteratorOf(input)
  return Object.defineProperty(Array.isArray(input) ? input.slice() : {}, Symbol.asyncIterator, {
    value: iterate,
  }) as Frames
}
