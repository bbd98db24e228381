import pg from 'pg'
import { startWorker } from 'it-harness/durable'
import { postgresSessions } from 'it-harness/postgres'
import { createAgents } from './agents.ts'

const { DATABASE_URL, LOG, PACE_MS, LEASE_MS, CONCURRENCY, VERBOSE } = process.env
const optional = (value?: string) => (value === undefined ? undefined : Number(value))

const pool = new pg.Pool({ connectionString: DATABASE_URL, max: 4 }).on('error', () => {})
const worker = await startWorker({
  databaseUrl: DATABASE_URL!,
  agents: createAgents({ sessions: postgresSessions(pool), log: LOG, paceMs: optional(PACE_MS) }),
  leaseMs: optional(LEASE_MS),
  concurrency: optional(CONCURRENCY),
  onWarning: VERBOSE ? undefined : () => {},
})
process.on('SIGTERM', () => void worker.stop().then(() => process.exit()))
process.on('disconnect', () => process.exit())
process.send!(worker.id)
