export { connectClient, type DurableClient, type DurableRun, type DurableRunOptions } from '../durable/client.ts'
export type { RunInfo, RunListOptions } from '../durable/listing.ts'
export type { RunState } from '../durable/run-tables.ts'
export { startWorker, type Worker, type WorkerOptions } from '../durable/worker.ts'
