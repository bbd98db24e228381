/** The tool parts of one UI message. */
import type { ToolCall } from '../../frames/messages.ts'
import type { PendingCall } from '../../frames/params.ts'
import type { Frame, ToolResult } from '../../frames/types.ts'
import { outputText } from '../protocols/spans.ts'
import { approvalIdOf, callsInside, type Replies } from '../replies.ts'
import type { UIMessageChunk7 as Chunk } from './types.ts'

/** Closes a call that the model never finished. It is no part of a conversation that comes back. */
export const NEVER_MADE = 'The model was interrupted while it wrote this call.'

interface OpenCall {
  name: string
  /** `writing` has part of its arguments, and `draft` has all of them but no STEP yet. */
  state: 'writing' | 'draft' | 'made' | 'denied'
  /** The calls of a sub-agent that its approval is about. */
  descriptor?: unknown
}

export interface ToolChunks {
  add(content: Frame<'TOOL'>['content']): Chunk[]
  /** A STEP has made the calls final. */
  commit(): void
  /** Gives an error to the calls that no STEP made final. */
  retract(): Chunk[]
  /** Gives an error to every call that has no result. */
  close(errorText: string): Chunk[]
  /** Without `isAsking`, the page has answered already, so it is neither to run a tool nor to show a button. */
  wait(pending: readonly PendingCall[], runId: string | undefined, isAsking: boolean): Chunk[]
  /** `aiSdk` is the version of a client that has yet to hear of the approvals. */
  answer(replies: Replies, aiSdk: 6 | 7 | undefined): Chunk[]
}

/** `providerExecuted` keeps the page's `onToolCall` away from a call that the agent runs itself. */
export function createToolChunks(): ToolChunks {
  const open = new Map<string, OpenCall>()

  function announce({ id, name, input }: ToolCall, state: OpenCall['state'], providerExecuted = true): Chunk {
    open.set(id, { name, state })
    return { type: 'tool-input-available', toolCallId: id, toolName: name, input, providerExecuted }
  }

  function finish({ id, name, input = {}, output, isError }: ToolResult, rest?: { providerExecuted: true }): Chunk[] {
    // A resumed run begins with the result of an earlier run's call, and the reader refuses a result without a call.
    const chunks = open.has(id) && open.get(id)!.state !== 'writing' ? [] : [announce({ id, name, input }, 'made')]
    if (!isError) chunks.push({ type: 'tool-output-available', toolCallId: id, output, ...rest })
    else if (open.get(id)!.state === 'denied') chunks.push({ type: 'tool-output-denied', toolCallId: id })
    else chunks.push({ type: 'tool-output-error', toolCallId: id, errorText: outputText(output), ...rest })
    open.delete(id)
    return chunks
  }

  function fail(states: OpenCall['state'][], output: string): Chunk[] {
    const calls = [...open].filter(([, { state }]) => states.includes(state))
    return calls.flatMap(([id, { name }]) => finish({ id, name, output, isError: true }))
  }

  function ask(toolCallId: string, approvalId: string): Chunk {
    const approvalDescriptor = open.get(toolCallId)?.descriptor
    return {
      type: 'tool-approval-request',
      toolCallId,
      approvalId,
      ...(approvalDescriptor ? { approvalDescriptor } : {}),
    }
  }

  /** A hosted call's result may come only after the wait, and `useChat` sends no approval while a call has none. */
  function standIns(pending: readonly PendingCall[]): Chunk[] {
    if (!pending.some(({ awaiting }) => awaiting === 'approval')) return []
    const waiting = new Set(pending.map(({ id }) => id))
    const others = [...open.keys()].filter((id) => !waiting.has(id))
    return others.map((toolCallId) => ({ type: 'tool-output-available', toolCallId, output: null }))
  }

  return {
    add(content) {
      if (content.phase === 'result') return finish(content)
      if (content.phase === 'call') return [announce(content, 'draft')]
      const { id: toolCallId, name, text } = content
      const chunks: Chunk[] = []
      if (open.get(toolCallId)?.state !== 'writing') {
        open.set(toolCallId, { name, state: 'writing' })
        chunks.push({ type: 'tool-input-start', toolCallId, toolName: name, providerExecuted: true })
      }
      if (text !== '') chunks.push({ type: 'tool-input-delta', toolCallId, inputTextDelta: text })
      return chunks
    },
    commit() {
      for (const call of open.values()) if (call.state === 'draft') call.state = 'made'
    },
    retract: () => fail(['writing', 'draft'], NEVER_MADE),
    close: (errorText) => fail(['made', 'denied'], errorText),
    wait: (pending, runId, isAsking) => [
      ...standIns(pending),
      ...pending.flatMap((call, at) => {
        const chunks = [announce(call, 'made', !isAsking || call.awaiting !== 'result')]
        open.get(call.id)!.descriptor = callsInside(call)
        if (isAsking && call.awaiting === 'approval')
          chunks.push(ask(call.id, runId ? approvalIdOf(runId, at) : call.id))
        return chunks
      }),
    ],
    answer: ({ approvals, results }, aiSdk) => [
      ...approvals.flatMap(({ id, ...approval }): Chunk[] => {
        const call = open.get(id)
        if (call && !approval.approved && !call.descriptor) call.state = 'denied'
        if (aiSdk === 7) return [ask(id, approval.approvalId), { type: 'tool-approval-response', ...approval }]
        // `ai` 6 has no chunk for an answer, so it would show the button again while the approved call runs.
        return aiSdk === 6 && call?.state === 'denied' ? [ask(id, approval.approvalId)] : []
      }),
      // Marked as the agent's from here on, or `sendAutomaticallyWhen` would send them again after each reply.
      ...results.flatMap((result) => finish(result, { providerExecuted: true })),
    ],
  }
}
