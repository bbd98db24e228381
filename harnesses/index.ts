export { agent, type Agent, type AgentOptions, type AgentResult, type RunOptions } from './agent.ts'
export * from './calls/index.ts'
export * from './patterns/index.ts'
