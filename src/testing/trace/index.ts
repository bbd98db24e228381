export { inspectTrace, type Inspection } from './inspect.ts'
export { recording, type Recording, type RecordingOptions } from './recording.ts'
export { traceTo, type Trace, type TraceOptions } from './trace.ts'
