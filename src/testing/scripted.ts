import { withInfo } from '../core/compose.ts'
import { answer, type ModelRequest } from '../core/request.ts'
import type { Run, Stage } from '../core/types.ts'
import { aborted } from '../frames/errors.ts'
import { end, error, reasoning, step, text, toolCall, toolInput } from '../frames/factories.ts'
import { callsOf, type Message, type ToolCall } from '../frames/messages.ts'
import type { ErrorContent, Frame, StopReason } from '../frames/types.ts'
import type { Usage } from '../frames/usage.ts'
import { noop, raceSignal } from '../streams/signals.ts'

export interface Reply {
  /** An array gives the exact pieces. */
  text?: string | string[]
  reasoning?: string | string[]
  calls?: { name: string; input?: unknown; id?: string }[]
  usage?: Usage
  reason?: StopReason
  /** Fails after the output above. */
  error?: string | Partial<ErrorContent>
  /** Goes silent after the output above, until it is stopped. */
  hang?: boolean
}

type FixedLine = string | string[] | Reply

/** The reply to one model call. A function in last place answers all the calls that are left. */
export type ScriptLine = FixedLine | ((request: ModelRequest) => FixedLine | Promise<FixedLine>)

export type ScriptedModel = Stage & {
  /** Every request so far. */
  readonly requests: ModelRequest[]
  /** The same script, from its start. */
  fresh(): ScriptedModel
}

const INFO = { provider: 'scripted', model: 'scripted' }

/** A model that gives these replies, one for each call. It refuses what real providers refuse. */
export function scripted(...script: ScriptLine[]): ScriptedModel {
  const requests: ModelRequest[] = []
  let used = 0

  const model = answer(async function* (request, run) {
    requests.push(request)
    const problem = findProblem(request.messages)
    if (problem) return yield refusal(problem, 'invalid_request')
    const last = script.at(-1)
    const line = script[used++] ?? (typeof last === 'function' ? last : undefined)
    if (line === undefined) {
      return yield refusal(`The script ran out: it has ${script.length} replies, and this is call ${used}`, 'script')
    }
    let fixed: FixedLine
    try {
      fixed = typeof line === 'function' ? await raceSignal(line(request), run?.signal) : line
    } catch (thrown) {
      if (run?.signal?.aborted) return yield aborted(run.signal)
      throw thrown
    }
    yield* play(typeof fixed === 'string' || Array.isArray(fixed) ? { text: fixed } : fixed, request, run)
  })
  return Object.assign(withInfo(model, INFO), { requests, fresh: () => scripted(...script) })
}

async function* play(reply: Reply, { messages }: ModelRequest, run: Run | undefined): AsyncGenerator<Frame> {
  const { usage } = reply
  const calls = withIds(reply.calls ?? [], messages)
  const output = [
    ...[reply.reasoning ?? []].flat().map((piece) => reasoning(piece)),
    ...[reply.text ?? []].flat().map((piece) => text(piece)),
    ...calls.flatMap((call) => [toolInput(call, JSON.stringify(call.input)), toolCall(call)]),
  ]
  for (const frame of output) if (!run?.signal?.aborted) yield frame
  if (reply.hang) await raceSignal(new Promise(noop), run?.signal).catch(noop)
  if (run?.signal?.aborted) return yield aborted(run.signal, usage)
  if (reply.error !== undefined) {
    const given = typeof reply.error === 'string' ? { message: reply.error } : reply.error
    return yield error({ message: 'Scripted failure', source: 'scripted', ...given, ...(usage && { usage }) })
  }
  const reason = reply.reason ?? (calls.length > 0 ? 'tool_use' : 'end')
  yield step(reason, { ...INFO, ...(usage && { usage }) })
  yield end(reason)
}

/** Ids depend on the conversation alone, so a retry or a concurrent run gets the same ones. */
function withIds(calls: NonNullable<Reply['calls']>, messages: Message[]): ToolCall[] {
  if (calls.length === 0) return []
  const taken = new Set(
    messages.flatMap((each) => (each.role === 'assistant' ? callsOf(each) : [])).map(({ id }) => id),
  )
  let count = taken.size
  return calls.map(({ name, input = {}, id }) => {
    while (id === undefined) if (!taken.has(`call_${++count}`)) id = `call_${count}`
    return { id, name, input }
  })
}

function findProblem(messages: Message[]): string | undefined {
  if (messages.length === 0) return 'The request has no messages'
  const open = new Set<string>()
  for (const each of messages) {
    if (each.role === 'tool') {
      for (const { id } of each.content) if (!open.delete(id)) return `The result for ${id} answers no open call`
    } else if (open.size > 0) break
    else if (each.content.length === 0) return `The request has an empty ${each.role} message`
    else if (each.role === 'assistant') for (const { id } of callsOf(each)) open.add(id)
  }
  return open.size > 0 ? `These tool calls have no result: ${[...open].join(', ')}` : undefined
}

function refusal(message: string, kind: string): Frame {
  return error({ message, source: 'scripted', kind, retryable: false })
}
