export type { McpConfig, McpServerConfig } from '../toolbox/mcp/config.ts'
export { connectMcp, type Mcp, type McpOptions } from '../toolbox/mcp/connect-mcp.ts'
