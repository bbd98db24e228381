import { answer, requestFrames, type ModelRequest } from '../../core/request.ts'
import type { Layer, Run } from '../../core/types.ts'
import { end, error, step, toolCall, toolResult } from '../../frames/factories.ts'
import type { ToolCall } from '../../frames/messages.ts'
import type { ToolSpec } from '../../frames/params.ts'
import type { Frame, Frames } from '../../frames/types.ts'
import { RUNS_CALLS } from '../run-tools.ts'
import { CALL_SPEC, unwrapCall, wrapCalls } from './call-tool.ts'
import { CALL, FIND, findSpec, findTools, wasFound } from './find-tools.ts'

/**
 * Keeps the tools that have `deferLoading` out of the request until the model finds them. A model whose provider has a
 * search of its own uses that. Any other gets two tools in their place, one to search and one to run what it found, so
 * its list of tools never changes. `agent()` has this layer. By hand, put it inside any layer that filters tools.
 *
 * @example
 * const turn = wrap(model, withTools(tools), retry(), toolSearch())
 */
export function toolSearch(): Layer {
  return (inner) =>
    answer(
      (request, run) => {
        const { messages, params } = request
        const { tools = [], toolChoice } = params
        if (inner.info?.toolSearch || !tools.some(isDeferred)) return inner(requestFrames(request), run)

        const clash = tools.find(({ name }) => name === FIND || name === CALL)
        if (clash) {
          const message = `No tool may be named ${clash.name} beside deferred tools, since their search has that name`
          return [error({ message, source: 'toolSearch', kind: 'invalid_request', retryable: false })]
        }
        const forced = typeof toolChoice === 'object' ? toolChoice.name : undefined
        const deferred = tools.filter((each) => isDeferred(each) && each.name !== forced)
        const loaded = tools.filter((each) => !isDeferred(each) || each.name === forced)
        const listed = [...loaded.map(({ deferLoading: _, ...spec }) => spec), findSpec(deferred), CALL_SPEC]
        const sent = { messages: wrapCalls(messages, listed), params: { ...params, tools: listed } }
        const reply = inner(requestFrames(sent), run)
        return toolChoice === 'none' ? reply : readReply(reply, request, deferred, run)
      },
      { sharesMessages: true },
    )
}

/** A tool that the provider defines or runs cannot be reached through another. */
function isDeferred({ deferLoading, hosted, native }: ToolSpec): boolean {
  return Boolean(deferLoading) && !hosted && !native
}

/** A call that this layer answers: a search, or with a `problem` one that cannot be made. */
interface OwnCall {
  call: ToolCall
  problem?: string
}

/** Gives the real call for each `call_tool`, and answers searches once the reply has ended well. */
async function* readReply(
  reply: Frames,
  { messages, params }: ModelRequest,
  deferred: readonly ToolSpec[],
  run: Run | undefined,
): AsyncGenerator<Frame> {
  const own: OwnCall[] = []
  let committed = 0

  function read(call: ToolCall): ToolCall {
    if (call.name === CALL) {
      const real = unwrapCall(call, params.tools!)
      if (!real.problems) return real.value
      own.push({ call, problem: real.problems.join('\n') })
    } else if (call.name === FIND) {
      own.push({ call })
    } else if (deferred.some(({ name }) => name === call.name)) {
      if (wasFound(call.name, messages)) countAsOffered(call, run)
      else own.push({ call, problem: `The call was not run: find ${call.name} with ${FIND} first.` })
    }
    return call
  }

  for await (const frame of reply) {
    if (frame.type === 'TOOL' && frame.content.phase === 'call') {
      const { phase: _, ...call } = frame.content
      yield toolCall(read(call))
    } else if (frame.type === 'END' && own.length > 0 && RUNS_CALLS.has(frame.content?.reason ?? 'end')) {
      if (committed < own.length) yield step('tool_use')
      for (const { call, problem } of own.splice(0)) {
        const { output, ...rest } = problem ? { output: problem, isError: true } : await findTools(call, deferred)
        yield toolResult(call, output, rest)
      }
      const { reason: _, ...rest } = frame.content ?? {}
      yield end('tool_use', rest)
    } else {
      if (frame.type === 'STEP') committed = own.length
      if (frame.type === 'RESET') own.length = committed
      // Until its arguments are whole, it is not known which tool such a call is of.
      if (frame.type !== 'TOOL' || frame.content.phase !== 'input' || frame.content.name !== CALL) yield frame
    }
  }
}

/** A model may call a tool that it found by its own name. The search offered it, although the list of tools did not. */
function countAsOffered({ id }: ToolCall, run: Run | undefined): void {
  for (let exchange = run?.scope?.exchange; exchange; exchange = exchange.outer) exchange.offers?.byCall.delete(id)
}
