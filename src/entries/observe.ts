export type {
  ObservedEvent,
  ObserveOptions,
  CallEvent,
  Events as ObservedEvents,
  Listener,
  ModelEvent,
  ModelOutcome,
} from '../observe/events.ts'
export { explainCache, type CacheBreak } from '../observe/explain-cache.ts'
export { logFrames, type Logger, type Level as LogLevel } from '../observe/log-frames.ts'
export { observe, type Observer } from '../observe/observe.ts'
export { genaiPrices, type Price, type Prices, type Pricing } from '../observe/prices.ts'
export {
  statistics,
  type RunStatistics,
  type Statistics,
  type StatisticsExtension,
  type StatisticsOptions,
} from '../observe/statistics.ts'
