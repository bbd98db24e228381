/** One prompt, from when it is sent until the agent has answered it. It outlives a run that ends for an approval. */
import type * as acp from '@agentclientprotocol/sdk'
import { createBoundedPushable, onAbort, type HarnessError } from 'it-harness'
import type { Peer } from './peer.ts'
import { failure } from './process.ts'

export interface Question {
  toolCall: acp.ToolCallUpdate
  /** Fires when the agent no longer waits for the answer. */
  signal: AbortSignal
  decide(decision: { approved: boolean; always?: boolean }): void
}

export type TurnEvent =
  | { type: 'update'; update: acp.SessionUpdate }
  | { type: 'question'; question: Question }
  | { type: 'response'; response: acp.PromptResponse }
  | { type: 'failure'; error: HarnessError }

export interface Turn {
  /** The last is a response or a failure. */
  next(): Promise<TurnEvent>
  /** Tells the agent to stop. `next` still gives what it says in the next moment. */
  cancel(): void
  /** Resolves when the session is free for another prompt. */
  over: Promise<void>
}

/** How long a cancelled run waits for the agent's last words and usage. It is well within a run's time to settle. */
const LAST_WORDS_MS = 250
/** An agent that takes longer to obey a cancel is replaced. */
const CANCEL_MS = 3000
/** Updates pile up only while another turn of the same process is being read. */
const MAX_UNREAD_CHARACTERS = 64 * 1024 * 1024

export function startTurn(peer: Peer, sessionId: string, prompt: acp.ContentBlock[], idleTimeoutMs: number): Turn {
  const events = createBoundedPushable<{ event: TurnEvent; size: number }>({ maxBufferedFrames: null })
  const cancelled = new AbortController()
  const timers: NodeJS.Timeout[] = []
  let unread = 0
  let isOver = false
  let onOver = (): void => {}
  const over = new Promise<void>((resolve) => (onOver = resolve))

  function conclude(event: TurnEvent): void {
    events.write({ event, size: 0 })
    events.end()
  }

  function fail(error: HarnessError): void {
    conclude({ type: 'failure', error })
    cancel()
  }

  function finish(): void {
    isOver = true
    timers.forEach(clearTimeout)
    stopListening()
    onOver()
  }

  function cancel(): void {
    if (isOver || cancelled.signal.aborted) return
    peer.agent.notify('session/cancel', { sessionId }).catch(() => {})
    cancelled.abort()
    timers.push(
      setTimeout(() => conclude({ type: 'response', response: { stopReason: 'cancelled' } }), LAST_WORDS_MS),
      setTimeout(() => (peer.retire(), finish()), CANCEL_MS),
    )
    void peer.readUntil(over)
  }

  const stopListening = peer.listen(sessionId, {
    onUpdate(update) {
      if (events.ended) return
      const size = events.paused ? JSON.stringify(update).length : 0
      if ((unread += size) <= MAX_UNREAD_CHARACTERS) events.write({ event: { type: 'update', update }, size })
      else fail(failure('overflow', `The reader fell more than ${MAX_UNREAD_CHARACTERS} characters behind the agent.`))
    },
    onPermission: ({ toolCall, options }, withdrawn) =>
      new Promise((resolve) => {
        const signal = AbortSignal.any([cancelled.signal, withdrawn, peer.gone])
        const stopWaiting = onAbort(signal, () => resolve({ outcome: 'cancelled' }))
        const decide: Question['decide'] = (decision) => (stopWaiting(), resolve(choose(options, decision)))
        events.write({ event: { type: 'question', question: { toolCall, signal, decide } }, size: 0 })
      }),
  })

  void peer.agent
    .request('session/prompt', { sessionId, prompt })
    .then(
      (response) => conclude({ type: 'response', response }),
      (thrown: unknown) => conclude({ type: 'failure', error: peer.explain(thrown) }),
    )
    .then(finish)

  async function next(): Promise<TurnEvent> {
    const silence = setTimeout(() => {
      peer.retire()
      fail(failure('timeout', `The agent was silent for ${idleTimeoutMs} ms.`))
    }, idleTimeoutMs)
    const read = await peer.readUntil(events.next())
    clearTimeout(silence)
    const { event, size } = read.value as { event: TurnEvent; size: number }
    unread -= size
    return event
  }

  return { next, cancel, over }
}

/** By kind, since ids differ between agents. A yes for once never becomes one for always. */
function choose(
  options: acp.PermissionOption[],
  { approved, always }: Parameters<Question['decide']>[0],
): acp.RequestPermissionOutcome {
  const kinds = approved ? [...(always ? ['allow_always'] : []), 'allow_once'] : ['reject_once']
  const [option] = kinds.flatMap((kind) => options.filter((each) => each.kind === kind))
  return option ? { outcome: 'selected', optionId: option.optionId } : { outcome: 'cancelled' }
}
