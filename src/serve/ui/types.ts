/** The AI SDK's UI messages and their chunks, as far as they are made here. They fit the types of `ai` 6 and 7. */
import type { Usage } from '../../frames/usage.ts'

export type UIMessageChunk =
  | { type: 'start'; messageId?: string; messageMetadata?: ChatMetadata }
  | { type: 'start-step' }
  | { type: 'finish-step' }
  | { type: `${'text' | 'reasoning'}-${'start' | 'end'}`; id: string }
  | { type: `${'text' | 'reasoning'}-delta`; id: string; delta: string }
  | { type: 'tool-input-start'; toolCallId: string; toolName: string; providerExecuted: boolean }
  | { type: 'tool-input-delta'; toolCallId: string; inputTextDelta: string }
  | { type: 'tool-input-available'; toolCallId: string; toolName: string; input: unknown; providerExecuted: boolean }
  | { type: 'tool-output-available'; toolCallId: string; output: unknown; providerExecuted?: boolean }
  | { type: 'tool-output-error'; toolCallId: string; errorText: string; providerExecuted?: boolean }
  | { type: 'tool-output-denied'; toolCallId: string }
  | { type: 'tool-approval-request'; toolCallId: string; approvalId: string; approvalDescriptor?: unknown }
  | UISourcePart
  | UIFilePart
  | { type: `data-${string}`; data: unknown; id?: string; transient?: true }
  | { type: 'message-metadata'; messageMetadata: ChatMetadata }
  | {
      type: 'finish'
      finishReason: 'stop' | 'tool-calls' | 'length' | 'content-filter'
      messageMetadata?: ChatMetadata
    }
  | { type: 'error'; errorText: string }
  | { type: 'abort' }

/** With the two chunks that `ai` 6 refuses. */
export type UIMessageChunk7 =
  | UIMessageChunk
  | { type: 'reset-step' }
  | { type: 'tool-approval-response'; approvalId: string; approved: boolean; reason?: string }

/** The `metadata` of an assistant's message. */
export interface ChatMetadata {
  /** Milliseconds since the epoch. */
  createdAt?: number
  /** `waiting` is for an approval or a tool of the page. `stopped` is only ever a person's Stop. */
  status?: 'running' | 'waiting' | 'done' | 'stopped' | 'failed'
  /** Words to show with the message: why it failed, was blocked or was cut short. */
  notice?: string | null
  /** Of all the model calls that made the message. */
  usage?: Usage
}

export type UIFilePart = { type: 'file'; mediaType: string; url: string; filename?: string }

export type UISourcePart =
  | { type: 'source-url'; sourceId: string; url: string; title?: string }
  | { type: 'source-document'; sourceId: string; mediaType: string; title: string }

export type UIToolPart = { type: `tool-${string}`; toolCallId: string; input: unknown; providerExecuted?: boolean } & (
  | { state: 'input-streaming' }
  | { state: 'input-available' }
  | { state: 'approval-requested'; approval: { id: string; descriptor?: unknown } }
  | { state: 'approval-responded'; approval: { id: string; approved: boolean; reason?: string } }
  | { state: 'output-available'; output: unknown; approval?: { id: string; approved: true } }
  | { state: 'output-error'; errorText: string; approval?: { id: string; approved: true } }
  | { state: 'output-denied'; approval: { id: string; approved: false; reason?: string } }
)

export type UIPart =
  | { type: 'step-start' }
  | { type: 'text'; text: string; state?: 'streaming' | 'done' }
  | { type: 'reasoning'; text: string; id?: string; state?: 'streaming' | 'done' }
  | UIToolPart
  | UISourcePart
  | UIFilePart
  | { type: `data-${string}`; data: unknown; id?: string }

export interface UIMessage {
  id: string
  role: 'user' | 'assistant'
  metadata?: ChatMetadata
  parts: UIPart[]
}
