export { aborted, createHarnessErrorFrame, describeError, HarnessError } from './frames/errors.ts'
export * from './frames/factories.ts'
export { collect, createFold, type Fold, type Result } from './frames/fold.ts'
export { isProvisional, isTerminal, isText, isToolCall, isToolResult, usageOf } from './frames/guards.ts'
export { callsOf, closeAbandonedCalls, openCalls, textOf } from './frames/messages.ts'
export type {
  AssistantBlock,
  AssistantMessage,
  ContentBlock,
  MediaBlock,
  Message,
  MessageInput,
  Origin,
  Reasoning,
  ReasoningBlock,
  TextBlock,
  ToolCall,
  ToolCallBlock,
  ToolMessage,
  ToolResultBlock,
  UserMessage,
} from './frames/messages.ts'
export { systemBlocks } from './frames/params.ts'
export type { Decision, JsonSchema, Params, PendingCall, ToolSpec } from './frames/params.ts'
export * from './frames/types.ts'
export { addUsage, type Usage } from './frames/usage.ts'

export { abortable } from './streams/abortable.ts'
export * from './streams/bounded-pushable.ts'
export { sleep, type Clock } from './streams/clock.ts'
export type { PushSink } from './streams/push-sink.ts'
export { onAbort, raceSignal } from './streams/signals.ts'

export { chain, withInfo, wrap } from './core/compose.ts'
export * from './core/concurrent/index.ts'
export { duplex } from './core/duplex.ts'
export { fromDuplex, nextExchange } from './core/from-duplex.ts'
export * from './core/lifecycle.ts'
export { loop } from './core/loop.ts'
export type * from './core/model-info.ts'
export type { Duplex, DuplexLike, Sink, Source } from './core/ports.ts'
export {
  answer,
  forward,
  mapRequest,
  promptFrames,
  requestFrames,
  type ModelRequest,
  type Prompt,
} from './core/request.ts'
export * from './core/stage.ts'
export * from './core/start.ts'
export * from './core/steerable.ts'
export { isSubAgentEvent, type SubAgentEvent } from './core/sub-agent-events.ts'
export { supervise, type Supervised, type SuperviseOptions } from './core/supervise.ts'
export type * from './core/types.ts'

export * from './json/index.ts'
export * from './layers/index.ts'
export * from './local/index.ts'
export * from './stages/index.ts'

export { approve, askApproval, awaitingApproval, deny, type ApprovalRequest, type Approver } from './tools/approvals.ts'
export type { ToolOptions } from './tools/call-runner.ts'
export { runTools, withTools } from './tools/run-tools.ts'
export { compileSchema, type CompiledSchema, type Schema } from './tools/schema.ts'
export { subAgent, type SubAgentOptions } from './tools/sub-agent.ts'
export { outcome, tool } from './tools/tool.ts'
export type * from './parts/tool.ts'
export type { ToolDefinition } from './tools/tool.ts'
