/**
 * Some models refuse a thinking block once the system prompt, the tools or an earlier message has changed. So each block
 * is stamped with a digest of the prompt that it answered, and goes back only behind that same prompt.
 */
import type { ModelRequest } from '../core/request.ts'
import { perMessage } from '../frames/derived.ts'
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

/** What became of a message behind the prompt that it last followed. */
const linkOf = perMessage((): { before?: string; sent?: Message; after?: string } => ({}))

export function createBinder(): (request: ModelRequest) => Bound {
  let system = { text: '', digest: '' }

  return ({ messages, params }) => {
    const text = JSON.stringify([params.system, params.systemSuffix].flatMap(systemBlocks).map((block) => block.text))
    if (text !== system.text) system = { text, digest: digest(text) }
    let prompt = digest([system.digest, params.tools?.map(digestOfTool) ?? []])

    const kept = messages.map((message) => {
      const link = linkOf(message)
      if (link.before !== prompt) {
        const sent = withoutStale(message, prompt)
        Object.assign(link, { before: prompt, sent, after: digest([prompt, digestOf(sent)]) })
      }
      prompt = link.after!
      return link.sent!
    })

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
