import { assertFunction } from '../core/checks.ts'
import { followText } from '../core/follow-text.ts'
import type { Stage } from '../core/types.ts'
import { end, text } from '../frames/factories.ts'
import { collect, type Result } from '../frames/fold.ts'
import { endsOutput, isProvisional, isTerminal, isText, usageOf } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'
import { consult, type Guard } from './verdict.ts'

/**
 * A stage that holds each reply of a model until the guard has passed it, so replies do not stream.
 * A stop ends the run with the reason `'blocked'`: nothing of that reply is shown or stored, and its calls do not run.
 * A reply whose words it changes loses its AUDIO, which would say the old ones.
 *
 * @example
 * agent({ model, stages: [guardOutput((text) => ({ rewrite: text.replaceAll('Acme', 'ACME') }))] })
 */
export function guardOutput(guard: Guard<Pick<Result, 'reasoning' | 'toolCalls'>>): Stage {
  assertFunction(guard, 'guardOutput: the guard')

  return async function* (input, run) {
    const follower = followText()
    const follow = (frames: Frame[]): Frame[] => frames.flatMap((frame) => follower.write(frame) ?? frame)
    let held: Frame[] = []
    const withoutOutput = (): Frame[] => held.filter((frame) => !isProvisional(frame))

    /** Yields what may leave of the reply that `last` completes, and says whether the run goes on. */
    async function* judge(last?: Frame): AsyncGenerator<Frame, boolean> {
      const { text: words, reasoning, toolCalls } = await collect([...held, end()])
      const verdict = await consult(guard, words, { reasoning, toolCalls, signal: run?.signal })
      if (typeof verdict === 'string') {
        const unspoken = held.filter(({ type }) => type !== 'AUDIO')
        yield* follow(verdict === words ? held : withText(unspoken, verdict))
        return true
      }
      const usage = last && usageOf(last)
      const billed = last?.type === 'STEP' ? last.content : usage && { usage }
      yield* follow([...withoutOutput(), { type: 'STEP', content: { ...billed, reason: 'blocked' } }, verdict])
      return false
    }

    for await (const frame of input) {
      follower.read(frame)
      if (isProvisional(frame) || (held.length > 0 && !endsOutput(frame))) {
        held.push(frame)
        continue
      }
      // A reply that was retracted or cut short is never judged, so it is never shown.
      if (frame.type === 'RESET' || (isTerminal(frame) && frame.type !== 'END')) yield* withoutOutput()
      else if (held.length > 0 && !(yield* judge(frame))) return
      held = []
      yield* follow([frame])
    }
    if (held.length > 0) yield* judge()
    yield* follower.end()
  }
}

/** The new text is dealt out over the places of the old, so that the frames between them keep theirs. */
function withText(reply: Frame[], words: string): Frame[] {
  const last = reply.findLastIndex(isText)
  if (last < 0) return [...reply, text(words)]
  const characters = Array.from(words)
  let used = 0
  return reply.flatMap((frame, at): Frame[] => {
    if (!isText(frame)) return [frame]
    const piece = characters.slice(used, (used += at === last ? Infinity : frame.content.text.length)).join('')
    return piece === '' ? [] : [text(piece)]
  })
}
