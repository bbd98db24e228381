/** Law 10. */
import { isToolCall } from '../../frames/guards.ts'
import type { Frame } from '../../frames/types.ts'
import { showFrame } from '../show.ts'

/** A transform answers for what it does to calls, but not for leaving some out, or for a faulty input. */
export function toolProblem(output: Frame[], input: Frame[], answers: boolean): string | undefined {
  if (!answers && input.some(({ type }) => type === 'TOOL') && findProblem(input, [], true)) return undefined
  return findProblem(
    output,
    input.flatMap(answers ? callsInHistory : (frame) => (isToolCall(frame) ? frame.content.id : [])),
    answers,
  )
}

function callsInHistory({ type, content }: Frame): string[] {
  if (type !== 'MESSAGE' || content.role !== 'assistant') return []
  return content.content.flatMap((block) => (block.type === 'tool_call' ? block.id : []))
}

function findProblem(frames: Frame[], known: string[], isWhole: boolean): string | undefined {
  const calls = new Map<string, 'started' | 'drafted' | 'retracted' | 'open' | 'answered'>()
  const those = (state: string): string[] => [...calls.keys()].filter((id) => calls.get(id) === state)

  for (const frame of frames) {
    const { type, content } = frame
    if (type === 'TOOL') {
      const { id, name, phase } = content
      const state = calls.get(id)
      if (phase === 'input') calls.set(id, state && state !== 'retracted' ? state : 'started')
      else if (phase === 'call') {
        const isComplete =
          typeof id === 'string' && id && typeof name === 'string' && name && content.input !== undefined
        if (!isComplete) return `A call needs an id, a name and an input: ${showFrame(frame)}.`
        if (typeof content.input === 'string' && /^\s*\{/.test(content.input) && content.malformed === undefined)
          return `A call's input is still JSON text, and must be parsed: ${showFrame(frame)}.`
        if (state && state !== 'started' && state !== 'retracted') return `Two calls have the id ${id}.`
        calls.set(id, 'drafted')
      } else {
        if (state === 'answered') return `The call ${id} got two results.`
        if (state === 'retracted') return `The call ${id} got a result, though a RESET had retracted it.`
        if (state === 'started' || (!state && !known.includes(id))) return `The result for ${id} answers no call.`
        calls.set(id, 'answered')
      }
    } else if (type === 'RESET') {
      for (const id of [...those('started'), ...those('drafted')]) calls.set(id, 'retracted')
    } else if (isWhole && (type === 'STEP' || type === 'END')) {
      const [unfinished] = those('started')
      // A reply that hits its limit, or is refused, may stop inside a call.
      if (unfinished && ['end', 'tool_use'].includes(content?.reason))
        return `The call ${unfinished} never became complete.`
      for (const id of those('started')) calls.delete(id)
      const pending = type === 'END' ? content?.pending : []
      const lost = Array.isArray(pending) && those('open').find((id) => !pending.some((call) => call?.id === id))
      if (lost) return `The call ${lost} got no result, and was not returned as pending.`
    }
    if (type === 'STEP') for (const id of those('drafted')) calls.set(id, 'open')
  }
}
