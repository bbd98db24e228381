export { inspectTrace, type Inspection, type InspectOptions } from './inspect.ts'
export { traceTo, type Trace, type TraceOptions } from './trace.ts'
export { watchTrace, type TraceWatcher, type WatchOptions } from './watch.ts'
