/** Runs as the chunks of one UI message. A wait for the page ends a run, so a message can take several. */
import { isEvent } from '../../frames/events.ts'
import { isReplyEvent } from '../../frames/extras.ts'
import { error } from '../../frames/factories.ts'
import { isTerminal, usageOf } from '../../frames/guards.ts'
import type { Frame, FrameInput, Terminal } from '../../frames/types.ts'
import { addUsage, type Usage } from '../../frames/usage.ts'
import { spans, type SpanEvent } from '../protocols/spans.ts'
import type { Replies } from '../replies.ts'
import { failureOf, finishOf, limitNotice, RETRACTED } from '../views.ts'
import { toFilePart, toSourcePart } from './parts.ts'
import { readable } from './readable.ts'
import { createToolChunks } from './tool-chunks.ts'
import type { ChatMetadata, UIMessageChunk7 as Chunk } from './types.ts'

export interface ShownRun {
  /** Names its spans and its approvals. Without it, an approval has the id of its call. */
  id?: string
  /** What the page answered to the run before it. */
  replies?: Replies
  /** As a client may see them. */
  frames: FrameInput
}

export interface ChunkOptions {
  aiSdk: 6 | 7
  /** Without it the message has no metadata either. */
  messageId?: string
  createdAt?: number
  /** The client has the earlier runs, so only the last is sent. */
  isContinued?: boolean
  /** A run outlives its stream, so a retry that the client cannot show leaves the message running. */
  canAttach?: boolean
}

const FINISH_REASONS = { stop: 'stop', calls: 'tool-calls', limit: 'length', filter: 'content-filter' } as const
const NO_RESULT = 'The run ended before this call had a result.'

export async function* uiChunks(runs: readonly ShownRun[], options: ChunkOptions): AsyncGenerator<Chunk> {
  const { aiSdk, messageId, createdAt, isContinued, canAttach } = options
  const message = createMessageChunks(aiSdk)
  const metadata = (messageMetadata: ChatMetadata): object | undefined =>
    messageId === undefined ? undefined : { messageId, messageMetadata }

  yield { type: 'start', ...metadata({ ...(createdAt && { createdAt }), status: 'running', notice: null }) }
  for (const run of runs) {
    const isLast = run === runs.at(-1)
    const isSent = isLast || !isContinued
    const answers = run.replies ? message.tools.answer(run.replies, isContinued ? undefined : aiSdk) : []
    if (isSent) yield* answers.map(readable)
    for await (let item of spans(run.frames, run.id ?? crypto.randomUUID())) {
      if (item.type === 'RESET' && message.cannotRetract(item)) {
        if (canAttach) return yield { type: 'error', errorText: RETRACTED.message }
        item = error(RETRACTED)
      }
      const terminal = isTerminal(item as Frame) && (item as Terminal)
      const chunks = terminal ? message.end(terminal, run.id, isLast) : message.add(item)
      if (isSent) for (const chunk of chunks) yield readable(chunk)
      if (!terminal) continue
      if (isLast) yield* ending(terminal, messageId === undefined ? undefined : message.usage())
      break
    }
  }
}

interface MessageChunks {
  tools: ReturnType<typeof createToolChunks>
  add(item: SpanEvent | Frame): Chunk[]
  end(terminal: Terminal, runId: string | undefined, isLast: boolean): Chunk[]
  cannotRetract(frame: Frame<'RESET'>): boolean
  usage(): Usage
}

