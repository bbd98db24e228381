import { pipe } from 'it-pipe'
import type { Frame, FrameInput, Frames } from '../frames/types.ts'
import { iteratorOf, LAYER_AS_STAGE } from '../streams/abortable.ts'
import { assertFunction, UNCALLED_LAYER } from './checks.ts'
import { notingOffer, offerIn, openExchange, underOffer } from './exchange.ts'
import type { ModelInfo } from './model-info.ts'
import type { Layer, Run, Stage } from './types.ts'
import { isAtHand } from './whole-request.ts'

/**
 * Joins stages, so that each reads the one before it. They share the run, and where there is none it begins one.
 *
 * @example
 * const turn = chain(model, runTools(tools), redact(keyPatterns))
 */
export function chain<Context = any>(...stages: Stage<Context>[]): Stage<Context> {
  stages.forEach((each, index) => assertFunction(each, `chain: stage ${index + 1}`))
  const compose = pipe as (input: Frames, ...transforms: ((input: Frames) => Frames)[]) => Frames
  const chained: Stage<Context> = (input, outer) => {
    const run = openExchange(outer, input)
    const joints = stages.map((each) => (frames: Frames) => refuseLayer(each(notingOffer(frames, run), run)))
    return compose(toFrames(input), ...joints)
  }
  return withInfo(chained, stages.findLast(({ info }) => info)?.info)
}

function refuseLayer(output: Frames): Frames {
  if (typeof output !== 'function') return output
  throw new TypeError(LAYER_AS_STAGE)
}

/**
 * Puts layers around a stage. The first is outermost.
 *
 * @example
 * const turn = wrap(model, withTools(tools), retry())
 */
export function wrap<Context = any>(inner: Stage<Context>, ...layers: Layer<Context>[]): Stage<Context> {
  assertFunction(inner, 'wrap: the stage')
  if (layers.length === 0) return inner
  return layers.reduceRight((wrapped: Stage<Context>, layer, index) => {
    assertFunction(layer, `wrap: layer ${index + 1}`)
    const outer = layer(wrapped)
    assertFunction(outer, `wrap: what layer ${index + 1} returns (a plain stage belongs in chain)`)
    function checked(input: FrameInput, run?: Run<Context>): Frames {
      const reply = outer(input, run)
      if (typeof reply !== 'function') return reply
      throw new TypeError(`The layer ${layer.name || index + 1} ${UNCALLED_LAYER}`)
    }
    return Object.assign(checked, outer, wrapped.info && !outer.info ? { info: wrapped.info } : undefined)
  }, underItsOffer(inner))
}

/** `answer` notes which tools a request offers. This does so for a model that reads its frames by itself. */
function underItsOffer<Context>(model: Stage<Context>): Stage<Context> {
  function noting(input: FrameInput, run?: Run<Context>): Frames {
    if (!run?.scope) return model(input, run)
    if (!isAtHand(input)) return model(notingOffer(input, run), run)
    return underOffer(run, offerIn(input), () => model(input, run))
  }
  return Object.assign(noting, model, { takesSteering: undefined })
}

/** The same stage, saying which model it calls. */
export function withInfo<Context = any>(stage: Stage<Context>, info: ModelInfo | undefined): Stage<Context> {
  return info ? Object.assign((input: FrameInput, run?: Run<Context>) => stage(input, run), { info }) : stage
}

/** Input that any stage can read. An array stays one, since a long request is cheaper to read that way. */
export function toFrames(input: FrameInput): Frames {
  if (Symbol.asyncIterator in input) return input
  const iterate = (): AsyncIterator<Frame> => iteratorOf(input)
  return Object.defineProperty(Array.isArray(input) ? input.slice() : {}, Symbol.asyncIterator, {
    value: iterate,
  }) as Frames
}
