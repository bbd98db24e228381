export type { McpConfig, McpServerConfig } from '../tools/mcp/config.ts'
export { connectMcp, type Mcp, type McpOptions } from '../tools/mcp/connect-mcp.ts'
