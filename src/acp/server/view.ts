/** What the client is shown of a session, and what it is asked. */
import type * as acp from '@agentclientprotocol/sdk'
import {
  extraFrames,
  isEvent,
  isSubAgentEvent,
  raceSignal,
  reasoning,
  text,
  toolCall,
  toolResult,
  type ApprovalRequest,
  type ApproverAnswer,
  type ContentBlock,
  type Frame,
  type Message,
  type Tool,
} from 'it-harness'
import { EVERY_KIND, toAcpBlock } from '../content.ts'
import { describeCall, describeOutput } from './cards.ts'

export interface View {
  /** Resolves when the client's pipe has taken it. */
  show(frame: Frame): Promise<void>
  replay(messages: readonly Message[]): Promise<void>
  ask(call: ApprovalRequest, signal: AbortSignal): Promise<ApproverAnswer>
  /** Marks the calls that have no result as failed. */
  closeCalls(): Promise<void>
}

interface Card {
  toolCallId: string
  /** `'drafted'` lasts until the call's STEP, or until a question about it. */
  state: 'drafted' | 'final'
  diffs: acp.ToolCallContent[]
}

const OPTIONS: acp.PermissionOption[] = [
  { optionId: 'allow_once', kind: 'allow_once', name: 'Allow' },
  { optionId: 'allow_always', kind: 'allow_always', name: 'Always allow' },
  { optionId: 'reject_once', kind: 'reject_once', name: 'Deny' },
]

