export type Sdk = Awaited<ReturnType<typeof importAll>>

async function importAll() {
  const [{ Client, StreamableHTTPClientTransport }, { StdioClientTransport }, { Ajv }] = await Promise.all([
    import('@modelcontextprotocol/client'),
    import('@modelcontextprotocol/client/stdio'),
    import('@modelcontextprotocol/client/validators/ajv'),
  ])
  return { Client, StreamableHTTPClientTransport, StdioClientTransport, Ajv }
}

/** The official client is an optional peer. */
export function loadSdk(): Promise<Sdk> {
  return importAll().catch((cause: NodeJS.ErrnoException) => {
    if (cause.code !== 'ERR_MODULE_NOT_FOUND') throw cause
    throw new Error('MCP needs the official client. Install it: npm install @modelcontextprotocol/client', { cause })
  })
}
