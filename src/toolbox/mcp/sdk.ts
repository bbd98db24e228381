import type * as client from '@modelcontextprotocol/client'
import type * as stdio from '@modelcontextprotocol/client/stdio'
import type * as validators from '@modelcontextprotocol/client/validators/ajv'
import { explainMissingPeer } from '../../core/checks.ts'

export type Sdk = typeof client & Pick<typeof stdio, 'getDefaultEnvironment'> & Pick<typeof validators, 'Ajv'>

/** The client's own time limit stands aside for a signal. */
export const NO_TIMEOUT = 2 ** 31 - 1

/** The official client is an optional peer. */
export async function loadSdk(): Promise<Sdk> {
  const [main, { getDefaultEnvironment }, { Ajv }] = await Promise.all([
    import('@modelcontextprotocol/client'),
    import('@modelcontextprotocol/client/stdio'),
    import('@modelcontextprotocol/client/validators/ajv'),
  ]).catch(explainMissingPeer('MCP needs the official client. Install it: npm install @modelcontextprotocol/client'))
  return { ...main, getDefaultEnvironment, Ajv }
}
