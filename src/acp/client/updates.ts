/** From what an agent says in one turn to frames. */
import type * as acp from '@agentclientprotocol/sdk'
import {
  event,
  generatedFile,
  hostedCall,
  hostedResult,
  privateEvent,
  reasoning,
  reset,
  step,
  text,
  type Frame,
  type RemoteCall,
  type StopReason,
  type ToolCall,
  type Usage,
} from 'it-harness'
import { fromAcpBlock } from '../content.ts'

export interface UpdateReader {
  read(update: acp.SessionUpdate): Frame[]
  /** The call that a permission request is about, under an id that no other request has. */
  toQuestion(toolCall: acp.ToolCallUpdate): ToolCall
  /** The same call, for permission rules. */
  describe(toolCall: acp.ToolCallUpdate, cwd: string): RemoteCall
  /** Says that a call was allowed. Not every agent reports that it then runs. */
  begin(toolCall: acp.ToolCallUpdate): Frame[]
  /** Error results for the calls that have none. */
  closeCalls(output: string): Frame[]
}

interface Activity {
  id: string
  fields: acp.ToolCallUpdate
  /** As it was announced. */
  call?: ToolCall
  isFinished?: boolean
}

const REASONS: Partial<Record<string, StopReason>> = { end_turn: 'end', max_turn_requests: 'max_iterations' }

export function createUpdateReader(): UpdateReader {
  const activities = new Map<string, Activity>()

  function merge(update: acp.ToolCallUpdate, isAnnouncement: boolean): Activity {
    const known = activities.get(update.toolCallId)
    const isNew = !known || (known.isFinished && isAnnouncement)
    // An agent's ids need be unique only in its session, and one conversation may go through several.
    const activity = isNew ? { id: newId(), fields: update } : known
    const given = Object.entries(update).filter(([, value]) => value !== null && value !== undefined)
    activity.fields = { ...activity.fields, ...Object.fromEntries(given) }
    activities.set(update.toolCallId, activity)
    return activity
  }

  /** A pending call may still lack its input. What has begun cannot be taken back, so a STEP follows it: no layer then retries. */
  function readCall(activity: Activity): Frame[] {
    const { status = 'pending' } = activity.fields
    if (status === 'pending' || activity.isFinished) return []
    const frames = announce(activity)
    if (status !== 'in_progress') frames.push(finish(activity, outputOf(activity.fields), status === 'failed'))
    return frames.length > 0 ? [...frames, step('tool_use')] : []
  }

  function read(update: acp.SessionUpdate): Frame[] {
    const raw = privateEvent('acp.update', update)
    switch (update.sessionUpdate) {
      case 'agent_message_chunk': {
        const block = fromAcpBlock(update.content)
        // The protocol cannot retract. This is how Gemini CLI and `serveAcp` mark the start of a second attempt.
        const retraction = update._meta?.reset === true ? [reset({ reason: 'retry' })] : []
        return [...retraction, block.type === 'text' ? text(block.text) : generatedFile(block)]
      }
      case 'agent_thought_chunk':
        return [update.content.type === 'text' ? reasoning(update.content.text) : raw]
      case 'tool_call':
      case 'tool_call_update':
        return [raw, ...readCall(merge(update, update.sessionUpdate === 'tool_call'))]
      case 'plan':
        return [event('plan', { entries: update.entries })]
      case 'user_message_chunk':
      case 'available_commands_update':
        return []
      default:
        return [raw]
    }
  }

  return {
    read,
    toQuestion: (toolCall) => ({ ...toCall(merge(toolCall, true)), id: newId() }),
    describe: (toolCall, cwd) => toRemoteCall(merge(toolCall, false), cwd),
    begin: ({ toolCallId }) => readCall(merge({ toolCallId, status: 'in_progress' }, false)),
    closeCalls: (output) =>
      [...activities.values()].flatMap((each) =>
        each.isFinished ? [] : [...announce(each), finish(each, output, true)],
      ),
  }
}

