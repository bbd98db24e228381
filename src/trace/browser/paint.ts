/** Draws the lanes of the chart. It draws one tick for each pixel, however many frames fall there. */
import { duration } from '../format.ts'
import { colourOf, type Item, type Lane, type StepItem } from './items.ts'

const [AXIS, ROW, TICKS, PAD, MAX_ROWS] = [26, 26, 20, 7, 12]

export interface PlacedLane {
  name: string
  bars: { step: StepItem; y: number }[]
  marks: StepItem[]
  frames: Item[]
  top: number
  marksY: number
  ticksY: number
  bottom: number
}

/** The times at the chart's edges, and the time from which its axis counts. */
export interface Times {
  left: number
  right: number
  zero: number
}

/** Where an item was drawn. */
export interface Target {
  item: Item
  x: number
  y: number
  w: number
  h: number
}

/** The width of the lanes' names, and the pixels for each millisecond. */
export function geometry(width: number, { left, right }: Times): { gutter: number; scale: number } {
  const gutter = width < 500 ? 84 : 132
  return { gutter, scale: (width - gutter - 16) / (right - left) }
}

/** Bars that overlap in time get a row each. */
export function layOut(lanes: Lane[]): PlacedLane[] {
  let bottom = AXIS
  return lanes.map(({ name, steps, frames }) => {
    const top = bottom
    const ends: number[] = []
    const bars = steps.flatMap((step) => {
      if (step.end === undefined) return []
      let row = ends.findIndex((end) => end <= step.start + (step.kind === 'tool' ? 0 : 2))
      if (row < 0) row = ends.length < MAX_ROWS ? ends.length : ends.indexOf(Math.min(...ends))
      ends[row] = step.end
      return { step, y: top + PAD + row * ROW }
    })
    const marks = steps.filter(({ end }) => end === undefined)
    const marksY = top + PAD + ends.length * ROW
    const ticksY = marksY + (marks.length > 0 ? 16 : 0)
    bottom = Math.max(top + 34, ticksY + (frames.length > 0 ? TICKS : 0) + PAD - 3)
    return { name, bars, marks, frames, top, marksY, ticksY, bottom }
  })
}

