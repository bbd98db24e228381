/** The changes of a run, each put down to the hook or the stretch between two taps that made it. */
import { isProvisional } from '../frames/guards.ts'
import { changesBetween, compare, type Found } from './changes.ts'
import type { TracedRun } from './runs.ts'
import { summariseChange } from './text-diff.ts'
import type { Sighting, Span } from './trace-file.ts'
import type { Step } from './view.ts'
import { asText } from './format.ts'
import { hasWords, wordsOf } from './words.ts'

type Rewrite = Span['rewrites'][number]

export function changeSteps({ spans, lanes }: TracedRun, wasCut: boolean): Step[] {
  const rewrites = spans.flatMap((span) => span.rewrites)
  const taps = [...lanes].filter(([, frames]) => frames.length > 0)
  const steps: Step[] = []

  for (const rewrite of rewrites) {
    const { by, before, after } = rewrite
    const isSame = before.at(-1)?.digest !== undefined && before.at(-1)!.digest === after.at(-1)?.digest
    const found = isSame ? undefined : compare(before.filter(hasWords), after.filter(hasWords))
    if (!found) continue
    const step = toStep(found, by.endsWith('Tool') ? 'tools' : 'model', `${by} hook`)
    steps.push(before.length > 0 ? step : { ...step, summary: `answered "${wordsOf(after)}"` })
  }

  taps.slice(1).forEach(([lane, frames], index) => {
    const [source, seen] = taps[index]!
    let upstream = seen
    if (source === 'model') {
      const arrived = new Set(frames.map(({ id }) => id))
      const isAside = ({ side, frames }: Span): boolean => side === true && !frames.some(({ id }) => arrived.has(id))
      const aside = new Set(spans.filter(isAside).flatMap((span) => span.frames))
      const onChange = (found: Found): unknown => steps.push(toStep(found, source, 'model → hooks'))
      upstream = asRewritten(
        seen.filter((each) => !aside.has(each)),
        rewrites,
        onChange,
      )
    }
    for (const found of changesBetween(upstream, frames, wasCut)) steps.push(toStep(found, lane, `${source} → ${lane}`))
  })
  return steps
}

function toStep({ at, order, change, tool }: Found, lane: string, title: string): Step {
  return {
    kind: 'change',
    lane,
    start: at,
    order,
    title,
    summary: summariseChange(change),
    change,
    tool: tool && asText(tool),
  }
}

/** The model's lane with each reply as the hooks left it. `onChange` hears what had changed before they got it. */
function asRewritten(lane: Sighting[], rewrites: Rewrite[], onChange: (found: Found) => void): Sighting[] {
  const flow: Sighting[] = []
  const ofReplies = rewrites.filter(({ by }) => !by.endsWith('Tool'))
  for (const each of [...lane, ...ofReplies].sort((a, b) => a.order - b.order)) {
    if ('frame' in each) {
      flow.push(each)
      continue
    }
    if (each.before.length > 0) {
      const end = flow.findLastIndex(({ frame }) => frame.type === 'STEP' || frame.type === 'END')
      let start = end
      while (start > 0 && (isProvisional(flow[start - 1]!.frame) || flow[start - 1]!.frame.type === 'EVENT')) start--
      const replaced = end < 0 ? [] : flow.splice(start, end - start + 1)
      if (replaced.length > 0) changesBetween(replaced, each.before).forEach(onChange)
    }
    for (const sighting of each.after) flow.push(sighting)
  }
  return flow
}
