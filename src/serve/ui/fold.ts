/** Chunks as the message that `useChat` makes of them. History is made this way, so it looks as it did live. */
import type { UIMessage, UIMessageChunk7, UIPart } from './types.ts'

type OpenPart = Record<string, any>

/** What was retracted must have been left out, since this takes no `reset-step`. */
export async function foldChunks(chunks: AsyncIterable<UIMessageChunk7>): Promise<UIMessage> {
  const message: UIMessage = { id: '', role: 'assistant', parts: [] }
  /** The parts that later chunks change, by their kind and id. */
  const known = new Map<string, OpenPart>()
  const callsOfStep = new Set<string>()

  function push(key: string, part: OpenPart): void {
    known.set(key, part)
    message.parts.push(part as UIPart)
  }

  const change = (key: string, fields: OpenPart): void => void Object.assign(known.get(key)!, fields)

  function call(toolCallId: string, toolName: string, fields: OpenPart): void {
    if (!callsOfStep.has(toolCallId)) push(`call ${toolCallId}`, { type: `tool-${toolName}`, toolCallId })
    callsOfStep.add(toolCallId)
    change(`call ${toolCallId}`, fields)
  }

  for await (const chunk of chunks) {
    if ('messageMetadata' in chunk) message.metadata = { ...message.metadata, ...chunk.messageMetadata }
    switch (chunk.type) {
      case 'start':
        message.id = chunk.messageId!
        break
      case 'start-step':
        callsOfStep.clear()
        message.parts.push({ type: 'step-start' })
        break
      case 'text-start':
        push(`span ${chunk.id}`, { type: 'text', text: '', state: 'streaming' })
        break
      case 'reasoning-start':
        push(`span ${chunk.id}`, { type: 'reasoning', id: chunk.id, text: '', state: 'streaming' })
        break
      case 'text-delta':
      case 'reasoning-delta':
        known.get(`span ${chunk.id}`)!.text += chunk.delta
        break
      case 'text-end':
      case 'reasoning-end':
        change(`span ${chunk.id}`, { state: 'done' })
        break
      case 'tool-input-start':
        call(chunk.toolCallId, chunk.toolName, { state: 'input-streaming', providerExecuted: true })
        break
      case 'tool-input-available': {
        const { toolCallId, toolName, input, providerExecuted } = chunk
        call(toolCallId, toolName, { state: 'input-available', input, providerExecuted })
        break
      }
      case 'tool-approval-request': {
        const { toolCallId, approvalId: id, approvalDescriptor: descriptor } = chunk
        const approval = { id, ...(descriptor !== undefined && { descriptor }) }
        change(`call ${toolCallId}`, { state: 'approval-requested', approval })
        known.set(`approval ${id}`, known.get(`call ${toolCallId}`)!)
        break
      }
      case 'tool-approval-response': {
        const { type: _, approvalId, ...answer } = chunk
        const approval = { ...known.get(`approval ${approvalId}`)!.approval, ...answer }
        change(`approval ${approvalId}`, { state: 'approval-responded', approval })
        break
      }
      case 'tool-output-available':
      case 'tool-output-error':
      case 'tool-output-denied': {
        const { type, ...fields } = chunk
        change(`call ${chunk.toolCallId}`, { ...fields, state: type.replace('tool-', '') })
        break
      }
      case 'source-url':
      case 'source-document':
      case 'file':
        message.parts.push(chunk)
        break
      default: {
        if (!('data' in chunk) || chunk.transient) break
        const key = JSON.stringify([chunk.type, chunk.id])
        if (chunk.id !== undefined && known.has(key)) change(key, chunk)
        else push(key, { ...chunk })
      }
    }
  }
  return message
}
