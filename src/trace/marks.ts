import { isTerminal } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'
import { errorIn, isFailure, isRetried, retryStep } from './model-steps.ts'
import { endingOf } from './outcome.ts'
import type { Sighting } from './trace-file.ts'
import type { Step } from './view.ts'
import { asText, clip, joinFacts } from './format.ts'
import { wordsOf } from './words.ts'

const SUMMARY_CHARS = 1000

/** The events that tell of a change to the request, and the others that are worth a step. */
const ABOUT_REQUEST = /^(repair|attachment_omitted|compaction)$/
const NOTABLE = /^(cache\.hit|result_replayed|reply\.hosted_(call|result))$|\.(error|failed)$/

/** Retries, terminals, steering and events. One that is about a request is also noted on the call that sent it. */
export function marksOf(output: Sighting[], lane: string, models: Step[], modelLane: string): Step[] {
  const steps: Step[] = []
  output.forEach((each, index) => {
    const { frame, at: start, order } = each
    const mark = (title: string, summary: string): Step => {
      const sections = { [frame.type]: asText(frame.content, 2) }
      return steps[steps.push({ kind: 'event', lane, start, order, title, summary, sections }) - 1]!
    }
    if (isFailure(frame) && isRetried(frame, output[index + 1]?.frame)) steps.push(retryStep(frame, each, modelLane))
    else if (isTerminal(frame)) {
      const { status } = endingOf(frame)
      const why = errorIn(frame)?.message ?? (frame.content as { reason?: string }).reason
      const step = mark(
        'end',
        joinFacts(
          frame.type,
          asText(why),
          status === 'stopped' && asText((frame.content as { detail?: string }).detail),
        ),
      )
      Object.assign(step, { kind: 'end', status: status === 'ok' ? undefined : status })
    } else if (frame.type === 'MESSAGE' && models.length > 0) mark('message', clip(wordsOf([each]), SUMMARY_CHARS))
    else if (frame.type === 'RESET' && frame.content.reason !== 'hook') {
      mark('retracted', joinFacts(asText(frame.content.reason), asText(frame.content.error?.message)))
    } else if (frame.type === 'EVENT') {
      const name = asText(frame.content.name)
      if (!ABOUT_REQUEST.test(name) && !NOTABLE.test(name)) return
      const { summary } = mark(name, describeEvent(frame))
      if (!ABOUT_REQUEST.test(name)) return
      // It comes before the call, or just before its first output.
      const during = models.findLast((step) => step.order < order)
      const isRefused = during?.status === 'failed' && during.firstToken === undefined
      const isEarly = during && !hasSpoken(output, index, during) && !(name === 'repair' && isRefused)
      const call = isEarly ? during : models.find((step) => step.order > order)
      if (call) (call.notes ??= []).push(`${name}: ${summary}`)
    }
  })
  return steps
}

function hasSpoken(output: Sighting[], index: number, call: Step): boolean {
  for (let at = index - 1; at >= 0 && output[at]!.order > call.order; at--)
    if (output[at]!.frame.type !== 'EVENT') return true
  return false
}

function describeEvent({ content: { data } }: Frame<'EVENT'>): string {
  const { message } = Object(data) as { message?: unknown }
  return clip(asText(message ?? data), SUMMARY_CHARS)
}