function createMessageChunks(aiSdk: 6 | 7): MessageChunks {
  const tools = createToolChunks()
  const sources = new Set<string>()
  let usage: Usage = { inputTokens: 0, outputTokens: 0 }
  // A step takes in the results of its calls, so it lasts until the next one begins.
  let step: 'none' | 'open' | 'complete' = 'none'
  /** What the open step has shown. */
  let draft = { hasOutput: false, sources: [] as string[], data: [] as Chunk[] }

  function inStep(chunks: Chunk[], isCall = false): Chunk[] {
    if (step !== 'open') {
      chunks.unshift(...(step === 'complete' ? [{ type: 'finish-step' } as const] : []), { type: 'start-step' })
      draft = { hasOutput: false, sources: [], data: [] }
      step = 'open'
    }
    draft.hasOutput ||= !isCall
    return chunks
  }

  function commit(): void {
    tools.commit()
    if (step === 'open') step = 'complete'
  }

  function reset({ content }: Frame<'RESET'>): Chunk[] {
    if (step !== 'open') return []
    const closed = tools.retract()
    if (aiSdk === 6) return content?.reason === 'thinking' ? closed : ((step = 'complete'), closed)
    for (const sourceId of draft.sources.splice(0)) sources.delete(sourceId)
    // The client drops the whole step, and data is not the model's output.
    return [{ type: 'reset-step' }, ...draft.data]
  }

  function event(frame: Frame<'EVENT'>): Chunk[] {
    const { name, data = null, lasting } = frame.content
    if (isReplyEvent(frame)) return replyEvent(frame)
    if (!lasting) return name === 'usage' ? [] : [{ type: `data-${name}`, data, transient: true }]
    const chunk: Chunk = { type: `data-${name}`, ...lasting, data }
    if (step === 'open') draft.data.push(chunk)
    return [chunk]
  }

  function replyEvent(frame: Frame): Chunk[] {
    // The stream has no place for a file's name.
    if (isEvent(frame, 'reply.file'))
      return inStep(toFilePart(frame.content.data).map(({ filename: _, ...file }) => file))
    if (isEvent(frame, 'reply.hosted_call'))
      return inStep(tools.add({ phase: 'call', input: {}, ...frame.content.data }))
    if (isEvent(frame, 'reply.hosted_result'))
      return tools.add({ phase: 'result', output: null, ...frame.content.data })
    const source = toSourcePart((frame as Frame<'EVENT'>).content.data ?? {})
    if (sources.has(source.sourceId)) return []
    const chunks = inStep([source])
    sources.add(source.sourceId)
    draft.sources.push(source.sourceId)
    return chunks
  }

  function add(item: SpanEvent | Frame): Chunk[] {
    if (item.type === 'delta') return [{ type: `${item.kind}-delta`, id: item.id, delta: item.text }]
    if (item.type === 'start') return inStep([{ type: `${item.kind}-start`, id: item.id }])
    if (item.type === 'end') return [{ type: `${item.kind}-end`, id: item.id }]
    usage = addUsage(usage, usageOf(item))
    if (item.type === 'EVENT') return event(item)
    if (item.type === 'RESET') return reset(item)
    if (item.type === 'TOOL' && item.content.phase !== 'result') return inStep(tools.add(item.content), true)
    if (item.type === 'STEP' || item.type === 'TOOL') commit()
    return item.type === 'TOOL' ? tools.add(item.content) : []
  }

  function end(terminal: Terminal, runId: string | undefined, isLast: boolean): Chunk[] {
    usage = addUsage(usage, usageOf(terminal))
    if (terminal.type === 'END') commit()
    const chunks = tools.retract()
    if (terminal.type !== 'END') chunks.push(...tools.close(NO_RESULT))
    else chunks.push(...tools.wait(terminal.content?.pending ?? [], runId, isLast))
    if (terminal.type === 'END' && step !== 'none') chunks.push({ type: 'finish-step' })
    step = 'none'
    return chunks
  }

  return {
    tools,
    add,
    end,
    usage: () => usage,
    // After `thinking`, the text that went out was the model's thoughts, and the same reply goes on.
    cannotRetract: ({ content }) => aiSdk === 6 && step === 'open' && draft.hasOutput && content?.reason !== 'thinking',
  }
}

/** Only a message with metadata has `usage`. */
function ending(terminal: Terminal, usage: Usage | undefined): Chunk[] {
  if (terminal.type === 'END') {
    const finish = finishOf(terminal)
    const notice = finish === 'filter' ? terminal.content.detail : limitNotice(terminal)
    const messageMetadata: ChatMetadata = {
      status: finish === 'calls' ? 'waiting' : 'done',
      usage,
      ...(notice && { notice }),
    }
    return [{ type: 'finish', finishReason: FINISH_REASONS[finish], ...(usage && { messageMetadata }) }]
  }
  const notice = failureOf(terminal)?.message
  const last: Chunk = notice === undefined ? { type: 'abort' } : { type: 'error', errorText: notice }
  const messageMetadata: ChatMetadata =
    notice === undefined ? { status: 'stopped', usage } : { status: 'failed', usage, notice }
  return usage ? [{ type: 'message-metadata', messageMetadata }, last] : [last]
}
