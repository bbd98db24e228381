import PQueue from 'p-queue'
import { isTerminal } from '../../frames/guards.ts'
import type { Frame } from '../../frames/types.ts'
import { createBoundedPushable } from '../../streams/bounded-pushable.ts'
import { assertPositive } from '../checks.ts'
import { openExchange } from '../exchange.ts'
import { superviseRun, type Supervised } from '../supervise.ts'
import type { Run } from '../types.ts'
import { usageEvents } from '../usage-frames.ts'

/** Work that yields frames, none of them terminal, and returns a value. */
export type Task<Value, Context = unknown> = (run: Run<Context>) => AsyncGenerator<Frame, Value>

export interface ParallelOptions<Value> {
  /** No limit by default. */
  concurrency?: number
  /** Says that a value settles the matter, so that the other tasks are cancelled. */
  until?(value: Value): boolean
}

/**
 * Runs tasks at once and interleaves their frames: `const values = yield* parallel(tasks, run)`.
 * No task takes the run's steering. Each waits while its frame is unread. One that was cancelled or never began may have no value.
 */
export async function* parallel<Value, Context = unknown>(
  tasks: readonly Task<Value, Context>[],
  run: Run<Context> | undefined,
  { concurrency = Infinity, until }: ParallelOptions<Value> = {},
): AsyncGenerator<Frame, (Value | undefined)[]> {
  assertPositive(concurrency, 'parallel: concurrency')
  const outlet = createBoundedPushable({ maxBufferedFrames: 0 })
  const values = tasks.map((): Value | undefined => undefined)
  const running = new Set<Supervised>()
  let isStopped = false
  let failure: { thrown: unknown } | undefined

  function stop(how: 'cancel' | 'abort', reason: unknown): void {
    isStopped = true
    for (const each of running) each[how](reason)
  }

  async function perform(task: Task<Value, Context>, index: number): Promise<void> {
    async function* open(own: Run<Context>): AsyncGenerator<Frame> {
      const value = (values[index] = yield* task(openExchange({ ...own, gate: undefined, inbox: undefined })))
      if (until?.(value)) stop('cancel', new DOMException('Another task settled the matter', 'AbortError'))
    }
    if (isStopped) return
    const frames = superviseRun(open, run)
    running.add(frames)
    try {
      for await (const frame of frames) {
        for (const each of isTerminal(frame) ? usageEvents(frame) : [frame]) if (!(await outlet.push(each))) return
      }
    } catch (thrown) {
      failure ??= { thrown }
      stop('cancel', thrown)
    } finally {
      running.delete(frames)
    }
  }

  const jobs = tasks.map((task, index) => () => perform(task, index))
  const finished = new PQueue({ concurrency }).addAll(jobs).finally(() => outlet.end())
  try {
    yield* outlet
  } finally {
    stop('abort', new DOMException('The reader left', 'AbortError'))
    await finished
  }
  if (failure) throw failure.thrown
  return values
}
