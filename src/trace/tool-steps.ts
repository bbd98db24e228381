import { isToolCall, isToolResult } from '../frames/guards.ts'
import { cutSizeOf, toResultBlock } from '../frames/tool-output.ts'
import type { TracedCall } from './runs.ts'
import type { Sighting, Span } from './trace-file.ts'
import type { Step } from './view.ts'
import { asText, clip, count, duration, gap, joinFacts } from './format.ts'
import { bodyOf } from './words.ts'

const INPUT_CHARS = 200

/** `traceEnd` is when the trace ends, and so does a span that never closed. */
export function toolStep({ spans, call, result, events }: TracedCall, traceEnd: number): Step {
  const [first, last] = [spans[0], spans.at(-1)]
  const { at: start, order } = first?.opened ?? (events[0] ?? result)!
  const end = last ? (last.closed?.at ?? traceEnd) : (result?.at ?? events.at(-1)!.at)
  const waits = waitsOf(spans, end)
  const waited = waits.reduce((sum, [from, to]) => sum + to - from, 0)
  const awaited = new Set(spans.flatMap((span) => span.waits.flatMap(({ what }) => what ?? [])))
  const name = asText(first?.name ?? ((call ?? result)?.frame.content as { name?: string })?.name ?? 'tool')

  const ranWith = last?.frames.findLast(({ frame }) => isToolCall(frame)) ?? call
  const returned = last?.frames.find(({ frame }) => isToolResult(frame))
  const isAsAsked = ranWith === call || ranWith?.digest === call?.digest
  const isAsReturned = !returned || !result || returned.digest === result.digest
  const isMalformed = ranWith && isToolCall(ranWith.frame) && ranWith.frame.content.malformed !== undefined
  const input = `${isMalformed ? 'not JSON: ' : ''}${shown(ranWith)}`
  return {
    kind: 'tool',
    lane: 'tools',
    start,
    end,
    order,
    waits,
    status: statusOf(last, result),
    title: name,
    tool: name,
    callId: first?.callId,
    summary: joinFacts(
      first ? duration(end - start - waited) : 'not timed',
      waits.length > 0 && `waited ${duration(waited)} for ${[...awaited].join(' and ') || 'a decision'}`,
      clip(input, INPUT_CHARS),
      ranWith?.withheld !== undefined && call && call !== ranWith && `asked as ${clip(shown(call), INPUT_CHARS)}`,
    ),
    notes: cutNotes(result),
    sections: {
      Error: last?.error ?? '',
      [isMalformed ? 'Input, which is not JSON' : 'Input']: shown(ranWith, 2),
      'Input in the conversation': isAsAsked ? '' : shown(call, 2),
      Output: shown(result ?? returned, 2),
      'Output before hooks and stages': isAsReturned ? '' : shown(returned, 2),
    },
  }
}

function shown(each: Sighting | undefined, indent?: number): string {
  return each === undefined ? '' : each.withheld === undefined ? bodyOf(each, indent) : gap(each.withheld)
}

function statusOf(span: Span | undefined, result: Sighting | undefined): Step['status'] {
  const isError = result && isToolResult(result.frame) ? result.frame.content.isError : span?.status === 'failed'
  if (span?.cancelled && (isError || !result)) return 'cancelled'
  if (isError) return 'failed'
  return result ? undefined : !span?.closed ? 'unfinished' : span.status
}

/** Waits may overlap. The time between two spans of a call is one too. */
function waitsOf(spans: Span[], end: number): [number, number][] {
  const waits: [number, number][] = []
  spans.forEach((span, index) => {
    let open = 0
    for (const { at, what } of span.waits) {
      if (what !== undefined && open++ === 0) waits.push([at, span.closed?.at ?? end])
      else if (what === undefined && open > 0 && --open === 0) waits.at(-1)![1] = Math.min(at, end)
    }
    const next = spans[index + 1]
    if (next && span.closed) waits.push([span.closed.at, next.opened.at])
  })
  return waits
}

function cutNotes(result: Sighting | undefined): string[] {
  const size = result && isToolResult(result.frame) ? cutSizeOf(toResultBlock(result.frame.content)) : undefined
  return size === undefined ? [] : [`The result has ${count(size, 'byte')}, and the model gets only its start.`]
}
