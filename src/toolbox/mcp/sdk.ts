import type * as client from '@modelcontextprotocol/client'
import type * as stdio from '@modelcontextprotocol/client/stdio'
import type * as validators from '@modelcontextprotocol/client/validators/ajv'
import { explainMissingPeer } from '../../core/checks.ts'

export type Sdk = typeof client & Pick<typeof stdio, 'getDefaultEnvironment'> & Pick<typeof validators, 'Ajv'>

/** The client's own time limit stands aside for a signal. */
export const NO_TIMEOUT = 2 ** 31 - 1

/** The official client is an optional peer. */
export async function loadSdk(): Promise<Sdk> {
  try {
    const main = await import('@modelcontextprotocol/client')
    const { getDefaultEnvironment } = await import('@modelcontextprotocol/client/stdio')
    const { Ajv } = await import('@modelcontextprotocol/client/validators/ajv')
    return { ...main, getDefaultEnvironment, Ajv }
  } catch (thrown) {
    return explainMissingPeer('MCP needs the official client. Install it: npm install @modelcontextprotocol/client')(
      thrown,
    )
  }
}
