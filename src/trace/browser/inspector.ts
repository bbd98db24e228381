/** The state of the page: the chosen run, tab, filters and item. */
import { count } from '../format.ts'
import type { RunView, View } from '../view.ts'
import { createChart } from './chart.ts'
import { detailsOf } from './details.ts'
import { byId, element, tinted } from './dom.ts'
import { findIn, kindOf, lanesOf, stepsOf, toolOf, toSearch, type Item } from './items.ts'
import { createList } from './list.ts'
import { itemRow, runRow } from './rows.ts'

const LEGEND = {
  wait: 'waiting',
  model: 'model call',
  tool: 'tool call',
  retry: 'retry',
  failed: 'failed or cancelled',
  change: 'change',
  event: 'event',
  frame: 'frame',
}

/** The choice of kind that takes each step that failed. */
const FAILURES = 'failures'

interface Tab {
  name: string
  items: Item[]
  /** Those that pass the search and the filters. */
  found: Item[]
}

/** Gives the function that shows a view. A later view of the same trace keeps all that was chosen. */
export function createInspector(): (view: View) => void {
  const [words, failures] = [byId<HTMLInputElement>('search'), byId<HTMLInputElement>('failures')]
  const [kinds, tools] = [byId<HTMLSelectElement>('kind'), byId<HTMLSelectElement>('tool')]
  const details = byId('details')
  let view: View
  let run: RunView | undefined
  let tabs: Tab[] = []
  let tab: Tab | undefined
  let chosen: Item | undefined
  let search: RegExp | undefined

  const chart = createChart(document.querySelector('canvas')!, pick)
  const list = createList<Item>(byId('list'), {
    rowHeight: 26,
    render: (item) => itemRow(item, view, search),
    onPick: pick,
  })
  const runs = createList<RunView>(byId('runs'), {
    rowHeight: 68,
    render: (each) => runRow(each, view),
    onPick: pickRun,
  })

  function showRuns(): void {
    const isShown = ({ status }: RunView): boolean =>
      !failures.checked || status === 'failed' || status === 'unfinished'
    byId('chooser').hidden = view.runs.length < 2
    byId('all').ariaPressed = String(!run)
    runs.show(view.runs.filter(isShown), run)
  }

  function showRun(): void {
    const shown = run ? [run] : view.runs
    const { start, end, totals } = run ?? view
    const steps = stepsOf(shown)
    const lanes = lanesOf(view, shown, steps)
    const lists = [
      { name: 'Steps', items: steps },
      { name: 'Changes', items: steps.filter(({ change }) => change) },
      ...lanes
        .filter(({ frames }) => frames.length > 0)
        .map(({ name, frames }) => ({ name: `${name} frames`, items: frames })),
    ]
    tabs = lists.map((each) => ({ ...each, found: each.items }))
    tab = tabs.find(({ name }) => name === tab?.name) ?? tabs[0]!
    chosen = tab.items.find(({ key }) => key === chosen?.key)
    const facts = Object.entries({ ...((run ?? view.runs.length === 1) && { Status: shown[0]!.status }), ...totals })
    byId('totals').replaceChildren(
      ...facts.map(([name, value]) => element('div', element('dt', name), element('dd', value))),
    )
    showRuns()
    chart.show(lanes, { left: start, right: end, zero: view.start }, chosen)
    showTab()
  }

  function showTab(): void {
    const { items } = tab!
    offer(kinds, 'All kinds', [...(items.some(hasFailed) ? [FAILURES] : []), ...items.map(kindOf)])
    offer(tools, 'All tools', items.map(toolOf))
    filter()
  }

  /** The search and the tool hold in every tab. The kinds are those of one tab. */
  function filter(): void {
    const [kind, tool] = [kinds.value, tools.value]
    const isKind = (item: Item): boolean => !kind || (kind === FAILURES ? hasFailed(item) : kindOf(item) === kind)
    search = toSearch(words.value)
    for (const each of tabs) {
      each.found = each.items.filter(
        (item) =>
          (each !== tab || isKind(item)) &&
          (!tool || toolOf(item) === tool) &&
          (!search || findIn(item, search, view) !== undefined),
      )
    }
    const buttons = tabs.map((each) => {
      const made = element('button', each.name, ' ', element('small', count(each.found.length)))
      return Object.assign(made, { ariaPressed: String(each === tab), onclick: () => pickTab(each) })
    })
    const hadFocus = byId('tabs').contains(document.activeElement)
    byId('tabs').replaceChildren(...buttons)
    if (hadFocus) buttons[tabs.indexOf(tab!)]!.focus({ preventScroll: true })
    list.show(tab!.found, chosen)
  }

  function choose(item: Item | undefined): void {
    chosen = item
    list.choose(item)
    chart.choose(item)
    showDetails()
    const mark = details.querySelector('pre mark')
    details.scrollTop = 0
    if (mark)
      details.scrollTop =
        mark.getBoundingClientRect().top - details.getBoundingClientRect().top - details.clientHeight / 2
  }

  function showDetails(): void {
    details.replaceChildren(
      ...(chosen ? detailsOf(chosen, view, search) : [element('p', 'Choose a row to see its content.')]),
    )
  }

  /** A run that failed opens at its failure. */
  function chooseFirst(): void {
    const { found } = tab!
    const isTroubled = !search && (run ?? view.runs.length === 1)
    const ending = isTroubled
      ? found.findLast((item) => hasFailed(item) && !item.frame && item.kind === 'end' && !item.depth)
      : undefined
    choose(chosen && found.includes(chosen) && !search ? chosen : (ending ?? found[0]))
  }

  function pick(item: Item): void {
    if (!tab!.found.includes(item)) {
      words.value = kinds.value = tools.value = ''
      tab = tabs.find(({ items }) => items.includes(item))
      showTab()
    }
    choose(item)
    details.scrollIntoView({ block: 'nearest' })
  }

  function pickTab(next: Tab): void {
    tab = next
    showTab()
    chooseFirst()
  }

  function pickRun(next: RunView | undefined): void {
    run = next
    chosen = undefined
    chart.fit()
    showRun()
    runs.choose(run)
    chooseFirst()
  }

  for (const [colour, name] of Object.entries(LEGEND)) byId('legend').append(tinted(element('li', name), colour))
  byId('in').onclick = () => chart.zoom(0.5)
  byId('out').onclick = () => chart.zoom(2)
  byId('fit').onclick = chart.fit
  byId('all').onclick = () => pickRun(undefined)
  failures.onchange = showRuns
  words.oninput = kinds.onchange = tools.onchange = () => (filter(), chooseFirst())

  return (next) => {
    const before = JSON.stringify(chosen)
    view = next
    run = view.runs.find((each) => each.run === run?.run)
    document.title = document.querySelector('h1')!.textContent = view.title
    showRun()
    if (!chosen) chooseFirst()
    else if (JSON.stringify(chosen) !== before) showDetails()
  }
}

function hasFailed(item: Item): boolean {
  return !item.frame && (item.status === 'failed' || item.status === 'unfinished')
}

/** It keeps the choice if that is still on offer. An open menu would close, so the same options are left alone. */
function offer(select: HTMLSelectElement, all: string, given: (string | undefined)[]): void {
  const values = ['', ...[...new Set(given)].filter((each): each is string => Boolean(each)).sort()]
  if (values.join() === [...select.options].map(({ value }) => value).join() && select.length > 0) return
  const { value: chosen } = select
  select.replaceChildren(...values.map((value) => new Option(value || all, value, false, value === chosen)))
}
