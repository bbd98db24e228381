/** A run that goes on while pages come and go. Its frames wait in a bounded buffer, for any number of readers. */
import { createHarnessErrorFrame } from '../../frames/errors.ts'
import { error } from '../../frames/factories.ts'
import { isTerminal, isToolResult, usageOf } from '../../frames/guards.ts'
import type { ErrorContent, Frame, Frames, Terminal } from '../../frames/types.ts'
import type { Clock } from '../../streams/clock.ts'
import { noop, onAbort } from '../../streams/signals.ts'
import { clientError, toClientError } from '../errors.ts'
import { failureOf } from '../views.ts'
import { compact } from './compact.ts'

/** The reason of a cancel that a person asked for. It is the only one that a page is told of as a Stop. */
export const USER_STOP = 'The user stopped the answer.'

export const INTERRUPTED = clientError(503, 'interrupted', 'The answer was interrupted before it had finished.')
const ABANDONED = clientError(504, 'abandoned', 'The answer was ended, because no page came back for it.')
const TOO_LONG = clientError(500, 'answer_too_long', 'The answer was ended, because it grew too long.')
const NOT_SAVED = clientError(500, 'storage', 'The answer could not be saved.')

export interface RunSource {
  /** From the run's first. They throw if the run cannot be followed, which says nothing of the run. */
  frames: Frames
  cancel(reason: string): Promise<unknown>
  /** The run outlives this process, and other hosts may be following it. */
  isDurable?: boolean
}

export interface LiveOptions {
  /** Turns the run's frames into those that its user may see. */
  show(frames: Frames): Frames
  save(frames: Frame[]): Promise<void>
  report(error: ErrorContent): void
  maxCharacters: number
  abandonAfterMs: number
  clock: Clock
}

export interface LiveRun {
  readonly id: string
  /** All that it has shown so far. The terminal is among them only once the run is saved. */
  frames(): Frame[]
  /** Those, and then each as it comes, until the terminal or the signal. */
  follow(signal: AbortSignal): Frames
  stop(): Promise<unknown>
  /** Never rejects. It gives false if the run could not be followed to its end, and may be going on. */
  ended: Promise<boolean>
}

export function goLive(id: string, source: RunSource, options: LiveOptions): LiveRun {
  const { report, clock } = options
  const buffer: Frame[] = []
  const waiting = new Set<() => void>()
  let size = 0
  let saved = 0
  let saving: Promise<boolean> = Promise.resolve(true)
  let readers = 0
  let isOver = false
  /** The run could not be followed to its end, and may be going on. */
  let isCut = false
  let callOffAbandon = noop
  /** Why the server itself stopped the run. */
  let ending: ErrorContent | undefined

  function endWith(cause: ErrorContent): void {
    if (ending) return
    ending = cause
    source.cancel(cause.message).catch(reportThrown)
  }

  function reportThrown(thrown: unknown): ErrorContent {
    const { content } = createHarnessErrorFrame(thrown)
    report(content)
    return content
  }

  function countReaders(change: number): void {
    readers += change
    callOffAbandon()
    if (readers > 0 || isOver || source.isDurable) return
    callOffAbandon = clock.after(options.abandonAfterMs, () => endWith(ABANDONED))
  }

  /** The run does not wait for a write. After one has failed none follows, to leave no gap. */
  function save(...last: Frame[]): Promise<boolean> {
    const frames = compact([...buffer.slice(saved), ...last])
    saved = buffer.length
    const write = (): Promise<boolean> =>
      options.save(frames).then(
        () => true,
        (thrown) => (reportThrown(thrown), false),
      )
    return (saving = saving.then((isWhole) => isWhole && write()))
  }

  function publish(frame: Frame): void {
    buffer.push(frame)
    for (const wake of waiting) wake()
  }

  function hasRoom(frame: Frame): boolean {
    try {
      size += JSON.stringify(frame).length
    } catch (thrown) {
      endWith(createHarnessErrorFrame(thrown).content)
      return false
    }
    if (size > options.maxCharacters) endWith(TOO_LONG)
    return size <= options.maxCharacters
  }

  async function* withCauses(): AsyncGenerator<Frame> {
    for await (const frame of source.frames) {
      if (!isTerminal(frame)) {
        yield frame
        continue
      }
      const isUnasked = frame.type === 'ABORT' && frame.content?.reason !== USER_STOP
      const failure = failureOf(frame) ?? ending ?? (isUnasked ? INTERRUPTED : undefined)
      if (failure) report(failure)
      return yield failure ? error({ ...failure, usage: usageOf(frame) }) : frame
    }
  }

  async function pump(): Promise<boolean> {
    let terminal: Terminal | undefined
    try {
      for await (const frame of options.show(withCauses())) {
        if (isTerminal(frame)) terminal = frame
        else if (hasRoom(frame)) {
          publish(frame)
          // What a process has in memory alone is lost with it, so each finished step is saved.
          if (!source.isDurable && (frame.type === 'STEP' || isToolResult(frame))) void save()
        }
      }
      if (!(await save(terminal!))) terminal = error(NOT_SAVED)
    } catch (thrown) {
      terminal = error(toClientError(reportThrown(thrown)))
      isCut = source.isDurable === true
    }
    isOver = true
    callOffAbandon()
    publish(terminal!)
    return !isCut
  }

  function follow(signal: AbortSignal): Frames {
    let wake = noop
    let hasLeft = false
    const onFrame = (): void => wake()

    function leave(): void {
      if (hasLeft) return
      hasLeft = true
      waiting.delete(onFrame)
      countReaders(-1)
      wake()
    }

    countReaders(1)
    waiting.add(onFrame)
    const stopListening = onAbort(signal, leave)
    return (async function* () {
      try {
        let at = buffer.length
        yield* compact(buffer)
        while (!hasLeft && !(isOver && at === buffer.length)) {
          // To the page this is a lost connection, after which it attaches again. It is no failure of the run.
          if (isCut) throw new Error('The run cannot be followed from this host')
          if (at < buffer.length) yield buffer[at++]!
          else await new Promise<void>((resolve) => (wake = resolve))
        }
      } finally {
        stopListening()
        leave()
      }
    })()
  }

  countReaders(0)
  return { id, frames: () => compact(buffer), follow, stop: () => source.cancel(USER_STOP), ended: pump() }
}
