import { basename } from 'node:path'
import type { Pricing } from '../observe/prices.ts'
import { asText, clip } from './format.ts'
import { viewPart, viewRequests } from './request-views.ts'
import { runsOf, type TracedRun } from './runs.ts'
import { messagesOf } from './sent.ts'
import { tell } from './steps.ts'
import { billOf, sumBills, totalsOf } from './totals.ts'
import { modelCalls, readTrace, type Sighting } from './trace-file.ts'
import type { RunView, View } from './view.ts'
import { wordsOf } from './words.ts'

const FIRST_CHARS = 120

export function readView(path: string, pricing: Pricing | undefined): View {
  const { spans, parts, requests, end } = readTrace(path)
  const start = spans[0]?.opened.at ?? end
  const numbers = new Map(modelCalls(spans).map((span, index) => [span, index + 1]))
  const partViews = parts.map(viewPart)

  // A frame that many lanes saw is stored once.
  const frames: View['frames'] = []
  const places = new Map<string, number>()
  function placeOf({ frame, withheld }: Sighting): number {
    const json = JSON.stringify([frame, withheld])
    if (!places.has(json)) places.set(json, frames.push({ ...frame, withheld }) - 1)
    return places.get(json)!
  }

  /** The latest that the user had said when the model was first called, or else the first that the run gave. */
  function firstWords({ spans, output }: TracedRun): string {
    const models = spans.filter(({ kind }) => kind === 'model')
    const first = models.find(({ side }) => !side) ?? models[0]
    const request = requests[first?.requests[0]?.index ?? -1]
    const said = request && messagesOf(request, requests).map((id) => partViews[id]!)
    const prompt = said?.findLast(({ title }) => title === 'user')?.text ?? first?.request?.prompt
    return asText(prompt ?? wordsOf(output.slice(0, FIRST_CHARS)))
  }

  const traced = runsOf(spans)
  const bills = traced.map((run) => billOf(run, pricing))
  const runs = traced.map((run, index): RunView => {
    const story = tell(run, { end, numbers })
    const { status, problem, at } = story.outcome
    const lanes = [...story.lanes].map(([name, seen]) => ({
      name,
      times: seen.map(({ at }) => at),
      frames: seen.map(placeOf),
    }))
    const from = run.spans[0]!.opened.at
    const to = story.steps.reduce(
      (latest, step) => Math.max(latest, step.kind === 'retry' ? 0 : (step.end ?? step.start)),
      at,
    )
    const counted = { status, lanes, steps: story.steps }
    return {
      run: run.number!,
      ...counted,
      problem,
      words: clip(firstWords(run).trim(), FIRST_CHARS),
      start: from,
      end: to,
      totals: totalsOf([counted], bills[index]!, from, to),
      flow: [...run.lanes.keys()],
    }
  })

  return {
    title: basename(path),
    start,
    end,
    totals: totalsOf(runs, sumBills(bills), start, end),
    runs,
    requests: viewRequests(requests, parts, partViews),
    parts: partViews,
    frames,
  }
}
