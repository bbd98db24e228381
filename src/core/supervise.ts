import type { Frame, FrameInput, Terminal } from '../frames/types.ts'
import type { Reader } from '../streams/pull.ts'
import { Supervisor } from './supervisor.ts'
import type { Run, ScopedRun } from './types.ts'

export interface SuperviseOptions {
  /** Cancels when it fires. If it has fired by the first read, nothing is opened. */
  signal?: AbortSignal
  /** How long a cancelled stage may settle, in real time. By default it has until the run's deadline for that. */
  graceMs?: number
  /** Reports a throw as an ABORT frame that carries the error. */
  catchErrors?: boolean
  /** The frames are those of many exchanges, so a terminal is not their end. */
  manyExchanges?: boolean
  /** Gives the frames that go out in place of one, or nothing if it goes out as it is. */
  replace?(frame: Frame): Frame[] | undefined
  /** Sees each frame when it is produced, which after a cancel can be before it is read. */
  onFrame?(frame: Frame): void
  /** The last frames to give in place of the terminal, itself among them. There is none after a throw or a cut. */
  ending?(terminal: Terminal | undefined): Frame[]
  /** Called once, when nothing more will be produced. */
  onClose?(): void
}

export interface Supervised extends AsyncIterableIterator<Frame> {
  /** `next` with callbacks, which hear of a frame in the tick in which it is there. */
  pull(reader: Reader): void
  /** Fires the signal, reads what the stage still has to say, with or without a reader, and ends with ABORT. */
  cancel(reason?: unknown): void
  /** Fires the signal, discards what is unread, and ends with ABORT now. */
  abort(reason?: unknown): void
  /** Puts a frame of the owner's between those of the stage. */
  emit(frame: Frame): void
  /** Ends with a terminal of the owner's, and stops the stage now. */
  end(terminal: Frame): void
  /** Fires the signal, even in the middle of a read, and waits a bounded time for the stage to clean up. */
  return(): Promise<IteratorResult<Frame>>
}

/** `superviseRun` for frames that are no part of a run. */
export function supervise(open: (signal: AbortSignal) => FrameInput, options: SuperviseOptions = {}): Supervised {
  return asPlain(superviseRun(({ signal }) => open(signal), { signal: options.signal }, options))
}

/** The same as plain functions, which a caller may take apart or copy. */
export function asPlain(frames: Supervised): Supervised {
  const supervised: Supervised = {
    ...frames,
    next: () => frames.next(),
    pull: (reader) => frames.pull(reader),
    return: () => frames.return(),
    [Symbol.asyncIterator]: () => supervised,
  }
  return supervised
}

/**
 * Runs a stage under a signal of its own, and guarantees that it can be stopped whatever it does. It stops when and as
 * the outer run does. Until then it adds nothing: it opens on the first read and never reads ahead.
 *
 * @example
 * const reply = superviseRun((own) => inner(input, own), run)
 */
export function superviseRun<Context = unknown>(
  open: (run: ScopedRun<Context>) => FrameInput,
  outer: Partial<Run<Context>> | undefined,
  options: Omit<SuperviseOptions, 'signal'> = {},
): Supervised {
  return new Supervisor(open, outer, options)
}
