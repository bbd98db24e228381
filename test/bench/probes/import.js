/** The time that an import takes in a fresh process. */
import { job, report } from '../measure.js'

const start = performance.now()
await import(job.specifier)
report({ ms: performance.now() - start })
