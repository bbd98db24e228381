import PQueue from 'p-queue'
import { event } from '../../frames/factories.ts'
import { isTerminal, usageOf } from '../../frames/guards.ts'
import type { Frame, Terminal } from '../../frames/types.ts'
import { createBoundedPushable } from '../../streams/bounded-pushable.ts'
import { assertPositive } from '../checks.ts'
import { supervise, type Supervised } from '../supervise.ts'
import type { ModelInfo } from '../model-info.ts'
import type { Run } from '../types.ts'

/** Work that yields frames, none of them terminal, and returns a value. */
export type Task<Value> = (run: Run) => AsyncGenerator<Frame, Value>

export interface ParallelOptions<Value> {
  /** No limit by default. */
  concurrency?: number
  /** Says that a value settles the matter, so that the other tasks are cancelled. */
  until?(value: Value): boolean
}

/**
 * Runs tasks at once and interleaves their frames: `const values = yield* parallel(tasks, run)`.
 * Each task waits while its frame is unread. One that was cancelled or never began may have no value.
 */
export async function* parallel<Value>(
  tasks: readonly Task<Value>[],
  run: Run | undefined,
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

  async function perform(task: Task<Value>, index: number): Promise<void> {
    async function* open(signal: AbortSignal): AsyncGenerator<Frame> {
      const value = (values[index] = yield* task(beside(run, signal)))
      if (until?.(value)) stop('cancel', new DOMException('Another task settled the matter', 'AbortError'))
    }
    if (isStopped) return
    const frames = supervise(open, { signal: run?.signal })
    running.add(frames)
    try {
      for await (const frame of frames) {
        for (const each of isTerminal(frame) ? spent(frame) : [frame]) if (!(await outlet.push(each))) return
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

/** The run of work beside the conversation, which neither counts as its iterations nor takes its steering. */
export function beside(run: Run | undefined, signal: AbortSignal): Run {
  return { ...run, signal, gate: undefined, inbox: undefined }
}

/** What is left of a frame that is dropped: its usage, and who billed it. */
export function spent(frame: Frame, info?: ModelInfo): Frame<'EVENT'>[] {
  const usage = usageOf(frame)
  if (usage && frame.type === 'EVENT') return [frame]
  return usage ? [event('usage', info && { model: info.model, provider: info.provider }, usage)] : []
}

/** A terminal whose usage has been reported already. */
export function withoutUsage({ type, content }: Terminal): Terminal {
  const { usage: _, ...rest } = content ?? {}
  return { type, content: rest } as Terminal
}
