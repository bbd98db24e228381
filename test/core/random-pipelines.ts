/** Random pipelines composed by hand, and the agent that each should behave like. */
import fc from 'fast-check'
import {
  chain,
  committed,
  deadline,
  duplex,
  error,
  fromDuplex,
  idleTimeout,
  limiter,
  loop,
  mapRequest,
} from 'it-harness'
import { redact, requireReply, retry, runTools, stage, withSystemPrompt, withTools, wrap } from 'it-harness'
import type { Layer, Stage, Tool } from 'it-harness'
import { guardInput, guardOutput, mask } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { compaction, history, type SessionStore } from 'it-harness/sessions'
import { replayResults } from 'it-harness/tools'

export interface Parts {
  model: Stage
  tools: Tool[]
  sessions: SessionStore
  guard: keyof typeof GUARDS
}

const ownSignal: Layer = (inner) => (input, run) => inner(input, { ...run, signal: AbortSignal.any([run!.signal]) })

/** Nothing that knows a frame or a run by its identity gets past this. */
const copying: Stage = async function* (input) {
  for await (const frame of input) yield structuredClone(frame)
}
const copies: Layer = (inner) => (input, run) => copying(inner(copying(input), { ...run!, scope: { ...run!.scope! } }))

const readOnly = mapRequest(({ messages, params }) => ({
  messages,
  params: { ...params, tools: params.tools?.filter(({ name }) => name !== 'hidden') },
}))

function copied(model: Stage) {
  const { source, sink } = duplex(model)
  return { source, sink: { write: sink.write, end: sink.end } }
}

const MODELS = {
  plain: (model: Stage) => model,
  copiedDuplex: (model: Stage) => fromDuplex(() => copied(model)),
  sharedDuplex: (model: Stage) => fromDuplex({ ...duplex(model) }),
}

const MODEL_LAYERS = {
  retry: () => retry({ baseDelayMs: 0 }),
  mask: () => mask(),
  readOnly: () => readOnly,
  compaction: () => compaction({ contextWindowSize: 700 }).layer,
  ownSignal: () => ownSignal,
  copies: () => copies,
  idleTimeout: () => idleTimeout(),
  limiter: () => limiter({ concurrency: 1 }),
  requireReply: () => requireReply(),
  systemPrompt: () => withSystemPrompt({ system: 'Be brief.' }),
}

export const GUARDS = {
  guardOutput: () => guardOutput((words) => (words.includes('FORBIDDEN') ? { stop: 'No.' } : undefined)),
  handler: () =>
    stage({
      TEXT: (frame) => (frame.content.text.includes('FORBIDDEN') ? error({ message: 'No.', source: 'guard' }) : frame),
    }),
}

const STAGES = {
  copying: () => copying,
  committed,
  redact: () => redact([/sk-\w+/]),
  handlers: () => stage({ TEXT() {} }),
}

const RUN_LAYERS = {
  ownSignal: () => ownSignal,
  copies: () => copies,
  deadline: () => deadline(60_000),
  guardInput: () => guardInput(() => {}),
}

/** All of `needed` and some of `names`, in any order. */
function inAnyOrder(names: string[], ...needed: string[]) {
  return fc.subarray(names.filter((name) => !needed.includes(name))).chain((some) => {
    const all = [...needed, ...some]
    return fc.shuffledSubarray(all, { minLength: all.length })
  })
}

export const plans = fc.record({
  model: fc.constantFrom(...Object.keys(MODELS)),
  modelLayers: inAnyOrder(Object.keys(MODEL_LAYERS), 'retry', 'mask', 'readOnly'),
  tools: fc.constantFrom('withTools', 'runTools'),
  stages: inAnyOrder(Object.keys(STAGES), 'guard', 'runTools'),
  runLayers: inAnyOrder(Object.keys(RUN_LAYERS), 'history'),
})

export type Plan = typeof plans extends fc.Arbitrary<infer Value> ? Value : never

const toolLayers = () => [replayResults({ tools: ['balance'] })]

export function byHand(plan: Plan, { model, tools, sessions, guard }: Parts): Stage {
  const options = { layers: toolLayers() }
  const layers = plan.modelLayers.map((name) => MODEL_LAYERS[name]())
  const isLayer = plan.tools === 'withTools'
  const named = { ...STAGES, guard: GUARDS[guard], runTools: () => (isLayer ? chain() : runTools(tools, options)) }
  const called = wrap(MODELS[plan.model](model), ...(isLayer ? [withTools(tools, options)] : []), ...layers)
  const around = { ...RUN_LAYERS, history: () => history(sessions) }
  const turn = chain(called, ...plan.stages.map((name) => named[name]()))
  return wrap(loop(turn), ...plan.runLayers.map((name) => around[name]()))
}

export function asAgent({ model, tools, sessions, guard }: Parts): Stage {
  const parts = { modelLayers: [mask(), readOnly], stages: [GUARDS[guard]()], toolLayers: toolLayers() }
  return agent({ model, tools, sessions, retry: { baseDelayMs: 0 }, ...parts })
}
