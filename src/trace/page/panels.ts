/** Browser code: the totals, the lists and the details. A list makes elements only for the rows in view. */
export const PANELS = String.raw`
const LIST_ROW = 26, PREVIEW_CHARS = 200, SECTION_CHARS = 20000, MAX_LIST_PIXELS = 1e7
const LEGEND = { wait: 'time to first token', model: 'model call', tool: 'tool call', retry: 'retry', failed: 'failed or cancelled', change: 'change', frame: 'frame' }

const $ = (id) => document.getElementById(id)
const data = JSON.parse($('data').textContent)
const chart = createChart(document.querySelector('canvas'), data.start, data.end, pick)
let tabs = [], tab, chosen

/** Strings become text nodes. Nothing in this page parses them as markup. */
function element(tag, ...children) {
  const made = document.createElement(tag)
  made.append(...children)
  return made
}

function tinted(made, colour) {
  made.style.setProperty('--colour', 'var(--' + colour + ')')
  return made
}

/** A lane that only some runs have goes after the lane that it follows there. */
function laneNames(sightings) {
  const names = []
  sightings.forEach(({ run, lane }, index) => {
    const previous = sightings[index - 1]
    if (!names.includes(lane)) names.splice(previous?.run === run ? names.indexOf(previous.lane) + 1 : 0, 0, lane)
  })
  return names
}

function showRun() {
  const isShown = ({ run }) => $('run').value === '' || String(run) === $('run').value
  const byStart = (a, b) => a.start - b.start
  const sightings = data.sightings.filter(isShown)
  const steps = data.steps.filter(isShown).sort(byStart)
  const lanes = laneNames(sightings).map((name) => ({
    name,
    steps: steps.filter(({ lane }) => lane === name),
    frames: sightings
      .filter(({ lane }) => lane === name)
      .flatMap(({ run, times, frames }) => times.map((start, at) => ({ run, lane: name, start, frame: data.frames[frames[at]] })))
      .sort(byStart),
  }))
  tabs = [
    { name: 'Steps', items: steps },
    { name: 'Changes', items: steps.filter(({ change }) => change) },
    ...lanes.filter(({ frames }) => frames.length).map(({ name, frames }) => ({ name: name + ' frames', items: frames })),
  ]
  for (const each of tabs) {
    each.button = element('button', each.name, ' ', element('small', each.items.length.toLocaleString('en-US')))
    each.button.onclick = () => showTab(each)
  }
  $('tabs').replaceChildren(...tabs.map(({ button }) => button))
  chart.show(lanes)
  showTab(tabs[0])
  if (steps.length) pick(steps[0])
  else $('details').replaceChildren(element('p', 'Click a frame to see its content.'))
}

function showTab(next) {
  tab = next
  for (const each of tabs) each.button.setAttribute('aria-pressed', each === tab)
  $('rows').style.height = Math.min(tab.items.length * LIST_ROW, MAX_LIST_PIXELS) + 'px'
  $('list').scrollTop = 0
  showRows()
}

/** Browsers limit an element's height, so a very long list moves further than its scroll bar. */
function gearing() {
  const room = $('list').clientHeight
  return Math.max(1, (tab.items.length * LIST_ROW - room) / (MAX_LIST_PIXELS - room))
}

function showRows() {
  const { scrollTop, clientHeight } = $('list')
  const offset = scrollTop * gearing()
  const first = Math.floor(offset / LIST_ROW)
  const rows = tab.items.slice(first, first + Math.ceil(clientHeight / LIST_ROW) + 1).map((item, at) => {
    const { kind, title, summary } = describe(item)
    const time = element('time', formatTime(item.start - data.start))
    const words = [element('b', title.slice(0, PREVIEW_CHARS)), element('span', summary.slice(0, PREVIEW_CHARS))]
    const row = element('div', time, tinted(element('i', kind), colourOf(item)), ...words)
    row.className = item === chosen ? 'row chosen' : 'row'
    row.style.top = (first + at) * LIST_ROW - offset + scrollTop + 'px'
    row.onclick = () => pick(item)
    return row
  })
  $('rows').replaceChildren(...rows)
}

function describe(item) {
  if (!item.frame) {
    const summary = [item.status, item.summary].filter(Boolean).join(' · ')
    return { kind: item.kind, title: item.title === item.kind ? '' : item.title, summary }
  }
  const { type, content, withheld } = item.frame
  const isWords = type === 'TEXT' || type === 'REASONING'
  const shown = isWords && withheld ? '' : JSON.stringify(isWords ? content.text : content) ?? ''
  return { kind: type, title: '', summary: shown + (withheld ? ' ‹' + withheld + ' characters, not kept›' : '') }
}

/** A long text comes a part at a time, since laying all of it out would freeze the page. */
function long(tag, text) {
  const more = element('button', 'Show more')
  const made = element(tag, more)
  let shown = 0
  more.onclick = () => {
    more.before(text.slice(shown, (shown += SECTION_CHARS)))
    if (shown >= text.length) more.remove()
  }
  more.onclick()
  return made
}

function showDetails(item) {
  const { kind, title, summary } = describe(item)
  const place = 'Run ' + item.run + ' · lane ' + item.lane + ' · at ' + formatTime(item.start - data.start)
  const parts = [element('h2', title ? kind + ': ' + title : kind), element('p', place)]
  const section = (heading, body) => parts.push(element('h3', heading), body)
  if (item.frame) section('Content', long('pre', JSON.stringify(item.frame.content, null, 2)))
  else if (item.change) {
    const { lead, removed, added, trail } = item.change
    section('Before', element('pre', lead, long('del', removed), trail))
    section('After', element('pre', lead, long('ins', added), trail))
  } else parts.push(element('p', summary.slice(0, PREVIEW_CHARS)))
  for (const [heading, text] of Object.entries(item.sections ?? {})) if (text) section(heading, long('pre', text))
  if (item.frame?.withheld || item.change?.isPartial) {
    section('Not kept', element('p', 'A trace leaves out words that never left the agent, unless capture is on.'))
  }
  $('details').replaceChildren(...parts)
}

function pick(item) {
  chosen = item
  if (!tab.items.includes(item)) showTab(tabs.find(({ items }) => items.includes(item)))
  const list = $('list')
  const top = tab.items.indexOf(item) * LIST_ROW
  list.scrollTop = Math.min(Math.max(list.scrollTop * gearing(), top + LIST_ROW - list.clientHeight), top) / gearing()
  showRows()
  showDetails(item)
  chart.choose(item)
}

document.title = document.querySelector('h1').textContent = data.title
for (const [name, value] of Object.entries(data.totals)) $('totals').append(element('div', element('dt', name), element('dd', value)))
for (const [colour, name] of Object.entries(LEGEND)) $('legend').append(tinted(element('li', name), colour))
$('run').max = data.sightings.reduce((most, { run }) => Math.max(most, run), 0)
$('run').hidden = $('run').max < 2
$('run').oninput = showRun
$('in').onclick = () => chart.zoom(0.5)
$('out').onclick = () => chart.zoom(2)
$('fit').onclick = chart.fit
$('list').onscroll = showRows
$('list').onkeydown = (event) => {
  const next = tab.items[tab.items.indexOf(chosen) + { ArrowDown: 1, ArrowUp: -1 }[event.key]]
  if (!next) return
  event.preventDefault()
  pick(next)
}
addEventListener('resize', showRows)
showRun()
`
