export { tracing, type Tracing, type TracingOptions } from '../observe/otel/tracing.ts'
