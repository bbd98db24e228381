import { addUsage, answer, chain, delegate, end, error, event, forward, isTerminal, isText } from 'it-harness'
import { mapInput, mapRequest, message, requestFrames, reset, scopeKey, sleep, stage, text } from 'it-harness'
import { usageEvents, usageOf, type Frame, type Layer, type Stage } from 'it-harness'
import { assertLaws, checkLayer, checkStage, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('the law kit passes the sound kin of the planted bugs')

const usage = { inputTokens: 7, outputTokens: 3 }
const model = scripted(() => ({ text: ['Hello ', 'there.'], usage }))
const blocked = error({ message: 'Blocked', source: 'guard' })
const ACCOUNT = scopeKey<number>('account')

const stages: Record<string, Stage> = {
  'adds the usage of a call of its own': stage({ STEP: (frame) => [frame, event('judged', {}, usage)] }),
  'drops events and keeps their usage': async function* (input) {
    for await (const frame of input) yield* frame.type === 'EVENT' ? usageEvents(frame) : [frame]
  },
  'moves all usage to the terminal': async function* (input) {
    let total = { inputTokens: 0, outputTokens: 0 }
    for await (const frame of input) {
      total = addUsage(total, usageOf(frame))
      const usage = isTerminal(frame) ? total : undefined
      yield (usage || usageOf(frame) ? { ...frame, content: { ...frame.content, usage } } : frame) as Frame
    }
  },
  'drops the calls and their results': stage({ TOOL: () => null }),
  'a harness that plans on the side': answer(async function* ({ messages }, run) {
    const plan = yield* delegate('planner', model, messages, run)
    yield* model([text(plan.text || 'Go')], run)
  }),
  'a harness that gives its steering to the model': answer(async function* ({ messages }, run) {
    yield* model([...messages.map(message), ...((await run?.inbox?.take(false)) ?? [])], run)
  }),
}

const layers: Record<string, Layer> = {
  'has a signal of its own': (inner) => (input, run) =>
    inner(input, { ...run, signal: AbortSignal.any([run?.signal ?? [], AbortSignal.timeout(60_000)].flat()) }),
  'provides a value': (inner) => (input, run) => inner(input, ACCOUNT.provide(run, 1)),
  'takes the tools away': mapRequest(({ messages, params: { tools: _, ...params } }) => ({ messages, params })),
  'rewrites all input': mapInput(({ messages, params }) => ({
    messages: messages.map(() => ({ role: 'user', content: [{ type: 'text', text: 'Hm.' }] })),
    params,
  })),
  'refuses steering': mapInput((_, { isSteering }) => (isSteering ? end('blocked') : undefined)),
  'retries after a wait': (inner) =>
    answer(async function* (request, run) {
      const terminal = yield* forward(inner(requestFrames(request), run))
      if (terminal.type !== 'ERROR' || !terminal.content.retryable) return yield terminal
      yield reset({ usage: terminal.content.usage })
      await sleep(20, run?.signal)
      yield* inner(requestFrames(request), run)
    }),
  'puts a transform on each side': (inner) => chain(stage({}), inner, stage({})),
}

for (const [name, each] of Object.entries(stages)) test(`sound: ${name}`, () => assertLaws(checkStage(each)))
for (const [name, each] of Object.entries(layers)) test(`sound: ${name}`, () => assertLaws(checkLayer(each)))

test('a guard that stops at its terminal keeps law 8', async () => {
  const isBad = (frame: Frame) => isText(frame) && frame.content.text.includes('!')
  const byHand: Stage = async function* (input) {
    for await (const frame of input) {
      if (isBad(frame)) return yield blocked
      yield frame
    }
  }
  const breaks = { 6: 'How much is shown before the verdict depends on the pieces' }
  for (const guard of [byHand, stage({ TEXT: (frame) => (isBad(frame) ? blocked : frame) })]) {
    await assertLaws(checkStage(guard, { breaks }))
  }
})

test('a stage that needs a context is given one', async () => {
  const signed = stage<{ user: string }>({ STEP: (frame, run) => [frame, event('by', run!.scope!.context.user)] })
  assert.not((await checkStage(signed)).ok)
  await assertLaws(checkStage(signed, { context: { user: 'ada' } }))
  await assertLaws(checkLayer((inner) => chain(inner, signed), { context: { user: 'ada' } }))
})

test.run()
