/** A reply in the making. A protocol's decoder says what arrived, and this turns it into frames. */
import { reasoning, text, toolCall, toolInput } from '../frames/factories.ts'
import { parseArguments, roundedNumberIn } from '../frames/json.ts'
import type { AssistantBlock, Origin } from '../frames/messages.ts'
import type { Params } from '../frames/params.ts'
import { createTranscript } from '../frames/transcript.ts'
import type { Frame, StopReason } from '../frames/types.ts'
import type { Usage } from '../frames/usage.ts'
import { parseJson } from '../json/parse.ts'
import { randomHex } from '../platform/bytes.ts'
import { failure } from './errors.ts'
import { createExtras, type Extras } from './extras.ts'
import type { Fields } from './provider.ts'
import type { Repaired } from './repair.ts'

/**
 * What the adapters keep in a REASONING frame's `opaque`. Each protocol has keys of its own, so none reads another's.
 * A key that ends in `Fields` adds to the text or call before it.
 */
export interface Opaque {
  /** A digest of the prompt that this thinking is bound to. */
  promptSignature?: string
  block?: Fields
  blockFields?: Fields
  container?: string
  item?: Fields
  /** The item was finished after the output that follows it. */
  late?: true
  /** The reply was stopped before its last reasoning led to anything. */
  unfinished?: true
  itemFields?: Fields
  thought?: Fields
  callFields?: Fields
  part?: Fields
  partFields?: Fields
  geminiPart?: Fields
  geminiFields?: Fields
  /** The bytes that were taken out of the item or part are those of this entry of the message's `files`. */
  file?: number
}

export interface OpenCall {
  readonly id: string
  /** Empty if the provider gave none. */
  name: string
  /** The arguments so far. */
  text: string
  /** The provider says that the arguments were cut off. */
  isCut?: boolean
  /** The provider or another library may have parsed the arguments and written them again. */
  mayBeRounded?: boolean
  isClosed?: boolean
  opaque?: Opaque
}

export interface Reply {
  extras: Extras
  /** The request's settings, as they were sent. */
  params: Params
  /** Set once the provider has said why it stopped. `'end'` becomes `'tool_use'` where there are calls, and `'tool_use'` with none fails. */
  reason?: StopReason
  /** Set at the protocol's last event. Without it, the stream was cut short. */
  isComplete: boolean
  usage?: Usage
  model?: string
  refusal?: string
  /** The characters of text, reasoning and arguments so far. */
  size: number
  /** The names of the request's tools, as they were sent. */
  offered: string[]
  text(piece: string | null | undefined): void
  reasoning(piece: string | null | undefined): void
  opaque(data: Opaque): void
  openCall(id: string | null | undefined, name: string | undefined): OpenCall
  rename(call: OpenCall, name: string): void
  input(call: OpenCall, piece: string | null | undefined): void
  /** All of a call's arguments, which outrank their pieces. */
  wholeInput(call: OpenCall, json: string | null | undefined): void
  /** Says that the calls so far are complete, so that they keep their place before what follows. */
  closeCalls(): void
  /** Closes the last calls, and gives the reason that the reply ended. */
  finish(): StopReason
  /** The frames since the last take. */
  take(): Frame[]
}

/** A call's id without what was added to make it unique. */
export function stemOf(id: string): string {
  return id.replace(/_[\da-f]{12}$/, '')
}

