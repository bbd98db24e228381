/**
 * Some models refuse a thinking block once the system prompt, the tools or an earlier message has changed. So each block
 * is stamped with a digest of the prompt that it answered, and goes back only behind that same prompt.
 */
import type { ModelRequest } from '../core/request.ts'
import { perMessage, scanMessages } from '../frames/derived.ts'
import { digest, digestOf } from '../frames/digest.ts'
import type { Message } from '../frames/messages.ts'
import { systemBlocks, type ToolSpec } from '../frames/params.ts'
import type { Frame } from '../frames/types.ts'
import { opaqueOf, type Opaque } from './reply.ts'

export interface Bound {
  /** Without the thinking that belongs to another prompt. */
  request: ModelRequest
  stamp(frame: Frame): Frame
}

const digestOfTool = perMessage<string, ToolSpec>(digest)

/** The digest of the prompt up to some message, and the messages so far that lost a block. */
interface Link {
  prompt: string
  length: number
  changed?: { at: number; message: Message; before: Link['changed'] }
}

function follow({ prompt, length, changed }: Link, given: Message): Link {
  const message = withoutStale(given, prompt)
  return {
    prompt: digest([prompt, digestOf(message)]),
    length: length + 1,
    changed: message === given ? changed : { at: length, message, before: changed },
  }
}

export function createBinder(): (request: ModelRequest) => Bound {
  let system = { text: '', digest: '' }
  /** By the first message of a conversation. */
  const scans = new WeakMap<Message, { head: string; scan: (messages: Message[]) => Link }>()

  return ({ messages, params }) => {
    const text = JSON.stringify([params.system, params.systemSuffix].flatMap(systemBlocks).map((block) => block.text))
    if (text !== system.text) system = { text, digest: digest(text) }
    const head = digest([system.digest, params.tools?.map(digestOfTool) ?? []])
    let known = scans.get(messages[0]!)
    if (known?.head !== head)
      known = { head, scan: scanMessages({ prompt: head, length: 0 }, follow, { seesEdits: true }) }
    if (messages[0]) scans.set(messages[0], known)

    const { prompt, changed } = known.scan(messages)
    const kept = changed ? [...messages] : messages
    for (let each = changed; each; each = each.before) kept[each.at] = each.message

    function stamp(frame: Frame): Frame {
      if (frame.type !== 'REASONING' || !isThinking(frame.content.opaque as Opaque | undefined)) return frame
      const opaque = { ...(frame.content.opaque as Opaque), promptSignature: prompt }
      return { ...frame, content: { ...frame.content, opaque } }
    }
    return { request: { messages: kept, params }, stamp }
  }
}

/** A block with no stamp goes back. If the service refuses it, `recover` takes it out. */
function withoutStale(message: Message, prompt: string): Message {
  if (message.role !== 'assistant') return message
  const content = message.content.filter((block) => (opaqueOf(block).promptSignature ?? prompt) === prompt)
  return content.length === message.content.length ? message : { ...message, content }
}

function isThinking({ block, thought, part }: Opaque = {}): boolean {
  return block?.type === 'thinking' || block?.type === 'redacted_thinking' || part?.type === 'reasoning' || !!thought
}
