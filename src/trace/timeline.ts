/** The inspector for a terminal. */
import { clip, duration, joinFacts } from './format.ts'
import type { RunView, Step, View } from './view.ts'

const BAR_CELLS = 20
const SUMMARY_CHARS = 120
const ERROR_CHARS = 1000

export function renderTimeline(view: View): string {
  const head = Object.entries(view.totals).map(([name, value]) => `${name}: ${value}`)
  const body = view.runs.flatMap((run) => [
    '',
    `Run ${run.run}: ${run.flow.join(' → ')}`,
    ...(view.runs.length > 1 ? [overviewOf(run)] : []),
    ...run.steps.flatMap((step) => linesOf(step, view)),
  ])
  return [...head, ...body].map((line) => `${inert(line)}\n`).join('')
}

function overviewOf({ status, words, totals, problem }: RunView): string {
  const { Duration, Tokens, Cost } = totals
  return `[${status}]  ${joinFacts(words && `"${words}"`, Duration, Tokens, Cost && `cost ${Cost}`, problem && clip(problem, SUMMARY_CHARS))}`
}

function linesOf(step: Step, { start: from, end: to, requests }: View): string[] {
  const { kind, start, end, depth = 0, title, status, summary } = step
  const cell = (time: number): number =>
    Math.max(0, Math.min(BAR_CELLS - 1, Math.floor(((time - from) / (to - from || 1)) * BAR_CELLS)))
  const stroke = end === undefined ? '◆' : (kind === 'retry' ? '┄' : '█').repeat(Math.max(1, cell(end) - cell(start)))
  const bar = (' '.repeat(cell(start)) + stroke).padEnd(BAR_CELLS)
  const words = [title !== kind && title, status && `[${status}]`, summary].filter(Boolean).join('  ')
  const indent = '  '.repeat(depth)
  const notes = [requests[step.request ?? -1]?.cacheBreak?.explanation, ...(kind === 'tool' ? (step.notes ?? []) : [])]
  return [
    `${duration(start - from).padStart(8)} │${bar}│ ${indent}${kind.padEnd(6)} ${clip(words, kind === 'end' ? ERROR_CHARS : SUMMARY_CHARS)}`,
    ...notes.flatMap((note) =>
      note ? `${' '.repeat(8)} │${' '.repeat(BAR_CELLS)}│ ${indent}${' '.repeat(6)} ${note}` : [],
    ),
  ]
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
