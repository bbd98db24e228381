/** Mistakes that people make in their first stages and layers, each with the law that it breaks. */
import { setTimeout as delay } from 'node:timers/promises'
import { answer, chain, childRun, collect, end, error, event, forward, isTerminal, isText } from 'it-harness'
import { isToolResult, mapRequest, message, reasoning, requestFrames, reset, stage, step, text } from 'it-harness'
import { toolResult, type Frame, type Layer, type ModelRequest, type Run, type Stage } from 'it-harness'
import { checkLayer, checkStage, scripted, type Law, type LawReport } from 'it-harness/testing'

type Planted = [name: string, law: Law, check: () => Promise<LawReport>]

const inStage = (law: Law, name: string, subject: Stage): Planted => [name, law, () => checkStage(subject)]
const inLayer = (law: Law, name: string, subject: Layer): Planted => [name, law, () => checkLayer(subject)]

const usage = { inputTokens: 7, outputTokens: 3 }
const model = scripted(() => ({ text: ['Hello ', 'there, ', 'friend.'], usage }))
const blocked = error({ message: 'Blocked', source: 'guard' })

/** A retry, with the frames that it gives between the attempts, and the second attempt. */
const retrying =
  (
    between: (failure: Frame<'ERROR'>) => Frame[] | Promise<Frame[]>,
    again = (inner: Stage, request: ModelRequest, run?: Run) => inner(requestFrames(request), run),
  ): Layer =>
  (inner) =>
    answer(async function* (request, run) {
      const terminal = yield* forward(inner(requestFrames(request), run))
      if (terminal.type !== 'ERROR' || !terminal.content.retryable) return yield terminal
      yield* await between(terminal)
      yield* again(inner, request, run)
    })

const retract = ({ content }: Frame<'ERROR'>) => [reset({ usage: content.usage })]

/** Gives whole sentences, and calls `flush` with what it holds at any other frame. */
function sentences(flush: (frame: Frame, box: { held: string }) => Frame[]): Stage {
  return async function* (input) {
    const box = { held: '' }
    for await (const frame of input) {
      if (!isText(frame)) {
        yield* [...flush(frame, box), frame]
        continue
      }
      const all = box.held + frame.content.text
      const cut = all.lastIndexOf('.') + 1
      box.held = all.slice(cut)
      if (cut > 0) yield text(all.slice(0, cut))
    }
  }
}

function release(box: { held: string }) {
  const frames = box.held ? [text(box.held)] : []
  box.held = ''
  return frames
}

let total = 0
const seen = new Set<string>()