export function createView(connection: acp.AgentConnection, sessionId: string, listTools: () => readonly Tool[]): View {
  const { client, signal: gone } = connection
  const open = new Map<string, Card>()
  const usedIds = new Set<string>()
  let hasDraft = false
  let isReplaying = false

  // When the client has gone its runs are cancelled, and are still read to their end, so that they are saved.
  const send = (update: acp.SessionUpdate): Promise<void> =>
    raceSignal(client.notify('session/update', { sessionId, update }), gone).catch(() => {})
  const change = ({ toolCallId }: Card, fields: Partial<acp.ToolCallUpdate>): Promise<void> =>
    send({ sessionUpdate: 'tool_call_update', toolCallId, ...fields })
  const keyOf = ({ id, path = [] }: { id: string; path?: string[] }): string => [...path, id].join('/')
  const cardsIn = (state: Card['state']): [string, Card][] => [...open].filter(([, card]) => card.state === state)

  /** A sub-agent's tools are not ours, and the files of a stored call have changed since. */
  function describe(call: ApprovalRequest): ReturnType<typeof describeCall> {
    const isOurs = !isReplaying && !call.path?.length && !call.hosted
    return describeCall(call, isOurs ? listTools().find(({ name }) => name === call.name) : undefined)
  }

  async function say(sessionUpdate: `${'agent' | 'user'}_message_chunk`, block: ContentBlock): Promise<void> {
    const content = toAcpBlock(block, EVERY_KIND)
    if (content) await send({ sessionUpdate, content })
  }

  async function announce(call: ApprovalRequest, status: acp.ToolCallStatus): Promise<Card> {
    const key = keyOf(call)
    const described = await describe(call)
    if (open.has(key)) return open.get(key)!
    // Models use an id again in a later reply, and the client would take that for the same call.
    const toolCallId = usedIds.has(key) ? `${key}/${crypto.randomUUID()}` : key
    const card: Card = { toolCallId, state: status === 'pending' ? 'drafted' : 'final', diffs: described.content ?? [] }
    usedIds.add(key)
    open.set(key, card)
    await send({ sessionUpdate: 'tool_call', toolCallId, status, ...described })
    return card
  }

  async function finish(key: string, { output, isError }: { output?: unknown; isError?: boolean }): Promise<void> {
    const card = open.get(key)
    if (!card) return
    open.delete(key)
    const content = [...(isError ? [] : card.diffs), ...(await describeOutput(output))]
    await change(card, { status: isError ? 'failed' : 'completed', content })
  }

  async function showCalls(frame: Frame, path?: string[]): Promise<void> {
    if (isSubAgentEvent(frame)) await showCalls(frame.content.data.frame, frame.content.data.path)
    else if (isEvent(frame, 'reply.hosted_call')) {
      await announce({ input: {}, ...frame.content.data, hosted: true, path }, 'in_progress')
    } else if (isEvent(frame, 'reply.hosted_result')) {
      await finish(keyOf({ ...frame.content.data, path }), frame.content.data)
    } else if (frame.type === 'TOOL' && frame.content.phase === 'call') {
      await announce({ ...frame.content, path }, path ? 'in_progress' : 'pending')
    } else if (frame.type === 'TOOL' && frame.content.phase === 'result') {
      await finish(keyOf({ ...frame.content, path }), frame.content)
    }
  }

  /** The protocol cannot retract. A person reads the notice, and a client that knows the mark drops the draft. */
  async function retract(reason: string | undefined): Promise<void> {
    for (const [key] of cardsIn('drafted')) await finish(key, { output: 'The call was withdrawn.', isError: true })
    if (!hasDraft) return
    const notice = reason === 'thinking' ? '\n\n' : '\n\n(That reply was interrupted, and does not count.)\n\n'
    await say('agent_message_chunk', { type: 'text', text: notice })
    await send({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: '' }, _meta: { reset: true } })
  }

  async function commit(): Promise<void> {
    for (const [, card] of cardsIn('drafted')) {
      // A question may have come meanwhile, and a change of status would take it off the screen.
      if (card.state !== 'drafted') continue
      card.state = 'final'
      await change(card, { status: 'in_progress' })
    }
  }

  async function show(frame: Frame): Promise<void> {
    if (frame.type === 'TEXT' || frame.type === 'REASONING') {
      if (frame.content.text === '') return
      hasDraft = true
      const sessionUpdate = frame.type === 'TEXT' ? 'agent_message_chunk' : 'agent_thought_chunk'
      await send({ sessionUpdate, content: { type: 'text', text: frame.content.text } })
    } else if (frame.type === 'STEP' || frame.type === 'RESET') {
      await (frame.type === 'STEP' ? commit() : retract(frame.content?.reason))
      hasDraft = false
    } else if (isEvent(frame, 'plan')) {
      if (Array.isArray(frame.content.data?.entries)) await send({ ...frame.content.data, sessionUpdate: 'plan' })
    } else if (isEvent(frame, 'reply.file')) await say('agent_message_chunk', frame.content.data)
    else await showCalls(frame)
  }

  async function closeCalls(): Promise<void> {
    hasDraft = false
    for (const key of open.keys()) await finish(key, { output: 'The call did not finish.', isError: true })
  }

  async function replay(messages: readonly Message[]): Promise<void> {
    isReplaying = true
    for (const message of messages) {
      if (message.role === 'user') for (const block of message.content) await say('user_message_chunk', block)
      else for (const frame of framesOf(message)) await show(frame)
    }
    isReplaying = false
    await closeCalls()
  }

  async function ask(call: ApprovalRequest, signal: AbortSignal): Promise<ApproverAnswer> {
    const card = await announce(call, 'pending')
    card.state = 'final'
    // Again, since an earlier call of the same reply may have changed the file.
    const described = await describe(call)
    card.diffs = described.content ?? []
    const toolCall = { toolCallId: card.toolCallId, status: 'pending' as const, ...described }
    const params: acp.RequestPermissionRequest = { sessionId, toolCall, options: OPTIONS }
    const asking = client.request('session/request_permission', params, { cancellationSignal: signal })
    const { outcome } = await raceSignal(asking, signal)
    const choice = outcome?.outcome === 'selected' ? outcome.optionId : undefined
    if (choice !== 'allow_once' && choice !== 'allow_always') return false
    await change(card, { status: 'in_progress' })
    return { approved: true, always: choice === 'allow_always' }
  }

  return { show, replay, ask, closeCalls }
}

function framesOf(message: Exclude<Message, { role: 'user' }>): Frame[] {
  if (message.role === 'tool') return message.content.map((each) => toolResult(each, each.output, each))
  const said = message.content.map((block) => {
    if (block.type === 'tool_call') return toolCall(block)
    return block.type === 'text' ? text(block.text) : reasoning(block.text)
  })
  return [...said, ...extraFrames(message)]
}
