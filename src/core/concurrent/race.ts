import { aborted, truncated } from '../../frames/errors.ts'
import { isProvisional, isTerminal } from '../../frames/guards.ts'
import type { Frame, Terminal } from '../../frames/types.ts'
import { onAbort } from '../../streams/signals.ts'
import { assertStages } from '../checks.ts'
import { answer, requestFrames } from '../request.ts'
import { superviseRun } from '../supervise.ts'
import type { Run, Stage } from '../types.ts'
import { usageEvents, withoutUsage } from '../usage-frames.ts'
import { parallel } from './parallel.ts'

const isOutput = (frame: Frame): boolean =>
  isProvisional(frame) || ['TOOL', 'MESSAGE', 'STEP', 'END'].includes(frame.type)

/**
 * Gives one request to several stages at once. The first to give output wins and streams on, and the
 * others are cancelled, with their usage counted. One that fails before any output drops out.
 */
export function race(...stages: Stage[]): Stage {
  assertStages(stages, 'race')
  return answer(async function* (request, run) {
    const decided = new AbortController()
    let winner: number | undefined
    let terminal: Terminal | undefined

    async function* compete(stage: Stage, index: number, task: Run): AsyncGenerator<Frame> {
      // Only the winner is the conversation, so only it counts iterations and takes steering.
      const gate = run?.gate && ((): boolean => winner !== index || run.gate!())
      const inbox = run?.inbox && { take: (last: boolean) => (winner === index ? run.inbox!.take(last) : []) }
      const reply = superviseRun((own) => stage(requestFrames(request), { ...own, gate, inbox }), task, {
        catchErrors: true,
      })
      const stopListening = onAbort(
        decided.signal,
        () => winner !== index && reply.cancel('Another stage won the race'),
      )
      try {
        for await (const frame of reply) {
          if (winner === undefined && isOutput(frame)) {
            winner = index
            terminal = undefined
            decided.abort()
          }
          if (isTerminal(frame) && (winner ?? index) === index) terminal = frame
          const passes = winner === undefined ? frame.type !== 'RESET' : winner === index
          yield* passes && !isTerminal(frame) ? [frame] : usageEvents(frame, stage.info)
        }
      } finally {
        stopListening()
      }
    }

    yield* parallel(
      stages.map((stage, index) => (own: Run) => compete(stage, index, own)),
      run,
    )
    yield run?.signal?.aborted ? aborted(run.signal) : withoutUsage(terminal ?? truncated('race'))
  })
}
