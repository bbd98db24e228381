export { acpAgent, type AcpAgent, type AcpAgentOptions } from '../acp/client/acp-agent.ts'
export type { PlanEntry } from '../acp/events.ts'
export { serveAcp, type ServeAcpOptions } from '../acp/server/serve-acp.ts'
export type { AcpSession, AgentPerSession, ServedStage, OpenedStage } from '../acp/server/session.ts'
