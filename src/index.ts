export { aborted, createHarnessErrorFrame, describeError, HarnessError } from './frames/errors.ts'
export { declareFrame, type FrameTraits } from './frames/declared.ts'
export { perMessage } from './frames/derived.ts'
export * from './frames/events.ts'
export { citation, extraFrames, generatedFile, hostedCall, hostedResult } from './frames/extras.ts'
export type { Citation, HostedCall, ReplyEventData, ReplyExtras, TokenLogprob } from './frames/extras.ts'
export * from './frames/factories.ts'
export { collect, createFold, type Fold, type Result } from './frames/fold.ts'
export { isParam, isProvisional, isTerminal, isText, isToolCall, isToolResult, usageOf } from './frames/guards.ts'
export type { ParamFrame, ToolFrame } from './frames/guards.ts'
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
  SharingOptions,
} from './frames/messages.ts'
export { systemBlocks } from './frames/params.ts'
export type {
  Decision,
  JsonSchema,
  NativeDefinitions,
  Params,
  PendingCall,
  SessionPoint,
  SessionTurn,
  ToolSpec,
} from './frames/params.ts'
export * from './frames/types.ts'
export { addUsage, type Usage } from './frames/usage.ts'

export { warn } from './platform/warn.ts'
export { abortable } from './streams/abortable.ts'
export * from './streams/bounded-pushable.ts'
export { sleep, systemClock, type Clock } from './streams/clock.ts'
export type { AnySink, NodeSink, PushSink } from './streams/push-sink.ts'
export type { NodeSource } from './streams/stream-source.ts'
export { onAbort, raceSignal } from './streams/signals.ts'

export type { CallCount } from './core/call-count.ts'
export { chain, withInfo, wrap } from './core/compose.ts'
export * from './core/concurrent/index.ts'
export { duplex, type DuplexOptions } from './core/duplex.ts'
export { offerIn, openExchange, wasOffered, type Exchange, type Offer, type Offers } from './core/exchange.ts'
export { finishedCalls } from './core/finished-calls.ts'
export type { AnyDuplex, DuplexLike, PushSource } from './core/foreign.ts'
export * from './core/from-duplex.ts'
export * from './core/lifecycle.ts'
export { loop } from './core/loop.ts'
export * from './core/map-input.ts'
export type * from './core/model-info.ts'
export { nextExchange } from './core/next-exchange.ts'
export type { OwnerOptions } from './core/owner.ts'
export { createSink, type Duplex, type Port, type Sink, type Source } from './core/ports.ts'
export {
  answer,
  forward,
  mapRequest,
  promptFrames,
  readRequest,
  requestFrames,
  type ModelRequest,
  type Prompt,
} from './core/request.ts'
export { childRun, scopeKey, type ChildRunOptions, type Scope, type ScopeKey } from './core/scope.ts'
export * from './core/pass-through.ts'
export { settle } from './core/settle.ts'
export type { SharedDuplexOptions } from './core/shared-duplex.ts'
export * from './core/stage.ts'
export * from './core/start.ts'
export { steerable, type Steerable } from './core/steerable.ts'
export type { Stop } from './core/stop.ts'
export { isSubAgentEvent, type SubAgentEvent } from './core/sub-agent-events.ts'
export type { Reader } from './streams/pull.ts'
export { supervise, superviseRun, type Supervised, type SuperviseOptions } from './core/supervise.ts'
export type * from './core/types.ts'
export { usageEvents } from './core/usage-frames.ts'
export * from './core/waits.ts'

export { providerFailure, type FailureDetails } from './adapters/errors.ts'
export * from './json/index.ts'
export * from './layers/index.ts'
export * from './local/index.ts'
export * from './stages/index.ts'

export { approve, APPROVER, askApproval, awaitingApproval, CALL_JUDGES, decisionsFor, deny } from './tools/approvals.ts'
export type { ApprovalRequest, Approver, ApproverAnswer } from './tools/approvals.ts'
export type { ToolOptions } from './tools/call-runner.ts'
export * from './tools/hosted.ts'
export { toPlainOutput, type PlainOutput } from './tools/output.ts'
export { runTools, withTools } from './tools/run-tools.ts'
export { toolSearch } from './tools/search/tool-search.ts'
export { compileSchema, type CompiledSchema, type Schema } from './tools/schema.ts'
export { LINEAGE, subAgent, type Lineage, type SubAgentOptions } from './tools/sub-agent.ts'
export { outcome, tool } from './tools/tool.ts'
export type * from './parts/tool.ts'
export type { InputOf, ToolDefinition } from './tools/tool.ts'
export type { Tools } from './tools/tool-set.ts'
export * from './parts/scope-keys.ts'
