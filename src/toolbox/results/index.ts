export { replayResults, type ReplayResultsOptions } from './replay-results.ts'
export { resultBuffer, type ResultBufferOptions } from './result-buffer.ts'
export type { ShelfOptions } from './shelf.ts'
