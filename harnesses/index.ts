export { agent, type Agent, type AgentOptions, type AgentResult, type RunArguments, type RunOptions } from './agent.ts'
export type { AgentComposition, Host } from './compose-agent.ts'
export * from './calls/index.ts'
export * from './patterns/index.ts'
