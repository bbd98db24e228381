/** What the stages between two taps did to text, reasoning, calls, results and messages. */
import { isProvisional, isToolResult } from '../frames/guards.ts'
import { isPiece } from '../frames/pieces.ts'
import { sharedEnds } from '../testing/recording/difference.ts'
import { replyKey } from './outlines.ts'
import type { Sighting } from './trace-file.ts'
import { bodyOf, hasWords, wordsOf } from './words.ts'

const CONTEXT_CHARS = 200

/** `lead + removed + trail` became `lead + added + trail`. */
export interface Change {
  at: number
  lead: string
  removed: string
  added: string
  trail: string
  /** Some of the words are not in the trace. */
  isPartial: boolean
}

/** Whole frames that both taps saw are the fixed points, and each stretch between two of them may be a change. */
export function changesBetween(earlier: Sighting[], later: Sighting[]): Change[] {
  // A result that first appears here is the work of a tool, which has a bar of its own.
  const answered = new Set(earlier.flatMap(({ frame }) => (isToolResult(frame) ? frame.content.id : [])))
  const upstream = inQuestion(earlier, later)
  const downstream = inQuestion(later, earlier).filter(
    ({ frame }) => !isToolResult(frame) || answered.has(frame.content.id),
  )
  const positions = new Map(upstream.map(({ id }, index) => [id, index]))
  const changes: Change[] = []
  let [from, to] = [0, 0]

  for (let index = 0; index <= downstream.length; index++) {
    const each = downstream[index]
    const position = each ? (positions.get(each.id) ?? -1) : upstream.length
    if (position < from || (each && (isPiece(each.frame) || !isSame(upstream[position]!, each)))) continue
    const change = compare(
      upstream.slice(from, position).filter(hasWords),
      downstream.slice(to, index).filter(hasWords),
    )
    if (change) changes.push(change)
    from = position + 1
    to = index + 1
  }
  return changes
}

/** Leaves out the replies that were retracted, and those that the other tap saw with the same words. */
function inQuestion(sightings: Sighting[], others: Sighting[]): Sighting[] {
  const unchanged = new Set(others.flatMap((each) => replyKey(each) ?? []))
  let isLeftOut = false
  const backwards = sightings.toReversed().filter((each, index) => {
    const { frame } = each
    if (frame.type === 'STEP') isLeftOut = unchanged.has(replyKey(each)!)
    else if (frame.type === 'END') isLeftOut = false
    // Inside a retry, a failed attempt ends in an ERROR and not in a RESET.
    else if (frame.type === 'RESET' || (frame.type === 'ERROR' && index > 0)) isLeftOut = true
    return !isLeftOut || !isProvisional(frame)
  })
  return backwards.reverse()
}

/** A stage that breaks the laws may have changed the frame in place. */
function isSame(one: Sighting, other: Sighting | undefined): boolean {
  return one.id === other?.id && JSON.stringify(one.frame) === JSON.stringify(other.frame)
}

function compare(before: Sighting[], after: Sighting[]): Change | undefined {
  if (before.length === after.length && before.every((each, index) => isSame(each, after[index]))) return undefined
  const [was, is] = [wordsOf(before), wordsOf(after)]
  const isPartial = [...before, ...after].some(({ withheld }) => withheld !== undefined)
  if (was === is && !isPartial) return undefined
  const { head, tail } = was === is ? { head: 0, tail: 0 } : wholeWords(was, is)
  const [lead, trail] = [is.slice(0, head), is.slice(is.length - tail)]
  let passed = 0
  return {
    at: (after.find((each) => (passed += bodyOf(each).length) > head) ?? after.at(-1) ?? before[0])!.at,
    lead: lead.length > CONTEXT_CHARS ? `…${lead.slice(-CONTEXT_CHARS)}` : lead,
    removed: was.slice(head, was.length - tail),
    added: is.slice(head, is.length - tail),
    trail: trail.length > CONTEXT_CHARS ? `${trail.slice(0, CONTEXT_CHARS)}…` : trail,
    isPartial,
  }
}

/** The shared ends, cut back to white space so that no word is shown in halves. */
function wholeWords(was: string, is: string): { head: number; tail: number } {
  let { head, tail } = sharedEnds(was, is)
  while (head > 0 && /\S/.test(is[head - 1]!)) head--
  while (tail > 0 && /\S/.test(is.at(-tail)!)) tail--
  return { head, tail }
}
