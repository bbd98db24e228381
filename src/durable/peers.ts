/** The optional peers. They load when a client or a worker starts, so that a program bundles without them. */
import type * as Dbos from '@dbos-inc/dbos-sdk'
import type Pg from 'pg'
import { explainMissingPeer } from '../core/checks.ts'

export let pg: typeof Pg
export let sdk: typeof Dbos

export async function loadPeers(): Promise<void> {
  try {
    pg = (await import('pg')).default
    sdk = await import('@dbos-inc/dbos-sdk')
  } catch (thrown) {
    explainMissingPeer('Durable runs need two more packages: npm install pg @dbos-inc/dbos-sdk')(thrown)
  }
}
