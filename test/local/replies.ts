import { collect, end, param, step, text, wrap, type Frame, type Layer } from 'it-harness'

export const ENDED = [step('end'), end()]

export async function framesOf(layer: Layer, reply: (string | Frame)[], params = {}, request: Frame[] = [text('Go')]) {
  const model = async function* () {
    for (const each of reply) yield typeof each === 'string' ? text(each) : each
  }
  const frames: Frame[] = []
  const settings = Object.entries(params).map(([key, value]) => param(key, value))
  for await (const frame of wrap(model, layer)([...settings, ...request])) frames.push(frame)
  return frames
}

/** The result for a reply in one piece, and for the same reply a character at a time. */
export function resultsOf(layer: Layer, reply: string, params = {}, ending: Frame[] = ENDED) {
  return Promise.all(
    [[reply], reply.split('')].map(async (pieces) => collect(await framesOf(layer, [...pieces, ...ending], params))),
  )
}
