export { toAgUiEvents, type AgUiEvent, type AgUiOptions } from '../serve/ag-ui/events.ts'
export { chatHandler, type ChatHandler } from '../serve/chat/handler.ts'
export type { ChatInfo } from '../serve/chat/names.ts'
export type { ChatHandlerOptions, ChatOptions, ChatUser, Identify } from '../serve/chat/options.ts'
export { toSseResponse, type SseOptions } from '../serve/sse.ts'
export { fromUIMessages, toUIMessages } from '../serve/ui/convert.ts'
export {
  fromModelMessages,
  toModelMessages,
  type ModelMessage,
  type CallPart as ModelCallPart,
  type FilePart as ModelFilePart,
  type Output as ModelOutput,
  type OutputPart as ModelOutputPart,
  type ReasoningPart as ModelReasoningPart,
  type TextPart as ModelTextPart,
} from '../serve/ui/model-messages.ts'
export { toUIMessageStream, type UIStreamOptions } from '../serve/ui/stream.ts'
export type * from '../serve/ui/types.ts'
export type { RetractionOptions } from '../serve/views.ts'
export { fromWebStream, toWebStream } from '../serve/web-streams.ts'
