import { createRequire } from 'node:module'
import type * as sdk from '@agentclientprotocol/sdk'

export type Sdk = typeof sdk

/** The official SDK is an optional peer. */
export async function loadSdk(): Promise<Sdk> {
  return import('@agentclientprotocol/sdk').catch((cause: NodeJS.ErrnoException) => {
    const advice = 'ACP needs the official SDK. Install it: npm install @agentclientprotocol/sdk'
    throw cause.code === 'ERR_MODULE_NOT_FOUND' ? new Error(advice, { cause }) : cause
  })
}

/** How this package introduces itself to the other side. */
export function ownInfo(): sdk.Implementation {
  const { name, version } = createRequire(import.meta.url)('it-harness/package.json') as sdk.Implementation
  return { name, version }
}
