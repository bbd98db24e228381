export { connectClient } from '../durable/client.ts'
export type * from '../durable/client-types.ts'
export { startWorker, type Worker, type WorkerOptions } from '../durable/worker.ts'
export type { DurableAgent } from '../durable/execution.ts'
