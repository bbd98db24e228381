import { aborted } from '../frames/errors.ts'
import { end, error, message, step, toolResult } from '../frames/factories.ts'
import { createFold } from '../frames/fold.ts'
import { appendMessage, openCalls } from '../frames/messages.ts'
import { toResultBlock } from '../frames/tool-output.ts'
import type { Frame, Terminal, ToolResult } from '../frames/types.ts'
import { assertFunction, isCount } from './checks.ts'
import { withInfo } from './compose.ts'
import { answer, createRequestReader, forward, requestFrames, type ModelRequest } from './request.ts'
import type { Run, Stage } from './types.ts'

/** The cap of a loop that has neither a gate nor a `maxIterations` setting. */
export const DEFAULT_MAX_ITERATIONS = 25

const CAN_GO_ON = new Set(['end', 'tool_use', 'max_tokens', 'pause'])

/**
 * Calls `body` with the conversation so far, again and again: while its tools have results for the
 * model, the model has paused, or steering has arrived. Only the last terminal leaves.
 */
export function loop(body: Stage): Stage {
  assertFunction(body, 'loop: the body')

  const looping = answer(async function* (first, run) {
    const request: ModelRequest = { messages: [...first.messages], params: first.params }
    const fold = createFold((added) => appendMessage(request.messages, added))
    let terminal: Terminal | undefined

    for (let iteration = 0; !(terminal = refusalToStart(iteration, request, run)); iteration++) {
      const before = request.messages.at(-1)
      terminal = yield* forward(body(requestFrames(request), run), fold.add)
      const reason = terminal.type === 'END' ? (terminal.content?.reason ?? 'end') : undefined
      // A simple model sends no STEP, and its END stays in here.
      if (reason && fold.hasDraft()) yield step(reason)
      fold.add(terminal)
      if (!reason || !CAN_GO_ON.has(reason)) break

      const wantsMore = reason === 'pause' || (reason === 'tool_use' && request.messages.at(-1) !== before)
      const hasMore = wantsMore && openCalls(request.messages).length === 0
      const steered = yield* takeSteering(request, run, !hasMore)
      if (!hasMore && !steered) break
    }

    // Steering that came too late to be answered is still part of the conversation.
    while (yield* takeSteering(request, run, true));
    yield terminal
  })
  return withInfo(looping, body.info)
}

function refusalToStart(iteration: number, { params }: ModelRequest, run: Run | undefined): Terminal | undefined {
  if (run?.signal?.aborted) return aborted(run.signal)
  const cap = params.maxIterations ?? (run?.gate ? Infinity : DEFAULT_MAX_ITERATIONS)
  if (!isCount(cap)) {
    const problem = `maxIterations must be a whole number, not ${JSON.stringify(cap)}`
    return error({ message: problem, source: 'loop', kind: 'invalid_request', retryable: false })
  }
  return iteration >= cap || run?.gate?.() === false ? end('max_iterations') : undefined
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
    const reader = createRequestReader()
    for (const frame of frames) {
      reader.add(frame)
      reader.add(end()) // Each TEXT is a message of its own.
    }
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
