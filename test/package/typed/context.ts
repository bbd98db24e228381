/** A run's context is typed from `run()` to tools, hooks and layers. This file is compiled and never run. */
import {
  answer,
  chain,
  createLifecycleWrapper,
  duplex,
  type LifecycleOptions,
  loop,
  mapInput,
  requestFrames,
  retry,
  runTools,
} from 'it-harness'
import { stage, start, subAgent, tool, withTools, wrap, type Layer, type Stage, type ToolContext } from 'it-harness'
import { guardInput } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { z } from 'zod'
import { exactly } from './exactly.ts'

interface Shop {
  user: string
}

declare const model: Stage
const isShop = exactly<Shop>()
const mayBeShop = exactly<Shop | undefined>()

const orders = tool({
  name: 'orders',
  inputSchema: z.object({ limit: z.number() }),
  execute({ limit }, { context }: ToolContext<Shop>) {
    exactly<number>()(limit)
    isShop(context)
  },
})
const untyped = tool({ name: 'time', inputSchema: {}, execute: () => 'Noon' })
const ofBank = tool({ name: 'pay', inputSchema: {}, execute: (_, { context }: ToolContext<{ bank: 1 }>) => context })

const helper = agent<Shop>({
  model,
  tools: [orders, untyped, tool({ name: 'inline', inputSchema: {}, execute: (_, { context }) => isShop(context) })],
  hooks: { beforeTool: (_, { context }) => isShop(context), afterTurn: (_, { context }) => isShop(context) },
  layers: [
    (inner) => (input, run) => (mayBeShop(run?.scope?.context), inner(input, run)),
    mapInput((_, { run }) => mayBeShop(run?.scope?.context)),
    guardInput((_, { context }) => isShop(context)),
  ],
  modelLayers: [retry()],
  toolLayers: [(next) => (call, context) => (mayBeShop(context.context), next(call, context))],
  stages: [stage({ END: (_, run) => mayBeShop(run?.scope?.context) })],
  approve: (_, { context }) => (isShop(context), true),
})

void helper.run('Hi', { context: { user: 'ada' }, tools: [orders], model })
// @ts-expect-error The context is missing.
void helper.run('Hi')
// @ts-expect-error The context has another type.
void helper.run('Hi', { context: { user: 1 } })
// @ts-expect-error The tool needs another context.
void helper.run('Hi', { context: { user: 'ada' }, tools: [ofBank] })
// @ts-expect-error The tool needs another context.
agent<Shop>({ model, tools: [ofBank] })

void agent({ model }).run('Hi')
void agent({ model, tools: [untyped] }).run('Hi')
agent<Shop>({ model, tools: [subAgent({ name: 'helper', agent: helper })] })

const audit: Layer<Shop> = (inner) =>
  answer((request, run) => (mayBeShop(run?.scope?.context), inner(requestFrames(request), run)))
const byLayer = loop(wrap<Shop>(model, withTools([orders]), audit, retry()))
const byStage = loop(chain<Shop>(model, runTools([orders])))

void start(byLayer, 'Hi', { context: { user: 'ada' } })
void start(byStage, 'Hi', { context: { user: 'ada' } })
// @ts-expect-error The context has another type.
void start(byLayer, 'Hi', { context: { user: 1 } })
// @ts-expect-error The context has another type.
void start(byStage, 'Hi', { context: { user: 1 } })
// @ts-expect-error The context has another type.
duplex(helper, { context: { user: 1 } })
// @ts-expect-error The context has another type.
createLifecycleWrapper(helper, { context: { user: 1 } } satisfies LifecycleOptions<Shop>)
