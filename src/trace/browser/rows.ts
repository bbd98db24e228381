import { duration, joinFacts } from '../format.ts'
import type { RunView, View } from '../view.ts'
import { classed, element, marked, tinted } from './dom.ts'
import { colourOf, describe, findIn, STATUS_COLOURS, type Item } from './items.ts'

const PREVIEW_CHARS = 200
const LEAD_CHARS = 8

/** In a search, a row shows the words around its match. */
export function itemRow(item: Item, view: View, search: RegExp | undefined): HTMLElement {
  const { kind, title, summary } = describe(item)
  const words =
    search && !search.test(title) && !search.test(summary) ? (findIn(item, search, view) ?? summary) : summary
  const from = search ? Math.max(0, words.search(search) - LEAD_CHARS) : 0
  const row = element(
    'div',
    element('time', duration(item.start - view.start)),
    tinted(element('i', kind), colourOf(item)),
    element('b', marked(title.slice(0, PREVIEW_CHARS), search)),
    element('span', from > 0 ? '…' : '', marked(words.slice(from, from + PREVIEW_CHARS), search)),
  )
  row.style.setProperty('--depth', String(item.frame ? 0 : (item.depth ?? 0)))
  return classed('row', row)
}

export function runRow({ run, status, words, problem, totals, start }: RunView, view: View): HTMLElement {
  const { Duration, Tokens, Cost } = totals
  const why = problem?.slice(0, PREVIEW_CHARS)
  const row = element(
    'div',
    element('div', element('i', status), element('b', `${run} `), words),
    element('p', joinFacts(Duration, Tokens?.replace(/ \(.*\)/, ''), Cost && `cost ${Cost}`)),
    why ? classed('problem', element('p', why)) : element('p', `began at ${duration(start - view.start)}`),
  )
  return classed('run', tinted(row, STATUS_COLOURS[status]))
}