const newId = (): string => `acp_${crypto.randomUUID()}`

function announce(activity: Activity): Frame[] {
  return activity.call ? [] : [hostedCall((activity.call = toCall(activity)))]
}

function finish(activity: Activity, output: unknown, isError: boolean): Frame {
  activity.isFinished = true
  return hostedResult({ id: activity.id, name: activity.call!.name, output, ...(isError && { isError }) })
}

/** Not every agent gives a tool's name and input. Its kind, and what it would show a person, then stand for them. */
function toCall({ id, fields }: Activity): ToolCall {
  const { name, kind, rawInput, title, locations, content } = fields
  const paths = locations?.map(({ path }) => path) ?? []
  const diffs = diffsOf(content)
  const shown = { title: title ?? '', ...(paths.length > 0 && { paths }), ...(diffs.length > 0 && { diffs }) }
  const isGiven = typeof rawInput === 'object' && Object.keys(rawInput ?? {}).length > 0
  return { id, name: (name || kind || 'other').replace(/[^\w-]/g, '_'), input: isGiven ? rawInput : shown }
}

/** A title is for people, and may say less than the command does. */
function toRemoteCall(activity: Activity, cwd: string): RemoteCall {
  const { name, input } = toCall(activity)
  const { kind, locations, content } = activity.fields
  const { command: given } = Object(input) as { command?: unknown }
  const quote = (word: unknown): string => `'${String(word).replaceAll("'", "'\\''")}'`
  const line = Array.isArray(given) ? given.map(quote).join(' ') : typeof given === 'string' ? given : null
  const isCommand = kind === 'execute' || (line !== null && (kind ?? 'other') === 'other')
  const paths = isCommand ? [] : [...(locations ?? []), ...diffsOf(content)].map(({ path }) => path)
  return {
    name,
    input,
    cwd,
    paths,
    isReadOnly: kind === 'read' || kind === 'search',
    ...(isCommand && { command: line }),
  }
}

function diffsOf(content: acp.ToolCallUpdate['content']): acp.Diff[] {
  return (content ?? []).flatMap((each) =>
    each.type === 'diff' ? [{ path: each.path, oldText: each.oldText ?? null, newText: each.newText }] : [],
  )
}

function outputOf({ content, rawOutput }: acp.ToolCallUpdate): unknown {
  const blocks = (content ?? []).flatMap((each) => (each.type === 'content' ? [fromAcpBlock(each.content)] : []))
  const diffs = diffsOf(content)
  if (blocks.length === 0) return rawOutput ?? (diffs.length > 0 ? { diffs } : '')
  return blocks.every((block) => block.type === 'text') ? blocks.map((block) => block.text).join('\n') : blocks
}

export function reasonOf(response: acp.PromptResponse): StopReason {
  return REASONS[response.stopReason] ?? response.stopReason
}

/** A draft of the protocol has this field. Agents differ in whether the input includes the cache, and the total tells. */
export function usageOfResponse(response: acp.PromptResponse): Usage | undefined {
  const { usage } = response as { usage?: Record<string, unknown> | null }
  const count = (field: string): number | undefined => {
    const value = usage?.[field]
    return Number.isSafeInteger(value) && (value as number) >= 0 ? (value as number) : undefined
  }
  const [input, output] = [count('inputTokens'), count('outputTokens')]
  if (input === undefined || output === undefined) return undefined
  const [read, written, thought] = [count('cachedReadTokens'), count('cachedWriteTokens'), count('thoughtTokens')]
  const withCache = input + (read ?? 0) + (written ?? 0)
  return {
    inputTokens: (count('totalTokens') ?? 0) >= withCache + output ? withCache : input,
    outputTokens: Math.max(output, thought ?? 0),
    ...(read !== undefined && { cacheReadTokens: read }),
    ...(written !== undefined && { cacheWriteTokens: written }),
    ...(thought !== undefined && { reasoningTokens: thought }),
  }
}
