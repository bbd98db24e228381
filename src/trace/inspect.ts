import { basename } from 'node:path'
import { toPath } from '../storage/line-files.ts'
import { fillOutlines } from './outlines.ts'
import { renderPage } from './page/page.ts'
import { sumUsage, viewRun, type RunView, type Step } from './steps.ts'
import { readSpans, type Span } from './trace-file.ts'
import { clip, count, duration, tokens } from './words.ts'

export interface Inspection {
  /** A line for each model call, tool call, retry, cancel and change. It holds no control character but newlines. */
  timeline(): string
  /** One page that needs no network. */
  html(): string
}

const BAR_CELLS = 20
const SUMMARY_CHARS = 120

/** Reads a trace. A damaged one throws, with the file and the line. */
export function inspectTrace(file: string | URL): Inspection {
  const path = toPath(file, 'inspectTrace')
  const spans = readSpans(path)
  fillOutlines(spans)
  const start = spans[0]?.start ?? 0
  const end = spans.reduce((latest, span) => Math.max(latest, lastTimeOf(span)), start)
  const byRun = new Map<number, Span[]>()
  for (const span of spans) if (!byRun.get(span.run)?.push(span)) byRun.set(span.run, [span])
  const runs = [...byRun.values()].map((each) => viewRun(each, end))
  const totals = totalsOf(runs, start, end)

  function timeline(): string {
    const head = Object.entries(totals).map(([name, value]) => `${name}: ${value}`)
    const body = runs.flatMap(({ run, lanes, steps }) => [
      '',
      `Run ${run}: ${[...lanes.keys()].join(' → ')}`,
      ...steps.map((step) => lineOf(step, start, end)),
    ])
    return [...head, ...body].map((line) => `${inert(line)}\n`).join('')
  }

  return { timeline, html: () => renderPage({ title: basename(path), start, end, totals, runs }) }
}

function lastTimeOf({ start, end, cancelledAt, frames }: Span): number {
  return end ?? Math.max(cancelledAt ?? start, frames.at(-1)?.at ?? start)
}

function totalsOf(runs: RunView[], start: number, end: number): Record<string, string> {
  const steps = runs.flatMap((run) => run.steps)
  const number = (kind: Step['kind']): string => count(steps.filter((step) => step.kind === kind).length)
  const firstToken = steps.reduce((earliest, step) => Math.min(earliest, step.firstToken ?? Infinity), Infinity)
  const usage = sumUsage(runs.map((run) => run.usage))
  return {
    Duration: duration(end - start),
    ...(firstToken < Infinity && { 'First token': duration(firstToken - start) }),
    ...(usage && { Tokens: tokens(usage) }),
    'Model calls': number('model'),
    'Tool calls': number('tool'),
    Retries: number('retry'),
    Frames: count(runs.flatMap(({ lanes }) => [...lanes.values()]).reduce((sum, { length }) => sum + length, 0)),
  }
}

function lineOf({ kind, start, end, title, status, summary }: Step, from: number, to: number): string {
  const cell = (time: number): number =>
    Math.max(0, Math.min(BAR_CELLS - 1, Math.floor(((time - from) / (to - from || 1)) * BAR_CELLS)))
  const stroke = end === undefined ? '◆' : (kind === 'retry' ? '┄' : '█').repeat(Math.max(1, cell(end) - cell(start)))
  const bar = (' '.repeat(cell(start)) + stroke).padEnd(BAR_CELLS)
  const words = [title !== kind && title, status && `[${status}]`, summary].filter(Boolean).join('  ')
  return `${duration(start - from).padStart(8)} │${bar}│ ${kind.padEnd(6)} ${clip(words, SUMMARY_CHARS)}`
}

/** Control characters, line separators and the marks that reverse text become escapes. */
function inert(line: string): string {
  return line
    .replaceAll('\n', '\\n')
    .replace(
      /[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu,
      (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`,
    )
}
