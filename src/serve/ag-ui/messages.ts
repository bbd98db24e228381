/** A stored exchange as the messages that an AG-UI client made of its events. */
import type { ContentBlock } from '../../frames/messages.ts'
import type { Frames } from '../../frames/types.ts'
import { outputText } from '../protocols/spans.ts'
import type { Replies } from '../replies.ts'
import { readUserParts } from '../ui/read.ts'
import type { UIMessage } from '../ui/types.ts'
import { agUiEvents } from './events.ts'

interface AgUiMessage {
  id: string
  role: string
  content?: unknown
  toolCallId?: string
  toolCalls?: { id: string; type: 'function'; function: { name: string; arguments: string } }[]
}

export async function agUiMessages(
  asked: readonly UIMessage[],
  runs: readonly { id: string; replies?: Replies; frames: Frames }[],
): Promise<AgUiMessage[]> {
  const messages = asked.map(({ id, parts }): AgUiMessage => ({
    id,
    role: 'user',
    content: toContent(readUserParts(parts, 'parts')),
  }))
  const byId = new Map<string, AgUiMessage>()
  const add = (message: AgUiMessage): AgUiMessage => (messages.push(message), byId.set(message.id, message), message)
  let call = { name: '', arguments: '' }

  for (const run of runs) {
    for (const [at, { id, output }] of (run.replies?.results ?? []).entries()) {
      add({ id: `${run.id}-reply-${at}`, role: 'tool', toolCallId: id, content: outputText(output) })
    }
    for await (const event of agUiEvents(run.frames, {}, run.id)) {
      const {
        messageId: id,
        role,
        delta,
        toolCallId,
        toolCallName,
        parentMessageId,
        content,
      } = event as Record<string, string>
      if (event.type.endsWith('_MESSAGE_START')) add({ id: id!, role: role!, content: '' })
      else if (event.type.endsWith('_MESSAGE_CONTENT')) (byId.get(id!) as { content: string }).content += delta!
      else if (event.type === 'TOOL_CALL_RESULT') add({ id: id!, role: 'tool', toolCallId, content })
      else if (event.type === 'TOOL_CALL_ARGS') call.arguments += delta!
      else if (event.type === 'TOOL_CALL_START') {
        const parent = byId.get(parentMessageId!) ?? add({ id: parentMessageId!, role: 'assistant' })
        call = { name: toolCallName!, arguments: '' }
        parent.toolCalls = [...(parent.toolCalls ?? []), { id: toolCallId!, type: 'function', function: call }]
      }
    }
  }
  return messages
}

function toContent(blocks: ContentBlock[]): unknown {
  if (blocks.length === 1 && blocks[0]!.type === 'text') return blocks[0]!.text
  return blocks.map((block) => {
    if (block.type === 'text') return block
    const { type, url, data, mediaType } = block
    return { type, source: url ? { type: 'url', value: url } : { type: 'data', value: data, mimeType: mediaType } }
  })
}
