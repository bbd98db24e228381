import { toPricing, type Prices } from '../observe/prices.ts'
import { toPath } from '../storage/line-files.ts'
import { renderPage } from './page/page.ts'
import { readView } from './read-view.ts'
import { renderTimeline } from './timeline.ts'

export interface InspectOptions {
  /** Gives each run a cost, as for `statistics`. */
  prices?: Prices
}

export interface Inspection {
  /** A line for each model call, tool call, retry, cancel and change. It holds no control character but newlines. */
  timeline(): string
  /** One page that needs no network. */
  html(): string
}

/**
 * Reads a trace. A damaged one throws, with the file and the line.
 *
 * @example
 * console.log(inspectTrace('run.jsonl').timeline())
 */
export function inspectTrace(file: string | URL, options?: InspectOptions): Inspection
/** As the callback of `map`. */
export function inspectTrace(file: string | URL, index: number): Inspection
export function inspectTrace(file: string | URL, options?: InspectOptions | number): Inspection {
  const prices = typeof options === 'object' ? options.prices : undefined
  const view = readView(toPath(file, 'inspectTrace'), prices && toPricing(prices))
  return { timeline: () => renderTimeline(view), html: () => renderPage(view) }
}
