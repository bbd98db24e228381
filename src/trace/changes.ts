/** What the stages between two taps did to text, reasoning, calls, results and messages. */
import { isProvisional, isTerminal, isToolResult } from '../frames/guards.ts'
import { isPiece } from '../frames/pieces.ts'
import { endsReply } from './outlines.ts'
import { diffText } from './text-diff.ts'
import type { Moment, Sighting } from './trace-file.ts'
import type { Change } from './view.ts'
import { bodyOf, hasWords, wordsOf } from './words.ts'

export interface Found extends Moment {
  change: Change
  /** The tool whose call or result changed. */
  tool?: string
}

/** The output of one attempt at a model call, and the frame that ended it. */
interface Reply {
  frames: Sighting[]
  last?: Sighting
}

/**
 * Whole frames that both taps saw are the fixed points, and each stretch between two of them may be a change.
 * `wasCut` says that the run broke off, so that its last words may never have reached the later tap.
 */
export function changesBetween(earlier: Sighting[], later: Sighting[], wasCut = false): Found[] {
  const leftOut = notInQuestion(earlier, later, wasCut)
  // A result that first appears here is the work of a tool, and a message is steering. Each is a step of its own.
  const answered = new Set(earlier.flatMap(({ frame }) => (isToolResult(frame) ? frame.content.id : [])))
  const hasMessages = earlier.some(({ frame }) => frame.type === 'MESSAGE')
  const isNew = ({ frame }: Sighting): boolean =>
    isToolResult(frame) ? !answered.has(frame.content.id) : frame.type === 'MESSAGE' && !hasMessages
  const upstream = earlier.filter((each) => !leftOut.has(each))
  const downstream = later.filter((each) => !leftOut.has(each) && !isNew(each))
  const positions = new Map(upstream.map(({ id }, index) => [id, index]))
  const changes: Found[] = []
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

function repliesOf(sightings: Sighting[]): Reply[] {
  const replies: Reply[] = []
  let open: Reply | undefined
  for (const each of sightings) {
    if (isProvisional(each.frame)) {
      if (!open) replies.push((open = { frames: [] }))
      open.frames.push(each)
    } else if (open && endsReply(each.frame)) {
      open.last = each
      open = undefined
    }
  }
  return replies
}

/** The frames of replies that were retracted or cut off, and of those that both taps saw with the same words. */
function notInQuestion(earlier: Sighting[], later: Sighting[], wasCut: boolean): Set<Sighting> {
  const [upstream, downstream] = [repliesOf(earlier), repliesOf(later)]
  const out = new Set<Reply>()
  for (const [lane, replies] of [
    [earlier, upstream],
    [later, downstream],
  ] as const) {
    for (const reply of replies) {
      // Inside a retry, a failed attempt ends in an ERROR and not in a RESET.
      const type = reply.last?.frame.type
      if (type === 'RESET' || (type === 'ERROR' && reply.last !== lane.at(-1))) out.add(reply)
    }
  }

  // A layer between the taps may retract a reply that ended well, or with the earlier tap's last frame.
  let [next, finalAt] = [0, 0]
  for (const { frame, order } of later) {
    if (frame.type === 'STEP') finalAt = order
    if (frame.type !== 'RESET' || frame.content.reason === 'hook') continue
    while (upstream[next] && upstream[next]!.frames[0]!.order < order) next++
    const reply = upstream[next - 1]
    if (reply && reply.frames[0]!.order > finalAt && (reply.last?.order ?? 0) < order) out.add(reply)
  }
  if (wasCut && ![earlier, later].every((lane) => lane.length > 0 && isTerminal(lane.at(-1)!.frame))) {
    for (const reply of [...upstream, ...downstream]) if (reply.frames[0]!.order > finalAt) out.add(reply)
  }

  const unmatched = new Map<string | undefined, Reply[]>()
  for (const reply of upstream.toReversed()) {
    const digest = reply.last?.digest
    if (digest && !out.has(reply) && !unmatched.get(digest)?.push(reply)) unmatched.set(digest, [reply])
  }
  for (const reply of downstream) {
    const same = out.has(reply) ? undefined : unmatched.get(reply.last?.digest)?.pop()
    if (same) out.add(same).add(reply)
  }
  return new Set([...out].flatMap(({ frames }) => frames))
}

/** A stage that breaks the laws may have changed the frame in place. */
function isSame(one: Sighting, other: Sighting | undefined): boolean {
  if (one.frame.type === 'TOOL' && one.digest) return one.digest === other?.digest
  if (one.id !== other?.id) return false
  return (one.withheld ?? other.withheld) !== undefined || JSON.stringify(one.frame) === JSON.stringify(other.frame)
}

/** How some frames with words differ from others, if they do. */
export function compare(before: Sighting[], after: Sighting[]): Found | undefined {
  if (before.length === after.length && before.every((each, index) => isSame(each, after[index]))) return undefined
  const [was, is] = [wordsOf(before), wordsOf(after)]
  if (was === is && [...before, ...after].every(({ withheld }) => withheld === undefined)) return undefined
  const change = was === is ? { edits: [{ lead: '', removed: was, added: is }], trail: '' } : diffText(was, is)
  let [head, passed] = [0, 0]
  while (head < is.length && was[head] === is[head]) head++
  const { at, order, frame } = (after.find((each) => (passed += bodyOf(each).length) > head) ??
    after.at(-1) ??
    before[0])!
  return { at, order, change, tool: frame.type === 'TOOL' ? frame.content.name : undefined }
}
