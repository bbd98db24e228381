import { duration } from '../format.ts'
import type { Item, Lane } from './items.ts'
import { geometry, layOut, paint, type PlacedLane, type Target, type Times } from './paint.ts'

const MIN_SPAN_MS = 0.05

export interface Chart {
  /** Shows these lanes between two times, with an axis that counts from `zero`. A chart that is zoomed in stays so. */
  show(lanes: Lane[], whole: Times, chosen: Item | undefined): void
  choose(item: Item | undefined): void
  zoom(factor: number): void
  fit(): void
}

/** Lanes of steps and frames, which can be zoomed, dragged and clicked. */
export function createChart(canvas: HTMLCanvasElement, onPick: (item: Item) => void): Chart {
  let whole: Times = { left: 0, right: 1, zero: 0 }
  let times = whole
  let lanes: PlacedLane[] = []
  let targets: Target[] = []
  let chosen: Item | undefined
  let drag: { x: number; left: number; hasMoved: boolean } | undefined
  let isDue = false

  const spanOf = ({ left, right }: Times): number => right - left

  function draw(): void {
    isDue = false
    targets = paint(canvas, lanes, times, chosen)
    const [from, to] = [times.left, times.right].map((time) => duration(time - times.zero))
    canvas.ariaLabel = `Timeline from ${from} to ${to}. The lists below hold the same facts.`
  }

  function redraw(): void {
    if (!isDue) requestAnimationFrame(draw)
    isDue = true
  }

  function showTimes(start: number, wanted: number): void {
    const span = Math.max(wanted, MIN_SPAN_MS)
    const left = Math.min(Math.max(start, whole.left), whole.right - span)
    times = span >= spanOf(whole) ? whole : { ...whole, left, right: left + span }
    redraw()
  }

  function zoom(factor: number, given?: number): void {
    const { left, right } = times
    const around =
      given ?? (chosen && chosen.start >= left && chosen.start <= right ? chosen.start : (left + right) / 2)
    const span = Math.max(spanOf(times) * factor, MIN_SPAN_MS)
    showTimes(around - ((around - left) * span) / spanOf(times), span)
  }

  function itemAt({ offsetX, offsetY }: PointerEvent): Item | undefined {
    const distance = ({ x, w }: Target): number => Math.max(x - offsetX, offsetX - x - w, 0)
    const near = targets.filter((each) => offsetY >= each.y - 2 && offsetY <= each.y + each.h + 2 && distance(each) < 6)
    return near.reverse().sort((a, b) => distance(a) - distance(b))[0]?.item
  }

  canvas.onwheel = (event) => {
    const { gutter, scale } = geometry(canvas.clientWidth, times)
    if (event.offsetX < gutter) return
    event.preventDefault()
    zoom(1.002 ** event.deltaY, times.left + (event.offsetX - gutter) / scale)
  }
  canvas.onpointerdown = ({ offsetX, pointerId }) => {
    drag = { x: offsetX, left: times.left, hasMoved: false }
    canvas.setPointerCapture(pointerId)
  }
  canvas.onpointermove = (event) => {
    if (drag && (drag.hasMoved ||= Math.abs(event.offsetX - drag.x) > 3)) {
      showTimes(drag.left - (event.offsetX - drag.x) / geometry(canvas.clientWidth, times).scale, spanOf(times))
    } else canvas.style.cursor = itemAt(event) ? 'pointer' : 'grab'
  }
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    const item = event.type === 'pointerup' && !drag?.hasMoved ? itemAt(event) : undefined
    drag = undefined
    if (item) onPick(item)
  }
  addEventListener('resize', redraw)
  matchMedia('(prefers-color-scheme: dark)').onchange = redraw

  return {
    zoom,
    fit: () => showTimes(0, Infinity),
    show(given, bounds, item) {
      const isFitted = times === whole
      whole = { ...bounds, right: Math.max(bounds.right, bounds.left + MIN_SPAN_MS) }
      lanes = layOut(given)
      chosen = item
      showTimes(times.left, isFitted ? Infinity : spanOf(times))
      draw()
    },
    choose(item) {
      chosen = item
      const isHidden = item && (item.start > times.right || (item.end ?? item.start) < times.left)
      if (isHidden) showTimes(item.start - spanOf(times) / 2, spanOf(times))
      const lane = lanes.find(({ name }) => name === item?.lane)
      const box = canvas.parentElement!
      if (lane) box.scrollTop = Math.min(Math.max(box.scrollTop, lane.bottom - box.clientHeight), lane.top)
      redraw()
    },
  }
}
