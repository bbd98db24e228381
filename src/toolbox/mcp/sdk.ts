import type { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
import type { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import type { Ajv } from '@modelcontextprotocol/client/validators/ajv'
import { explainMissingPeer } from '../../core/checks.ts'

export interface Sdk {
  Client: typeof Client
  StreamableHTTPClientTransport: typeof StreamableHTTPClientTransport
  StdioClientTransport: typeof StdioClientTransport
  Ajv: typeof Ajv
}

/** The official client is an optional peer. */
export async function loadSdk(): Promise<Sdk> {
  const [client, stdio, validators] = await Promise.all([
    import('@modelcontextprotocol/client'),
    import('@modelcontextprotocol/client/stdio'),
    import('@modelcontextprotocol/client/validators/ajv'),
  ]).catch(explainMissingPeer('MCP needs the official client. Install it: npm install @modelcontextprotocol/client'))
  return { ...client, ...stdio, ...validators }
}
