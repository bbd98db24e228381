/** A request, answered by a turn of the agent. */
import {
  abort,
  aborted,
  APPROVER,
  createHarnessErrorFrame,
  end,
  onAbort,
  openCalls,
  privateEvent,
  raceSignal,
  step,
  toolCall,
  toolResult,
  type Approver,
  type Frame,
  type ModelRequest,
  type Run,
  type Terminal,
  type ToolCall,
} from 'it-harness'
import { askNow, decisionOn, resumedIds, rulingOn } from './approvals.ts'
import type { Conversations } from './conversations.ts'
import { failure } from './process.ts'
import { toPrompt } from './prompt.ts'
import { startTurn, type Question, type Turn } from './turn.ts'
import { createUpdateReader, reasonOf, usageOfResponse, type UpdateReader } from './updates.ts'

export interface ReplyOptions {
  conversations: Conversations
  cwd: string
  idleTimeoutMs: number
  approve?: Approver
  /** For the STEP that carries usage. */
  info: { provider: string; model: string }
}

interface Running {
  turn: Turn
  updates: UpdateReader
}

interface Paused extends Running {
  call: ToolCall
  question: Question
  forget(): void
}

/** Beyond this many turns that wait for an approval, the oldest is cancelled. */
const MAX_PAUSED = 1000

const GONE = 'The agent no longer waits for this decision. Send a new message.'

export function createResponder(options: ReplyOptions): (request: ModelRequest, run: Run) => AsyncGenerator<Frame> {
  const { conversations, cwd, idleTimeoutMs, approve, info } = options
  /** By the id of the pending call, which cannot be guessed. */
  const paused = new Map<string, Paused>()

  function pause(running: Running, call: ToolCall, question: Question): Terminal {
    paused.set(call.id, { ...running, call, question, forget: () => (stopListening(), paused.delete(call.id)) })
    const stopListening = onAbort(question.signal, () => paused.delete(call.id))
    if (paused.size > MAX_PAUSED) paused.values().next().value!.turn.cancel()
    return end('tool_use', { pending: [{ ...call, awaiting: 'approval' }] })
  }

  /** `opening` goes out first. Unless the turn is left waiting for an approval, it does not outlive this. */
  async function* follow(
    { turn, updates }: Running,
    opening: Frame[],
    request: ModelRequest,
    run: Run,
  ): AsyncGenerator<Frame, Terminal> {
    const stopListening = onAbort(run.signal, turn.cancel)
    let isPaused = false
    try {
      yield* opening
      for (;;) {
        const next = await turn.next()
        run.keepAlive?.()
        if (next.type === 'update') yield* updates.read(next.update)
        else if (next.type === 'failure') throw next.error
        else if (next.type === 'response') {
          const [reason, usage] = [reasonOf(next.response), usageOfResponse(next.response)]
          if (typeof reason !== 'string') throw failure('agent_failed', 'The agent ended its turn with no reason.')
          const isCancelled = run.signal.aborted || reason === 'cancelled'
          yield* updates.closeCalls(isCancelled ? 'The call was cancelled.' : 'The agent reported no result.')
          if (run.signal.aborted) return aborted(run.signal, usage)
          if (isCancelled) return abort('The agent cancelled its turn', usage && { usage })
          yield step(reason, { ...info, ...(usage && { usage }) })
          return end(reason)
        } else if (!next.question.signal.aborted) {
          const { question } = next
          const asked = updates.toQuestion(question.toolCall)
          const ruling = await rulingOn(updates.describe(question.toolCall, cwd), run)
          if (question.signal.aborted) continue
          const approver = ruling === undefined ? (approve ?? APPROVER.get(run)) : () => ruling
          if (!approver) {
            const call: ToolCall = { ...asked, hosted: true }
            yield* [toolCall(call), step('tool_use')]
            isPaused = !run.signal.aborted
            return isPaused ? pause({ turn, updates }, call, question) : aborted(run.signal)
          }
          if (yield* askNow(approver, asked, question, { request, run })) yield* updates.begin(question.toolCall)
        }
      }
    } catch (thrown) {
      const results = updates.closeCalls('The turn ended before the call did. It may or may not have taken effect.')
      if (results.length > 0) yield* [...results, step('tool_use')]
      throw thrown
    } finally {
      stopListening()
      if (!isPaused) turn.cancel()
    }
  }

  async function* begin(request: ModelRequest, run: Run): AsyncGenerator<Frame, Terminal> {
    const conversation = await raceSignal(conversations.open(request, run), run.signal)
    run.signal.throwIfAborted()
    const { peer, agentSession, heard, isLost } = conversation
    const { prompt, notices } = toPrompt(request, heard, peer.capabilities.promptCapabilities ?? {})
    if (isLost) notices.push(privateEvent('acp.session_lost', { session: request.params.session }))
    const turn = startTurn(peer, agentSession, prompt, idleTimeoutMs)
    conversation.begin(turn)
    return yield* follow({ turn, updates: createUpdateReader() }, notices, request, run)
  }

  async function* resume(request: ModelRequest, run: Run): AsyncGenerator<Frame, Terminal> {
    const ids = resumedIds(request)
    if (ids.length === 0) throw failure('invalid_request', 'A request to an ACP agent must end with a user message.')
    const waiting = ids.map((id) => paused.get(id)).find((each) => each !== undefined)
    if (!waiting) {
      for (const call of openCalls(request.messages)) yield toolResult(call, GONE, { isError: true })
      throw failure('not_found', GONE)
    }
    const { call, question } = waiting
    const decision = decisionOn(call, request)
    if (!decision) return end('tool_use', { pending: [{ ...call, awaiting: 'approval' }] })
    const approved = decision.approved === true
    waiting.forget()
    question.decide({ ...decision, approved })
    const denial = `The call was denied${decision.reason ? `: ${decision.reason}` : '.'}`
    const result = approved ? toolResult(call, 'The call was approved.') : toolResult(call, denial, { isError: true })
    return yield* follow(waiting, [result, ...(approved ? waiting.updates.begin(question.toolCall) : [])], request, run)
  }

  return async function* (request, run) {
    const hasNewMessage = request.messages.at(-1)?.role === 'user'
    let release: (() => Promise<void>) | undefined
    let terminal: Terminal
    try {
      release = await conversations.lock(request, run)
      terminal = yield* (hasNewMessage ? begin : resume)(request, run)
    } catch (thrown) {
      terminal = run.signal.aborted ? aborted(run.signal) : createHarnessErrorFrame(thrown, 'acp')
    } finally {
      await release?.()
    }
    yield terminal
  }
}