export function paint(
  canvas: HTMLCanvasElement,
  lanes: PlacedLane[],
  times: Times,
  chosen: Item | undefined,
): Target[] {
  const { left, right, zero } = times
  const height = lanes.at(-1)?.bottom ?? AXIS
  canvas.style.height = `${height}px`
  const width = canvas.clientWidth
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio })
  const pen = canvas.getContext('2d')!
  const palette = getComputedStyle(canvas)
  const { gutter, scale } = geometry(width, times)
  const targets: Target[] = []
  const xOf = (time: number): number => gutter + (time - left) * scale
  const colour = (name: string): string => palette.getPropertyValue(`--${name}`)

  function box(name: string, x: number, y: number, w: number, h: number, radius: number | number[] = 0): void {
    pen.fillStyle = colour(name)
    if (w < 6) return pen.fillRect(x, y, w, h)
    pen.beginPath()
    pen.roundRect(x, y, w, h, radius)
    pen.fill()
  }

  function label(text: string, name: string, x: number, y: number, room: number, weight = 400): void {
    pen.font = `${weight} 11.5px system-ui, sans-serif`
    pen.fillStyle = colour(name)
    let shown = text.slice(0, Math.floor(Math.max(0, room) / 4))
    const ended = (): string => (shown === text ? shown : `${shown}…`)
    while (shown && pen.measureText(ended()).width > room) shown = shown.slice(0, -1)
    if (shown === text || shown.length > 2) pen.fillText(ended(), x, y)
  }

  function drawAxis(): void {
    const rough = 90 / scale
    const unit = 10 ** Math.floor(Math.log10(rough))
    const gap = [1, 2, 5, 10].map((each) => each * unit).find((each) => each >= rough)!
    const digits = Math.max(0, -Math.floor(Math.log10(gap >= 100 ? gap / 1000 : gap)))
    for (let tick = Math.ceil((left - zero) / gap); zero + tick * gap <= right; tick++) {
      const x = Math.round(xOf(zero + tick * gap))
      box('line', x, 8, 1, height)
      const words = gap >= 100 ? `${((tick * gap) / 1000).toFixed(digits)} s` : `${(tick * gap).toFixed(digits)} ms`
      label(words, 'faint', x + 5, 15, width - x - 6)
    }
  }

  function drawBar(step: StepItem, y: number, coveredTo: Map<number, number>): void {
    if (step.end! < left || step.start > right) return
    const x = Math.max(xOf(step.start), gutter - 8)
    const w = Math.max(3, Math.min(xOf(step.end!), width + 8) - x - 1)
    // A sliver that the bar before it mostly covers is not worth drawing.
    if (w < 8 && x + w - (coveredTo.get(y) ?? 0) < 3 && step !== chosen && !step.status) return
    coveredTo.set(y, x + w)
    const isRetry = step.kind === 'retry'
    pen.globalAlpha = isRetry ? 0.2 : step.status === 'unfinished' || step.status === 'pending' ? 0.6 : 1
    box(colourOf(step), x, y, w, ROW - 5, 4)
    pen.globalAlpha = 1
    if (isRetry) box('retry', x, y, 3, ROW - 5)
    let titleX = x
    for (const [from, to] of step.firstToken === undefined
      ? (step.waits ?? [])
      : [[step.start, step.firstToken] as const]) {
      const [begin, end] = [Math.max(x, xOf(from)), Math.min(x + w, xOf(to))]
      if (end > begin) box('wait', begin, y, end - begin, ROW - 5, begin - x < 2 ? [4, 0, 0, 4] : 0)
      if (end - begin > 44) label(duration(to - from), 'ink', begin + 6, y + 11, end - begin - 8)
      if (begin - titleX < 40) titleX = Math.max(titleX, end)
    }
    const title = step.status && step.kind === 'model' ? step.status : step.title
    if (w > 24) label(title, isRetry ? 'retry' : 'on-bar', titleX + 7, y + 11, x + w - titleX - 10, 600)
    targets.push({ item: step, x, y, w, h: ROW - 5 })
  }

  function drawMarks({ marks, marksY: y }: PlacedLane): void {
    const drawn = new Set<string>()
    for (const step of marks) {
      const x = Math.round(xOf(step.start))
      if (x < gutter || x > width || (drawn.has(colourOf(step) + x) && step !== chosen)) continue
      drawn.add(colourOf(step) + x)
      if (step.kind === 'cancel') box('cancel', x - 0.75, AXIS, 1.5, height)
      pen.save()
      pen.translate(x, y + 6)
      pen.rotate(Math.PI / 4)
      box(colourOf(step), -4, -4, 8, 8, step.kind === 'end' ? 4 : 1)
      pen.restore()
      targets.push({ item: step, x: x - 6, y, w: 12, h: 12 })
    }
  }

  function drawTicks({ frames, ticksY: y }: PlacedLane): void {
    const byPixel = new Map<number, Item>()
    const rank = (item: Item | undefined): number =>
      !item ? -1 : item === chosen ? 2 : item.frame?.type === 'TEXT' ? 0 : 1
    for (const item of frames) {
      const x = Math.round(xOf(item.start))
      if (item.start >= left && item.start <= right && rank(item) > rank(byPixel.get(x))) byPixel.set(x, item)
    }
    for (const [x, item] of byPixel) {
      box(colourOf(item), x - 1, y + 1, 2, TICKS - 7)
      targets.push({ item, x: x - 1, y: y + 1, w: 2, h: TICKS - 7 })
    }
  }

  pen.scale(devicePixelRatio, devicePixelRatio)
  pen.textBaseline = 'middle'
  for (const { name, top, bottom } of lanes) {
    box('band', 0, top, gutter - 10, bottom - top)
    box('line', 0, top, width, 1)
    // A sub-agent's name stands under that of its lane.
    const [own, ...agents] = name.split(' › ').reverse()
    label(own!, 'ink', 12, top + (agents[0] ? 12 : 18), gutter - 26, 600)
    if (agents[0]) label(`of ${agents[0]}`, 'faint', 12, top + 25, gutter - 26)
  }
  pen.beginPath()
  pen.rect(gutter - 8, 0, width, height)
  pen.clip()
  if (scale > 0) drawAxis()
  for (const lane of lanes) {
    const coveredTo = new Map<number, number>()
    for (const { step, y } of lane.bars) drawBar(step, y, coveredTo)
    drawTicks(lane)
    drawMarks(lane)
  }
  const target = targets.find(({ item }) => item === chosen)
  Object.assign(pen, { strokeStyle: colour('ink'), lineWidth: 1.5 })
  pen.beginPath()
  if (target) pen.roundRect(target.x - 2, target.y - 2, target.w + 4, target.h + 4, 5)
  pen.stroke()
  return targets
}
