export { connectClient, type DurableClient, type DurableRun, type DurableRunOptions } from '../durable/client.ts'
export { startWorker, type Worker, type WorkerOptions } from '../durable/worker.ts'
