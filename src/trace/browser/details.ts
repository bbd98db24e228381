/** All that is known of one step or frame. */
import { clip, count, duration, joinFacts } from '../format.ts'
import { messagesOf } from '../sent.ts'
import type { Change, PartView, RequestView, View } from '../view.ts'
import { button, classed, element, long, marked } from './dom.ts'
import { describe, type Item } from './items.ts'

const PREVIEW_CHARS = 300
/** How many messages of a request are shown at a time, and how many of the last are open. */
const PAGE_MESSAGES = 20
const OPEN_MESSAGES = 6

export function detailsOf(item: Item, view: View, search: RegExp | undefined): HTMLElement[] {
  const { kind, title, summary } = describe(item)
  const place = joinFacts(`Run ${item.run}`, `lane ${item.lane}`, `at ${duration(item.start - view.start)}`)
  const parts: HTMLElement[] = [element('h2', title ? `${kind}: ${title}` : kind), element('p', place)]
  const section = (heading: string, text: string): number =>
    parts.push(element('h3', heading), long('pre', text, search))

  if (item.frame) section('Content', JSON.stringify(item.frame.content, null, 2))
  else {
    const request = view.requests[item.request ?? -1]
    if (item.change) parts.push(...changeOf(item.change, search))
    else parts.push(element('p', marked(clip(summary, PREVIEW_CHARS), search)))
    if (!request) parts.push(...notesOf(item.notes ?? [], search))
    for (const [heading, text] of Object.entries(item.sections ?? {})) if (text) section(heading, text)
    if (request) parts.push(...requestOf(request, item.notes ?? [], view, search))
  }
  if (item.frame?.withheld || parts.some(({ textContent }) => textContent.includes(', not kept›'))) {
    const why = 'Without capture, a trace leaves out words that may not have passed the guards. It never holds sound.'
    parts.push(element('h3', 'Not kept'), element('p', why))
  }
  return parts
}

function notesOf(notes: string[], search: RegExp | undefined): HTMLElement[] {
  return notes.length > 0 ? [element('ul', ...notes.map((note) => element('li', marked(note, search))))] : []
}

function changeOf({ edits, trail }: Change, search: RegExp | undefined): HTMLElement[] {
  function side(tag: 'del' | 'ins', words: 'removed' | 'added'): HTMLElement {
    const pieces = edits.flatMap((edit) => [marked(edit.lead, search), long(tag, edit[words], search)])
    return element('pre', ...pieces, marked(trail, search))
  }
  return [element('h3', 'Before'), side('del', 'removed'), element('h3', 'After'), side('ins', 'added')]
}

/** In the order in which a provider builds the prompt. */
function requestOf(request: RequestView, notes: string[], view: View, search: RegExp | undefined): HTMLElement[] {
  const { tools, system, settings, kept, cachePoints, cacheBreak, label } = request
  const before = view.requests[request.previous ?? -1]
  const messages = messagesOf(request, view.requests)
  const had = new Set(before ? [before.system, before.settings, ...before.tools] : [])
  const partAt = (id: number): PartView => view.parts[id]!

  function fold({ title, text }: PartView, badges: (string | false | undefined)[], isOpen: boolean): HTMLElement {
    const shown = badges.flatMap((badge) => (badge ? element('em', badge) : []))
    const made = element(
      'details',
      element('summary', element('b', title), ...shown, element('span', ` ${clip(text, PREVIEW_CHARS)}`)),
    )
    const fill = (): unknown => made.childElementCount === 1 && made.append(long('pre', text, search))
    made.open = isOpen || search?.test(text) === true
    made.ontoggle = fill
    if (made.open) fill()
    return made
  }

  function message(at: number): HTMLElement {
    const { title, text } = partAt(messages[at]!)
    const isBreak = cacheBreak?.part === 'message' && cacheBreak.index === at
    const badges = [
      before && at >= kept && 'new',
      isBreak && 'the cache breaks here',
      cachePoints?.includes(at) && 'cache mark',
    ]
    return fold({ title: `${at} · ${title}`, text }, badges, at >= Math.max(kept, messages.length - OPEN_MESSAGES))
  }

  const found = search ? messages.findIndex((id, at) => at >= kept && search.test(partAt(id).text)) : -1
  let first = messages.length
  const earlier = button('Show earlier messages', () => showFrom(first - PAGE_MESSAGES))
  const list = element('div', earlier)
  function showFrom(from: number): void {
    for (; first > Math.max(0, from); first--) earlier.after(message(first - 1))
    if (first === 0) earlier.remove()
  }
  showFrom(Math.min(first - PAGE_MESSAGES, found < 0 ? Infinity : found))

  const other = (id: number, prefix = ''): HTMLElement[] => {
    const { title, text } = partAt(id)
    const isNew = !had.has(id)
    return text === '' && !prefix
      ? []
      : [fold({ title: prefix + title, text }, [before && isNew && 'changed'], isNew && id === system)]
  }
  return [
    element('h3', 'Request'),
    element('p', joinFacts(label, count(messages.length, 'message'), count(tools.length, 'tool'))),
    ...notesOf([...notes, ...request.notes], search),
    ...(cacheBreak ? [classed('break', element('p', cacheBreak.explanation))] : []),
    ...(cacheBreak?.change ? [...changeOf(cacheBreak.change, search), element('h3', 'As it was sent')] : []),
    ...other(settings),
    ...tools.flatMap((id) => other(id, 'tool · ')),
    ...other(system),
    list,
  ]
}
