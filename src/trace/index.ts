export { inspectTrace, type Inspection } from './inspect.ts'
export { traceTo, type Trace, type TraceOptions } from './trace.ts'
