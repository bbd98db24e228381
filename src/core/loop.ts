import { aborted } from '../frames/errors.ts'
import { isPrivateEvent } from '../frames/events.ts'
import { end, error, message, step, toolResult } from '../frames/factories.ts'
import { createFold } from '../frames/fold.ts'
import { appendMessage, openCalls } from '../frames/messages.ts'
import { toResultBlock } from '../frames/tool-output.ts'
import type { ErrorContent, Frame, Terminal, ToolResult } from '../frames/types.ts'
import { followsUser, isSubstance, UNUSABLE } from '../frames/usable.ts'
import { assertFunction, isCount } from './checks.ts'
import { withInfo } from './compose.ts'
import { claimCountedCall, openExchange, type Exchange } from './exchange.ts'
import { passingThrough, passReply } from './pass-through.ts'
import { answer, readSteering, requestFrames, type ModelRequest } from './request.ts'
import type { Run, Stage } from './types.ts'
import { usageEvents } from './usage-frames.ts'

/** The cap of a loop that has neither a gate nor a `maxIterations` setting. */
export const DEFAULT_MAX_ITERATIONS = 25

const CAN_GO_ON = new Set(['end', 'tool_use', 'max_tokens', 'pause'])

/**
 * Calls `body` with the conversation so far, again and again: while its tools have results for the
 * model, the model has paused, or steering has arrived. Only the last terminal leaves. It stops after 25 calls,
 * unless a `maxIterations` setting or a lifecycle gives another cap. A first reply with nothing in it is an ERROR.
 *
 * @example
 * const harness = loop(wrap(model, withTools(tools), retry()))
 */
export function loop<Context = any>(body: Stage<Context>): Stage<Context> {
  assertFunction(body, 'loop: the body')

  const looping = answer<Context>(
    passingThrough(async function* (first, run) {
      // Only the end of the conversation changes, from its last reply on. The rest may be long, and is not copied.
      const settled = Math.max(
        0,
        first.messages.findLastIndex(({ role }) => role === 'assistant'),
      )
      const request: ModelRequest = { messages: first.messages.slice(settled), params: first.params }
      const fold = createFold((added) => appendMessage(request.messages, added))
      // Steering that comes during a call waits for the next one, so the body is not told when it arrives.
      const inner = run?.inbox?.watch ? { ...run, inbox: { take: (last: boolean) => run.inbox!.take(last) } } : run
      let start: ModelRequest['messages'] | undefined
      let terminal: Terminal | undefined
      let mustSpeak = followsUser(first.messages)
      let hasSpoken = false
      let exchange: Exchange = {}

      function add(frame: Frame): void {
        fold.add(frame)
        if (frame.type === 'STEP') exchange.isCounted = false
        // A stage may have turned the reply into events, or into frames of its own.
        hasSpoken ||= isSubstance(frame) || (frame.type === 'EVENT' && !isPrivateEvent(frame) && !frame.content.usage)
      }

      for (let iteration = 0; !(terminal = refusalToStart(iteration, request, run)); iteration++) {
        const before = request.messages.at(-1)
        const messages =
          iteration === 0 ? first.messages : (start ??= first.messages.slice(0, settled)).concat(request.messages)
        const input = requestFrames({ ...request, messages }, { sharesMessages: true })
        const turn = openExchange(inner, input)
        exchange = Object.assign(turn.scope.exchange, { isCounted: true })
        mustSpeak &&= !hasSpoken
        hasSpoken = false
        terminal = yield* passReply(body(input, turn), add)
        const reason = terminal.type === 'END' ? (terminal.content?.reason ?? 'end') : undefined
        // A simple model sends no STEP, and its END stays in here.
        if (reason && fold.hasDraft()) yield step(reason)
        add(terminal)
        if (!reason || !CAN_GO_ON.has(reason)) break

        const wantsMore = reason === 'pause' || (reason === 'tool_use' && request.messages.at(-1) !== before)
        const hasMore = wantsMore && openCalls(request.messages).length === 0
        const steered = yield* takeSteering(request, run, !hasMore)
        if (!hasMore && !steered) break
        yield* usageEvents(terminal, body.info)
      }

      // Steering that came too late to be answered is still part of the conversation.
      while (yield* takeSteering(request, run, true));
      const problem = hasSpoken ? undefined : falseSuccess(terminal, request, mustSpeak)
      yield problem ? error({ ...problem, source: 'loop', ...usageIn(terminal) }) : terminal
    }),
    { sharesMessages: true },
  )
  return withInfo(looping, body.info)
}

/** What is wrong with a last turn that gave nothing. After tool results it may be a real end, or leave calls open. */
function falseSuccess(
  { type, content }: Terminal,
  { messages }: ModelRequest,
  mustSpeak: boolean,
): Omit<ErrorContent, 'source'> | undefined {
  const reason = type === 'END' && (content?.reason ?? 'end')
  if (reason === 'tool_use' && openCalls(messages).length === 0) return UNUSABLE.noCall
  return reason === 'end' && mustSpeak ? UNUSABLE.empty : undefined
}

function refusalToStart(iteration: number, { params }: ModelRequest, run: Run | undefined): Terminal | undefined {
  if (run?.signal?.aborted) return aborted(run.signal)
  const cap = params.maxIterations ?? (run?.gate ? Infinity : DEFAULT_MAX_ITERATIONS)
  if (!isCount(cap)) {
    const problem = `maxIterations must be a whole number, not ${JSON.stringify(cap)}`
    return error({ message: problem, source: 'loop', kind: 'invalid_request', retryable: false })
  }
  if (iteration >= cap) return reachedCap(cap)
  if (iteration === 0 && claimCountedCall(run)) return undefined
  // Without a gate, a lifecycle may still be counting.
  return (run?.gate ? run.gate() : run?.scope?.count?.begin(cap)) === false ? reachedCap() : undefined
}

/** The terminal of a run that may make no more model calls. */
export function reachedCap(cap?: number): Frame<'END'> {
  const limit = cap === undefined ? 'model calls' : `${cap} model call${cap === 1 ? '' : 's'}`
  return end('max_iterations', { detail: `The run stopped unfinished, at its limit of ${limit} (maxIterations)` })
}

function usageIn({ content }: Terminal): Pick<Terminal['content'], 'usage'> {
  return content?.usage ? { usage: content.usage } : {}
}

/** Moves the inbox into the request, echoes its messages, and says whether there were any. */
async function* takeSteering(
  request: ModelRequest,
  run: Run | undefined,
  last: boolean,
): AsyncGenerator<Frame, boolean> {
  for (;;) {
    const frames = await run?.inbox?.take(last)
    if (!frames?.length) return false
    const reader = readSteering(frames)
    const { messages, params } = reader.request
    request.params = { ...request.params, ...params }
    yield* reader.unhandled
    for (const steering of messages) {
      for (const call of steering.role === 'tool' ? [] : openCalls(request.messages)) {
        const result = toolResult(call, 'The call was not run, because a new message came.', { isError: true })
        appendMessage(request.messages, { role: 'tool', content: [toResultBlock(result.content as ToolResult)] })
        yield result
      }
      appendMessage(request.messages, steering)
      yield message(steering)
    }
    if (messages.length > 0) return true
  }
}
