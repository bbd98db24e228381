export type { ObservedEvent, ObserveOptions } from '../observe/events.ts'
export { observe, type Observer } from '../observe/observe.ts'
