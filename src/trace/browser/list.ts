import { element } from './dom.ts'

/** Browsers limit an element's height, so a longer list moves further than its scroll bar. */
const MAX_PIXELS = 1e7

export interface ListOptions<Item> {
  rowHeight: number
  render(item: Item): HTMLElement
  onPick(item: Item): void
}

export interface List<Item> {
  /** It keeps its scroll position. */
  show(items: Item[], chosen: Item | undefined): void
  /** Marks an item, and scrolls to it. With none, it scrolls to the top. */
  choose(item: Item | undefined): void
}

/** A list that makes elements only for the rows in view. The arrows, Home, End and the page keys move its choice. */
export function createList<Item>(box: HTMLElement, { rowHeight, render, onPick }: ListOptions<Item>): List<Item> {
  const rows = element('div')
  const empty = element('p', 'Nothing matches.')
  let items: Item[] = []
  let place = -1
  box.append(rows, empty)

  const gearing = (): number =>
    Math.max(1, (items.length * rowHeight - box.clientHeight) / (MAX_PIXELS - box.clientHeight))

  function draw(): void {
    const { scrollTop, clientHeight } = box
    const offset = scrollTop * gearing()
    const first = Math.floor(offset / rowHeight)
    const shown = items.slice(first, first + Math.ceil(clientHeight / rowHeight) + 1).map((item, at) => {
      const row = render(item)
      Object.assign(row, { id: `${box.id}-${first + at}`, role: 'option', ariaSelected: String(first + at === place) })
      Object.assign(row.style, { height: `${rowHeight}px`, top: `${(first + at) * rowHeight - offset + scrollTop}px` })
      row.onclick = () => onPick(item)
      return row
    })
    rows.replaceChildren(...shown)
    box.setAttribute('aria-activedescendant', place < 0 ? '' : `${box.id}-${place}`)
  }

  box.onscroll = draw
  box.onkeydown = (event) => {
    const page = Math.max(1, Math.floor(box.clientHeight / rowHeight) - 1)
    const move = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[event.key]
    if (move === undefined || items.length === 0) return
    event.preventDefault()
    onPick(items[Math.min(Math.max(place + move, 0), items.length - 1)]!)
  }
  new ResizeObserver(draw).observe(box)

  return {
    show(given, chosen) {
      items = given
      place = chosen === undefined ? -1 : items.indexOf(chosen)
      rows.style.height = `${Math.min(items.length * rowHeight, MAX_PIXELS)}px`
      empty.hidden = items.length > 0
      draw()
    },
    choose(item) {
      place = item === undefined ? -1 : items.indexOf(item)
      const top = Math.max(0, place) * rowHeight
      box.scrollTop = Math.min(Math.max(box.scrollTop * gearing(), top + rowHeight - box.clientHeight), top) / gearing()
      draw()
    },
  }
}
