import PQueue from 'p-queue'
import { aborted, truncated } from '../../frames/errors.ts'
import { end, event, reset, step, toolResult } from '../../frames/factories.ts'
import { isProvisional, isTerminal, isToolCall, isToolResult } from '../../frames/guards.ts'
import type { ToolCall } from '../../frames/messages.ts'
import type { Frame, Frames, Terminal } from '../../frames/types.ts'
import { assertStages } from '../checks.ts'
import { answer, requestFrames } from '../request.ts'
import type { ModelInfo } from '../model-info.ts'
import type { Run, Stage } from '../types.ts'
import { usageEvents, withoutUsage } from '../usage-frames.ts'
import { parallel } from './parallel.ts'

/** A step of more frames than this is not held, but streams in its turn. */
const MAX_HELD_FRAMES = 256

/** The EVENT that carries a `Batch` through `parallel`, which would interleave its frames with others. */
const BATCH = 'merge.batch'

interface Batch {
  frames: Frame[]
  /** On the last batch of a step: lets another stage speak. */
  endTurn?: () => void
}

/**
 * Gives one request to several stages at once, and passes on all their replies, then one terminal.
 * So that the messages stay valid, each model step leaves unbroken, with the results of its calls.
 * The first failure cancels the others.
 */
export function merge(...stages: Stage[]): Stage {
  assertStages(stages, 'merge')
  return answer(async function* (request, run) {
    const turns = new PQueue({ concurrency: 1 })
    const callIds = new Set<string>()
    const tasks = stages.map(
      (stage) => (own: Run) => unbroken(withOwnIds(stage(requestFrames(request), own), callIds), turns, stage.info),
    )
    const terminals: Terminal[] = []
    function until(terminal: Terminal): boolean {
      terminals.push(terminal)
      return terminal.type !== 'END'
    }

    try {
      for await (const frame of parallel(tasks, run, { until })) {
        const isBatch = frame.type === 'EVENT' && frame.content.name === BATCH
        const { frames, endTurn }: Batch = isBatch ? (frame.content.data as Batch) : { frames: [frame] }
        yield* frames
        endTurn?.()
      }
    } finally {
      turns.concurrency = Infinity // Frees those that wait for a turn, so that they can close.
    }
    yield run?.signal?.aborted ? aborted(run.signal) : worstOf(terminals)
  })
}

/** The first failure, or else the first reply that stopped short. No call is left open, so `tool_use` is not one. */
function worstOf(terminals: Terminal[]): Terminal {
  const isShort = ({ content }: Terminal): boolean =>
    'reason' in content && !['end', 'tool_use'].includes(content.reason!)
  return terminals.find(({ type }) => type !== 'END') ?? terminals.find(isShort) ?? end()
}

/** Two models may give their calls the same id, which one conversation cannot hold. */
async function* withOwnIds(reply: Frames, taken: Set<string>): AsyncGenerator<Frame> {
  const ids = new Map<string, string>()
  for await (const frame of reply) {
    if (frame.type !== 'TOOL') {
      yield frame
      continue
    }
    const { id } = frame.content
    if (!ids.has(id)) ids.set(id, taken.has(id) ? `${id}_${taken.size}` : id)
    taken.add(ids.get(id)!)
    yield { type: 'TOOL', content: { ...frame.content, id: ids.get(id)! } }
  }
}

async function* unbroken(reply: Frames, turns: PQueue, info: ModelInfo | undefined): AsyncGenerator<Frame, Terminal> {
  const held: Frame[] = []
  /** The calls that have no result, and whether a STEP has made each final. */
  const open = new Map<string, { call: ToolCall; isFinal: boolean }>()
  /** How many frames have come since the last STEP. Those that are not held have been passed on. */
  let provisional = 0
  let endTurn: (() => void) | undefined
  let terminal: Terminal | undefined

  async function speak(isWhole: boolean): Promise<Frame> {
    const ending = (endTurn ??= await new Promise((begin) => void turns.add(() => new Promise<void>(begin))))
    if (isWhole) endTurn = undefined
    return event(BATCH, { frames: held.splice(0), endTurn: isWhole ? ending : undefined } satisfies Batch)
  }

  function retract(): void {
    const wasShown = provisional > held.length
    held.length = Math.max(0, held.length - provisional)
    if (wasShown) held.push(reset())
    provisional = 0
    for (const [id, { isFinal }] of open) if (!isFinal) open.delete(id)
  }

  for await (const frame of reply) {
    if (isProvisional(frame)) {
      held.push(frame)
      provisional++
      if (isToolCall(frame)) open.set(frame.content.id, { call: frame.content, isFinal: false })
    } else if (frame.type === 'STEP' || isToolResult(frame)) {
      held.push(frame)
      provisional = 0
      for (const each of open.values()) each.isFinal = true
      if (frame.type === 'TOOL') open.delete(frame.content.id)
      if (open.size === 0) yield await speak(true)
    } else if (isTerminal(frame) || frame.type === 'RESET') {
      if (frame.type !== 'END') retract()
      if (frame.type !== 'RESET') terminal = frame
      yield* usageEvents(frame, info)
    } else yield frame
    if (held.length >= (endTurn ? 1 : MAX_HELD_FRAMES)) yield await speak(false)
  }
  if (!terminal) retract()
  if (provisional > 0) held.push(step('end'))
  for (const { call } of open.values()) held.push(toolResult(call, 'The call was not run.', { isError: true }))
  if (endTurn || held.length > 0) yield await speak(true)
  return withoutUsage(terminal ?? truncated('merge'))
}
