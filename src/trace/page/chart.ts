/**
 * Browser code: `createChart(canvas, from, to, onPick)` draws lanes of steps and frames, and lets them be zoomed and
 * dragged. It draws one tick for each pixel, however many frames fall there.
 */
export const CHART = String.raw`
const GUTTER = 112, AXIS = 26, ROW = 26, TICKS = 20, PAD = 7, MAX_ROWS = 12
const FRAME_COLOURS = { REASONING: 'reasoning', TOOL: 'tool', STEP: 'model', RESET: 'retry', ERROR: 'failed', ABORT: 'cancel', END: 'end' }

const formatTime = (ms) => (ms < 1000 ? Number(ms.toPrecision(3)) + ' ms' : (ms / 1000).toFixed(2) + ' s')
const colourOf = (item) =>
  item.frame ? FRAME_COLOURS[item.frame.type] ?? 'frame' : { failed: 'failed', cancelled: 'cancel' }[item.status] ?? item.kind

function createChart(canvas, from, to, onPick) {
  const pen = canvas.getContext('2d')
  const whole = [from, from + Math.max(to - from, 1)]
  let [left, right] = whole
  let lanes = [], targets = [], chosen, drag, palette, width, isDue = false

  const scale = () => (width - GUTTER - 16) / (right - left)
  const xOf = (time) => GUTTER + (time - left) * scale()
  const colour = (name) => palette.getPropertyValue('--' + name)

  function box(name, x, y, w, h, radius = 0) {
    pen.fillStyle = colour(name)
    if (w < 6) return pen.fillRect(x, y, w, h)
    pen.beginPath()
    pen.roundRect(x, y, w, h, radius)
    pen.fill()
  }

  function label(text, name, x, y, room, weight = 400) {
    pen.font = weight + ' 11.5px system-ui, sans-serif'
    pen.fillStyle = colour(name)
    let shown = text.slice(0, Math.floor(Math.max(0, room) / 4))
    while (shown && pen.measureText(shown === text ? shown : shown + '…').width > room) shown = shown.slice(0, -1)
    if (shown === text || shown.length > 2) pen.fillText(shown === text ? shown : shown + '…', x, y)
  }

  /** Bars that overlap in time get a row each. */
  function layOut({ name, steps, frames }, top) {
    const ends = []
    const bars = steps.filter((step) => step.end !== undefined).map((step) => {
      let row = ends.findIndex((end) => end <= step.start + (step.kind === 'retry' || step.kind === 'model' ? 2 : 0))
      if (row < 0) row = ends.length < MAX_ROWS ? ends.length : ends.indexOf(Math.min(...ends))
      ends[row] = step.end
      return { step, y: top + PAD + row * ROW }
    })
    const marks = steps.filter((step) => step.end === undefined)
    const marksY = top + PAD + ends.length * ROW
    const ticksY = marksY + (marks.length ? 16 : 0)
    const bottom = Math.max(top + 34, ticksY + (frames.length ? TICKS : 0) + PAD - 3)
    return { name, bars, marks, frames, top, marksY, ticksY, bottom }
  }

  function drawAxis(height) {
    const rough = 90 / scale()
    const unit = 10 ** Math.floor(Math.log10(rough))
    const gap = [1, 2, 5, 10].map((each) => each * unit).find((each) => each >= rough)
    const digits = Math.max(0, -Math.floor(Math.log10(gap >= 100 ? gap / 1000 : gap)))
    for (let tick = Math.ceil((left - from) / gap); from + tick * gap <= right; tick++) {
      const x = Math.round(xOf(from + tick * gap))
      const words = gap >= 100 ? ((tick * gap) / 1000).toFixed(digits) + ' s' : (tick * gap).toFixed(digits) + ' ms'
      box('line', x, 8, 1, height)
      label(words, 'faint', x + 5, 15, width - x - 6)
    }
  }

  function drawBar({ step, y }, coveredTo) {
    if (step.end < left || step.start > right) return
    const x = Math.max(xOf(step.start), GUTTER - 8)
    const w = Math.max(3, Math.min(xOf(step.end), width + 8) - x - 1)
    // A sliver that the bar before it mostly covers is not worth drawing.
    if (w < 8 && x + w - coveredTo.get(y) < 3 && step !== chosen && !step.status) return
    coveredTo.set(y, x + w)
    const isWait = step.kind === 'retry'
    const waited = step.firstToken === undefined ? 0 : Math.min(w, Math.max(0, xOf(step.firstToken) - x))
    pen.globalAlpha = isWait ? 0.2 : step.status === 'unfinished' || step.status === 'pending' ? 0.6 : 1
    box(colourOf(step), x, y, w, ROW - 5, 4)
    pen.globalAlpha = 1
    if (isWait) box('retry', x, y, 3, ROW - 5)
    if (waited > 0) box('wait', x, y, waited, ROW - 5, [4, 0, 0, 4])
    if (waited > 44) label(formatTime(step.firstToken - step.start), 'ink', x + 6, y + 11, waited - 8)
    const title = step.status && step.kind === 'model' ? step.status : step.title
    if (w > 24) label(title, isWait ? 'retry' : 'on-bar', x + waited + 7, y + 11, w - waited - 10, 600)
    targets.push({ item: step, x, y, w, h: ROW - 5 })
  }

  function drawMarks({ marks, marksY: y }, height) {
    const drawn = new Set()
    for (const step of marks) {
      const x = Math.round(xOf(step.start))
      if (x < GUTTER || x > width || (drawn.has(step.kind + x) && step !== chosen)) continue
      drawn.add(step.kind + x)
      if (step.kind === 'cancel') box('cancel', x - 0.75, AXIS, 1.5, height)
      pen.save()
      pen.translate(x, y + 6)
      pen.rotate(Math.PI / 4)
      box(colourOf(step), -4, -4, 8, 8, step.kind === 'end' ? 4 : 1)
      pen.restore()
      targets.push({ item: step, x: x - 6, y, w: 12, h: 12 })
    }
  }

  function drawTicks({ frames, ticksY: y }) {
    const byPixel = new Map()
    const factor = scale()
    const rank = (item) => (item === chosen ? 2 : item.frame.type === 'TEXT' ? 0 : 1)
    for (const item of frames) {
      if (item.start < left || item.start > right) continue
      const x = Math.round(GUTTER + (item.start - left) * factor)
      if (!byPixel.has(x) || rank(item) > rank(byPixel.get(x))) byPixel.set(x, item)
    }
    for (const [x, item] of byPixel) {
      box(colourOf(item), x - 1, y + 1, 2, TICKS - 7)
      targets.push({ item, x: x - 1, y: y + 1, w: 2, h: TICKS - 7 })
    }
  }

  function draw() {
    isDue = false
    const height = lanes.at(-1)?.bottom ?? AXIS
    canvas.style.height = height + 'px'
    width = canvas.clientWidth
    canvas.width = width * devicePixelRatio
    canvas.height = height * devicePixelRatio
    pen.scale(devicePixelRatio, devicePixelRatio)
    pen.textBaseline = 'middle'
    palette = getComputedStyle(canvas)
    targets = []
    for (const { name, top, bottom } of lanes) {
      box('band', 0, top, GUTTER - 10, bottom - top)
      box('line', 0, top, width, 1)
      label(name, 'ink', 12, top + 18, GUTTER - 26, 600)
    }
    pen.beginPath()
    pen.rect(GUTTER - 8, 0, width, height)
    pen.clip()
    drawAxis(height)
    for (const lane of lanes) {
      const coveredTo = new Map()
      for (const bar of lane.bars) drawBar(bar, coveredTo)
      drawTicks(lane)
      drawMarks(lane, height)
    }
    const target = targets.find(({ item }) => item === chosen)
    pen.strokeStyle = colour('ink')
    pen.lineWidth = 1.5
    pen.beginPath()
    if (target) pen.roundRect(target.x - 2, target.y - 2, target.w + 4, target.h + 4, 5)
    pen.stroke()
  }

  function redraw() {
    if (!isDue) requestAnimationFrame(draw)
    isDue = true
  }

  function showTimes(start, span) {
    span = Math.min(Math.max(span, 0.05), whole[1] - whole[0])
    left = Math.min(Math.max(start, whole[0]), whole[1] - span)
    right = left + span
    redraw()
  }

  function zoom(factor, around = chosen?.start >= left && chosen.start <= right ? chosen.start : (left + right) / 2) {
    const span = Math.max((right - left) * factor, 0.05)
    showTimes(around - ((around - left) * span) / (right - left), span)
  }

  function targetAt({ offsetX, offsetY }) {
    const distance = ({ x, w }) => Math.max(x - offsetX, offsetX - x - w, 0)
    const near = targets.filter((each) => offsetY >= each.y - 2 && offsetY <= each.y + each.h + 2 && distance(each) < 6)
    return near.reverse().sort((a, b) => distance(a) - distance(b))[0]?.item
  }

  canvas.onwheel = (event) => {
    if (event.offsetX < GUTTER) return
    event.preventDefault()
    zoom(1.002 ** event.deltaY, left + (event.offsetX - GUTTER) / scale())
  }
  canvas.onpointerdown = ({ offsetX, pointerId }) => {
    drag = { x: offsetX, left, hasMoved: false }
    canvas.setPointerCapture(pointerId)
  }
  canvas.onpointermove = (event) => {
    if (drag && (drag.hasMoved ||= Math.abs(event.offsetX - drag.x) > 3)) {
      showTimes(drag.left - (event.offsetX - drag.x) / scale(), right - left)
    } else canvas.style.cursor = targetAt(event) ? 'pointer' : 'grab'
  }
  canvas.onpointerup = canvas.onpointercancel = (event) => {
    if (event.type === 'pointerup' && !drag?.hasMoved && targetAt(event)) onPick(targetAt(event))
    drag = undefined
  }
  addEventListener('resize', redraw)
  matchMedia('(prefers-color-scheme: dark)').onchange = redraw

  return {
    zoom,
    fit: () => showTimes(from, Infinity),
    show(given) {
      lanes = []
      for (const lane of given) lanes.push(layOut(lane, lanes.at(-1)?.bottom ?? AXIS))
      draw()
    },
    choose(item) {
      chosen = item
      if (item.start > right || (item.end ?? item.start) < left) showTimes(item.start - (right - left) / 2, right - left)
      redraw()
    },
  }
}
`
