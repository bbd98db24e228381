/** The hooks that go around each model call and each tool call. */
import { answer, requestFrames } from '../core/request.ts'
import type { Layer, Run } from '../core/types.ts'
import { aborted } from '../frames/errors.ts'
import { end, reset, step, text, toolCall, toolResult } from '../frames/factories.ts'
import { collect } from '../frames/fold.ts'
import { isProvisional, isToolCall, usageOf } from '../frames/guards.ts'
import type { Frame, FrameInput, StopReason } from '../frames/types.ts'
import { isDeepEqual } from '../platform/equal.ts'
import { raceSignal } from '../streams/signals.ts'
import { toPlainOutput } from '../tools/output.ts'
import type { ToolLayer } from '../parts/tool.ts'
import type { ModelReply, ReplyChange, ToolAnswer } from '../parts/hooks.ts'
import { contextOf, type HookLists } from './hooks.ts'
import { reportRewrite } from './rewrites.ts'

/** `beforeLLM`, `afterLLM` and `beforeResponse`. */
export function modelHooks(hooks: HookLists): Layer {
  return (inner) =>
    answer(async function* (request, run) {
      const context = contextOf(run)
      let supplied: Frame[] | undefined
      for (const hook of hooks.beforeLLM) {
        const change = await raceSignal(hook(request, context), run?.signal)
        if (change === undefined) continue
        if (typeof change !== 'string' && 'messages' in change) request = change
        else {
          const output = withChange([], change)
          supplied = [...output, step(reasonFor(output, 'end')), end(reasonFor(output, 'end'))]
          reportRewrite(run, { by: 'beforeLLM', before: [], after: supplied.slice(0, -1) })
          break
        }
      }
      const reply = supplied ?? inner(requestFrames(request), run)
      yield* hooks.afterLLM.length + hooks.beforeResponse.length > 0 ? review(reply, hooks, run) : reply
    })
}

async function* review(reply: FrameInput, hooks: HookLists, run: Run | undefined): AsyncGenerator<Frame> {
  const context = contextOf(run)
  const isHeld = hooks.beforeResponse.length > 0
  let output: Frame[] = []
  let reason: StopReason | undefined
  for await (const frame of reply) {
    if (isProvisional(frame)) {
      output.push(frame)
      if (!isHeld) yield frame
    } else if (frame.type === 'STEP' || (frame.type === 'END' && output.length > 0)) {
      let revised: Frame[]
      try {
        revised = await raceSignal(revise(output, frame, hooks, run), context.signal)
      } catch (thrown) {
        const usage = usageOf(frame)
        if (context.signal.aborted) return yield aborted(context.signal, usage)
        yield reset({ reason: 'hook', ...(usage && { usage }) })
        throw thrown
      }
      if (revised !== output && !isHeld) yield reset({ reason: 'hook' })
      if (revised !== output || isHeld) yield* revised
      reason = revised === output ? frame.content.reason : reasonFor(revised, frame.content.reason)
      output = []
      yield { ...frame, content: { ...frame.content, reason } } as Frame
    } else {
      if (frame.type === 'RESET') output = []
      yield frame.type === 'END' && reason
        ? end(reason, { ...frame.content, reason } as Frame<'END'>['content'])
        : frame
    }
  }
}

/** Gives `output` itself when no hook changed it. */
async function revise(
  output: Frame[],
  last: Frame<'STEP' | 'END'>,
  hooks: HookLists,
  run: Run | undefined,
): Promise<Frame[]> {
  const context = contextOf(run)
  async function replyOf(frames: Frame[]): Promise<ModelReply> {
    const { text, reasoning, toolCalls, usage } = await collect([...frames, last])
    return { text, reasoning, toolCalls, usage, reason: last.content.reason }
  }

  let revised = output
  function apply(by: 'afterLLM' | 'beforeResponse', change: ReplyChange | void): void {
    const before = revised
    revised = withChange(before, change)
    if (revised !== before) reportRewrite(run, { by, before: [...before, last], after: [...revised, last] })
  }

  for (const hook of hooks.afterLLM) apply('afterLLM', await hook(await replyOf(revised), context))
  const isResponse = !revised.some(isToolCall) && last.content.reason !== 'pause'
  for (const hook of isResponse ? hooks.beforeResponse : []) {
    apply('beforeResponse', await hook((await replyOf(revised)).text, context))
  }
  return revised === output || isDeepEqual(await replyOf(revised), await replyOf(output)) ? output : revised
}

/** Reasoning stays, since a provider wants it back with its calls. So does output that a change cannot name. */
function withChange(output: Frame[], change: ReplyChange | void): Frame[] {
  if (change === undefined) return output
  const { text: words, toolCalls } = typeof change === 'string' ? { text: change } : change
  const only = (wanted: Frame['type']): Frame[] => output.filter(({ type }) => type === wanted)
  return [
    ...only('REASONING'),
    ...(words === undefined ? only('TEXT') : [text(words)]),
    ...output.filter(({ type }) => !['REASONING', 'TEXT', 'TOOL'].includes(type)),
    ...(toolCalls?.map(toolCall) ?? only('TOOL')),
  ]
}

function reasonFor(output: Frame[], given: StopReason): StopReason {
  if (given !== 'end' && given !== 'tool_use') return given
  return output.some(isToolCall) ? 'tool_use' : 'end'
}

/** `beforeTool` and `afterTool`. */
export function toolHooks({ beforeTool, afterTool }: HookLists): ToolLayer {
  return (next) => async (call, toolContext) => {
    const { run } = toolContext
    const context = contextOf(run)
    const asFrame = (given: ToolAnswer): Frame => {
      const { output, ...rest } = toPlainOutput(given)
      return toolResult(call, output, rest)
    }
    let supplied: { output: unknown } | undefined
    for (const hook of beforeTool) {
      const change = await hook(call, context)
      if (change === undefined) continue
      if ('output' in change) {
        supplied = change
        reportRewrite(run, { by: 'beforeTool', before: [], after: [asFrame(change)] })
        break
      }
      if (change.input === call.input) continue
      const before = [toolCall(call)]
      call = { id: call.id, name: call.name, input: change.input }
      reportRewrite(run, { by: 'beforeTool', before, after: [toolCall(call)] })
    }
    // A decision names the call as the model made it, and holds for what the hooks make of that.
    const decisions = toolContext.decisions.map((each) => (each.path?.length ? each : { ...each, input: call.input }))
    let result = supplied ? { ...supplied, pending: undefined } : await next(call, { ...toolContext, decisions })
    if (result.pending) return result
    for (const hook of afterTool) {
      const { output, isError }: { output: unknown; isError?: boolean } = result
      const change: ToolAnswer | void = await hook({ ...call, output, isError }, context)
      if (change === undefined) continue
      result = { ...result, ...change }
      reportRewrite(run, { by: 'afterTool', before: [asFrame({ output, isError })], after: [asFrame(result)] })
    }
    return result
  }
}
