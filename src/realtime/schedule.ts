/** The turns of a conversation, one after another: those that were asked for, and those that the server begins. */
import { cancel, duplex, end, isTerminal, superviseRun, wrap } from 'it-harness'
import type { Duplex, DuplexOptions, Frame, Frames, Layer, Run } from 'it-harness'
import Queue from 'yocto-queue'
import type { Line } from './line.ts'
import { modelOn, takeTurn, type Turn } from './turn.ts'

export interface Schedule {
  /** It has an exchange for each turn. */
  readonly turns: Duplex
  isIdle(): boolean
  add(turn: Turn): void
  use(layer: Layer): void
  /** Stops the turn under way, and one that the server was about to begin. */
  cancel(frame: Frame<'CANCEL'>): void
  /** The user has begun to speak. */
  bargeIn(): void
}

export function createSchedule(line: Line, options: DuplexOptions, onTurnOver: () => void): Schedule {
  const waiting = new Queue<Turn>()
  const unfinished = new Set<Turn>()
  const turns = duplex((_input, run) => begin(waiting.dequeue()!, run!), options)
  let stage = modelOn(line)

  function begin(turn: Turn, run: Run): Frames {
    function finish(): void {
      if (unfinished.delete(turn)) queueMicrotask(onTurnOver)
    }

    // A supervisor would not open a turn that was cancelled while it waited, and its messages would be lost.
    if (run.signal.aborted) {
      finish()
      return takeTurn(line, stage, turn, run)
    }
    const onFrame = (frame: Frame): void => (isTerminal(frame) ? finish() : undefined)
    return superviseRun((own) => takeTurn(line, stage, turn, own), run, { onFrame, onClose: finish })
  }

  const schedule: Schedule = {
    turns,
    isIdle: () => unfinished.size === 0,
    add(turn) {
      unfinished.add(turn)
      waiting.enqueue(turn)
      turns.sink.write(end())
    },
    use(layer) {
      stage = wrap(stage, layer)
      line.isLayered = true
      line.configure()
    },
    cancel(frame) {
      line.speech.isDue = false
      line.decline()
      turns.sink.write(frame)
    },
    bargeIn() {
      const [current] = unfinished
      // Speech that the server finds before it answers a commit is that turn's own.
      if (!current?.hasCommit || line.speech.commits === 0) schedule.cancel(cancel('The user began to speak'))
    },
  }
  return schedule
}
