import { explainMissingPeer } from '../core/checks.ts'
import type * as client from '../durable/client.ts'
import type * as worker from '../durable/worker.ts'

export type { DurableClient, DurableRun, DurableRunOptions } from '../durable/client.ts'
export type { Worker, WorkerOptions } from '../durable/worker.ts'

/** The optional peers load at the first call, where their absence can be explained. */
const explainMissing = explainMissingPeer('Durable runs need two more packages: npm install pg @dbos-inc/dbos-sdk')

/** Starts and follows durable runs from any host. It needs no agent definitions. */
export const connectClient: typeof client.connectClient = async (options) =>
  (await import('../durable/client.ts').catch(explainMissing)).connectClient(options)

/** Runs agents for clients on any host, until it is stopped. DBOS allows one worker in a process. */
export const startWorker: typeof worker.startWorker = async (options) =>
  (await import('../durable/worker.ts').catch(explainMissing)).startWorker(options)