export const PLANTED: Planted[] = [
  inStage(14, 'a STEP is made anew without its usage', stage({ STEP: ({ content }) => step(content.reason) })),
  inStage(14, 'a cost event repeats the usage', stage({ STEP: (f) => [event('cost', {}, f.content.usage), f] })),
  inStage(
    14,
    'usage is copied without its cached tokens',
    stage({
      STEP({ content: { reason, usage } }) {
        return step(reason, { usage: usage && { inputTokens: usage.inputTokens, outputTokens: usage.outputTokens } })
      },
    }),
  ),
  inStage(
    14,
    'the total is put on the END as well',
    stage(() => {
      let last
      return {
        STEP: ({ content }) => void (last = content.usage),
        END: ({ content }) => end(content.reason, { ...content, usage: content.usage ?? last }),
      }
    }),
  ),
  inStage(14, "a filter drops events, a sub-agent's usage among them", async function* (input) {
    for await (const frame of input) if (frame.type !== 'EVENT') yield frame
  }),
  inStage(14, 'a friendlier ERROR has no usage', async function* (input) {
    for await (const frame of input) yield frame.type === 'ERROR' ? error({ message: 'Sorry', source: 'app' }) : frame
  }),
  inStage(
    14,
    'a harness collects its plan, whose usage is lost',
    answer(async function* (request, run) {
      const plan = await collect(model(requestFrames(request), run))
      yield* model([text(plan.text || 'Go')], run)
    }),
  ),
  inLayer(
    14,
    "a retry forgets the failed attempt's usage",
    retrying(() => [reset()]),
  ),

  inLayer(15, 'a time limit hands on its signal alone', (inner) => (input, run) => {
    return inner(input, { signal: AbortSignal.any([run?.signal ?? [], AbortSignal.timeout(60_000)].flat()) })
  }),
  inLayer(15, 'the run is copied member by member, as it was in 0.1.0', (inner) => (input, run) => {
    return inner(input, run && { signal: run.signal, gate: run.gate, inbox: run.inbox })
  }),
  inLayer(15, 'a child run stands in for the run', (inner) => (input, run) => inner(input, childRun(run))),
  inLayer(
    15,
    'a system prompt replaces all the settings',
    mapRequest(({ messages }) => ({ messages, params: { system: 'Be brief.' } })),
  ),
  inLayer(
    15,
    'a second attempt has the messages alone',
    retrying(retract, (inner, { messages }, run) => inner(messages.map(message), run)),
  ),
  inLayer(
    15,
    'a second attempt has no run',
    retrying(retract, (inner, request) => inner(requestFrames(request))),
  ),
  inLayer(15, 'a retry reads its input twice', (inner) => {
    return async function* (input, run) {
      const terminal = yield* forward(inner(input, run))
      if (terminal.type !== 'ERROR' || !terminal.content.retryable) return yield terminal
      yield* retract(terminal)
      yield* inner(input, run)
    }
  }),

  inStage(
    16,
    'a harness takes steering after its last call, and ends',
    answer(async function* (request, run) {
      const terminal = yield* forward(model(requestFrames(request), run))
      await run?.inbox?.take(true)
      yield terminal
    }),
  ),
  inStage(
    16,
    'a harness uses the first message of a batch',
    answer(async function* ({ messages }, run) {
      const [first] = (await run?.inbox?.take(false)) ?? []
      yield* model([...messages.map(message), ...(first ? [first] : [])], run)
    }),
  ),
  inLayer(16, 'a filter of steering knows TEXT alone', (inner) => (input, run) => {
    const take = async (last: boolean) => (await run!.inbox!.take(last)).filter(isText)
    return inner(input, run?.inbox ? { ...run, inbox: { take } } : run)
  }),

  inStage(8, 'a guard gives an ERROR and goes on', async function* (input) {
    for await (const frame of input) yield isText(frame) && frame.content.text.includes('!') ? blocked : frame
  }),
  inStage(8, 'a guard stays silent after its ERROR, but reads on', async function* (input) {
    let isBlocked = false
    for await (const frame of input) {
      if (isBlocked) continue
      isBlocked = isText(frame) && frame.content.text.includes('@')
      yield isBlocked ? blocked : frame
    }
  }),
  inStage(8, 'a logger reads the signal of a run that may be absent', async function* (input, run) {
    for await (const frame of input) if (!run!.signal.aborted || isTerminal(frame)) yield frame
  }),
  inStage(8, 'a stage swallows ERROR', stage({ ERROR: () => null })),

  inStage(2, 'a stage swallows the STEP', stage({ STEP: () => null })),
  inStage(
    2,
    'a STEP handler gives its event and forgets the STEP',
    stage({ STEP: ({ content }) => event('step', content.reason, content.usage) }),
  ),
  inStage(
    2,
    'the last sentence is never flushed',
    sentences(() => []),
  ),
  inStage(
    2,
    'held text is lost when the input has no END',
    sentences((_, box) => release(box)),
  ),
  inStage(
    2,
    'held text is flushed and not cleared',
    sentences(({ type }, { held }) => (held && ['STEP', 'END'].includes(type) ? [text(held)] : [])),
  ),
  inStage(
    2,
    'a shortened result is no longer an error',
    stage({ TOOL: (f) => (isToolResult(f) ? toolResult(f.content, String(f.content.output).slice(0, 99)) : f) }),
  ),
  inStage(2, 'reasoning loses its signature', stage({ REASONING: ({ content }) => reasoning(content.text) })),
  inLayer(
    2,
    'a message is added to the request in place',
    mapRequest((request) => (request.messages[0]?.content.push({ type: 'text', text: '!' } as never), request)),
  ),

  inStage(9, 'every END is made anew', stage({ END: () => [event('done'), end()] })),
  inStage(9, 'a cancel becomes a success', stage({ ABORT: () => end() })),
  inStage(
    9,
    'a model leaves its loop at the signal, and ends well',
    answer(async function* (_request, run) {
      for (const piece of ['One ', 'two ', 'three.']) if (!run?.signal.aborted) yield text(piece)
      yield* [step('end'), end()]
    }),
  ),
  inLayer(
    4,
    'a retry sleeps through the signal',
    retrying((failure) => delay(5000, retract(failure), { ref: false })),
  ),
  inLayer(5, 'a timeout is never cleared', (inner) => {
    return async function* (input, run) {
      const timer = setTimeout(() => {}, 60_000)
      for await (const frame of inner(input, run)) {
        yield frame
        if (isTerminal(frame)) clearTimeout(timer)
      }
    }
  }),
  inStage(
    3,
    'a running total is shared by all runs',
    stage({ TEXT: ({ content }) => void (total += content.text.length), STEP: (f) => [f, event('total', total)] }),
  ),
  inStage(
    3,
    'calls are told apart from those of other runs by their id',
    stage({ TOOL: (f) => (isToolResult(f) && seen.size === seen.add(f.content.id).size ? null : f) }),
  ),
  inStage(
    6,
    'an address is masked piece by piece',
    stage({ TEXT: ({ content }) => text(content.text.replace(/\S+@\S+/g, '[mail]')) }),
  ),
  inLayer(7, 'a limit on length counts retracted text', (inner) => {
    const limit = stage(() => {
      let left = 500
      return {
        TEXT: ({ content }) =>
          text(content.text.slice(0, Math.max(0, (left -= content.text.length) + content.text.length))),
      }
    })
    return chain(inner, limit)
  }),
  inStage(11, 'an event holds an Error', stage({ ERROR: (f) => [event('failed', new Error(f.content.message)), f] })),
]
