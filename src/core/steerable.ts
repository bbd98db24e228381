import { step } from '../frames/factories.ts'
import { isProvisional, isTerminal } from '../frames/guards.ts'
import type { Frame, FrameInput, Terminal } from '../frames/types.ts'
import { followText } from './follow-text.ts'
import { promptFrames, readSteering, type Prompt } from './request.ts'
import { asPlain, superviseRun, type Supervised, type SuperviseOptions } from './supervise.ts'
import type { Inbox, Run, ScopedRun } from './types.ts'

export interface Steerable extends Supervised {
  /** Adds words, a message or a PARAM before the next model call. False means that the run is already ending. */
  steer(input: Prompt): boolean
}

/**
 * Supervises a stage under a signal and an inbox of its own. Those of the outer run still reach it.
 * Steering that the stage never takes goes out as MESSAGE frames before the terminal, so that the result holds it.
 * No citation leaves with words that the reply lacks, whichever stage has changed them.
 */
export function steerable<Context = unknown>(
  open: (run: ScopedRun<Context>) => FrameInput,
  outer: Partial<Run<Context>> | undefined,
  options: Omit<SuperviseOptions, 'signal' | 'ending' | 'replace'> = {},
): Steerable {
  const waiting: Frame[] = []
  const watchers = new Set<() => void>()
  const words = followText()
  let accepting = true
  let over = false
  let hasDraft = false
  let ownSignal: AbortSignal | undefined

  const inbox: Inbox = {
    async take(last) {
      const fromOutside = outer?.inbox ? await outer.inbox.take(last && waiting.length === 0) : []
      const taken = [...fromOutside, ...waiting.splice(0)]
      accepting = !last || taken.length > 0
      return taken
    },
    watch(onArrival) {
      const stopWatching = outer?.inbox?.watch?.(onArrival)
      watchers.add(onArrival)
      return () => (stopWatching?.(), void watchers.delete(onArrival))
    },
  }

  const frames = superviseRun((run) => ((ownSignal = run.signal), open({ ...run, inbox })), outer, {
    ...options,
    replace: words.write,
    onFrame(frame) {
      over ||= isTerminal(frame)
      hasDraft = isProvisional(frame) || (hasDraft && frame.type !== 'STEP' && frame.type !== 'RESET')
      options.onFrame?.(frame)
    },
    ending(terminal) {
      over = true
      return [...words.end(), ...withUntaken(waiting.splice(0), terminal, hasDraft)]
    },
    onClose() {
      over = true
      options.onClose?.()
    },
  })

  function steer(input: Prompt): boolean {
    if (!accepting || over || ownSignal?.aborted || outer?.signal?.aborted) return false
    waiting.push(...promptFrames(input))
    watchers.forEach((each) => each())
    return true
  }

  return Object.assign(asPlain(frames), { steer })
}

/** The end of a reply, with the steering that no model got. */
export function withUntaken(steering: Frame[], terminal: Terminal | undefined, hasDraft: boolean): Frame[] {
  const echoes = readSteering(steering).request.messages.map((content): Frame => ({ type: 'MESSAGE', content }))
  if (!terminal) return echoes
  if (echoes.length === 0 || terminal.type !== 'END') return [...echoes, terminal]
  // A message closes the calls that were pending, and would mark output that no STEP made final as interrupted.
  const { pending: _, ...content } = terminal.content ?? { reason: 'end' }
  return [...(hasDraft ? [step(content.reason)] : []), ...echoes, { type: 'END', content }]
}