export function createReply(request: Repaired, origin: Origin, foreignIds: RegExp, joinPieces: boolean): Reply {
  let frames: Frame[] = []
  let open: OpenCall[] = []
  const said = createTranscript()
  let hasCalls = false
  let hasNameless = false
  /** The content of the last frame while more can be joined to it, and whose pieces it holds. */
  let tail = { text: '' }
  let tailOwner: unknown
  /** The pieces after the tail's first. A string that grows by small pieces takes many times its size. */
  const more: string[] = []

  function closeTail(): void {
    if (more.length > 0) tail.text += more.splice(0).join('')
    tailOwner = undefined
  }

  function add(owner: unknown, piece: string | null | undefined, toFrame: (piece: string) => Frame): void {
    if (!piece) return
    reply.size += piece.length
    if (owner === tailOwner) return void more.push(piece)
    closeTail()
    const frame = toFrame(piece)
    frames.push(frame)
    tail = frame.content as { text: string }
    tailOwner = joinPieces ? owner : undefined
  }

  function push(frame: Frame): void {
    closeTail()
    frames.push(frame)
  }

  /** An id that was replaced before shows that the server repeats it, even if its first use has been compacted away. */
  function isTaken(id: string): boolean {
    const { callIds, earlier } = request
    if (callIds.has(id) || earlier?.callIds.has(id) || earlier?.replacedIds.has(id)) return true
    return [...callIds].some((each) => each.startsWith(id) && stemOf(each) === id)
  }

  function openCall(given: string | null | undefined, name = ''): OpenCall {
    // A count of the calls so far would start again after a compaction.
    const id = given && !isTaken(given) ? given : `${given || 'call'}_${randomHex(6)}`
    request.callIds.add(id)
    // Opaque data, even none, shows whose id this is, so that it goes back unchanged.
    const call = {
      id,
      name: request.toolNames.get(name) ?? name,
      text: '',
      opaque: foreignIds.test(id) ? undefined : {},
    }
    open.push(call)
    return call
  }

  function closeCalls(wasStopped = false): void {
    for (const call of open) {
      call.isClosed = true
      const parsed = parseArguments(call.text)
      if (call.mayBeRounded && roundedNumberIn(call.text)) parsed.malformed = call.text
      const mayBeCut =
        !call.name ||
        (parsed.malformed !== undefined && parseJson(call.text) === undefined) ||
        (call.text.trim() === '' && call === open.at(-1))
      if (call.isCut || (wasStopped && mayBeCut)) continue
      hasNameless ||= !call.name
      if (!call.name) continue
      hasCalls = true
      push(toolCall({ id: call.id, name: call.name, ...parsed }))
      if (call.opaque) reply.opaque(call.opaque)
    }
    open = []
  }

  const toReasoning = (piece: string): Frame => reasoning(piece, { origin })

  const reply: Reply = {
    extras: createExtras(said, push),
    params: request.params,
    isComplete: false,
    size: 0,
    offered: request.params.tools?.map(({ name }) => name) ?? [],
    text(piece) {
      if (piece) said.add(piece)
      add('text', piece, text)
    },
    reasoning: (piece) => add('reasoning', piece, toReasoning),
    opaque: (opaque) => push(reasoning('', { opaque, origin })),
    openCall,
    rename: (call, name) => void (call.name = request.toolNames.get(name) ?? name),
    input(call, piece) {
      if (call.isClosed && piece) throw failure('server', `The provider sent arguments for ${call.name} after its end`)
      call.text += piece ?? ''
      add(call, piece, (first) => toolInput(call, first))
    },
    wholeInput(call, json) {
      if (json?.startsWith(call.text)) reply.input(call, json.slice(call.text.length))
      else if (json) call.text = json
    },
    closeCalls,
    finish() {
      reply.extras.flush()
      const reason = reply.reason === 'max_tokens' || !reply.refusal ? (reply.reason ?? 'end') : 'refusal'
      closeCalls(reason === 'max_tokens' || reason === 'refusal')
      if (hasNameless) throw failure('server', 'The reply has a tool call with no name')
      if (reason === 'tool_use' && !hasCalls) throw failure('server', 'The reply stopped for a tool, but has no call')
      return reason === 'end' && hasCalls ? 'tool_use' : reason
    },
    take() {
      const taken = frames
      frames = []
      closeTail()
      return taken
    },
  }
  return reply
}

/** Usage without the counts that the provider left out or sent as null. */
export function toUsage(counts: { [Key in keyof Usage]?: number | null }): Usage {
  const usage: Usage = { inputTokens: 0, outputTokens: 0 }
  for (const key of Object.keys(counts) as (keyof Usage)[]) if (Number.isFinite(counts[key])) usage[key] = counts[key]!
  return usage
}

export function opaqueOf(block: AssistantBlock): Opaque {
  return (block.type === 'reasoning' && block.opaque) || {}
}
