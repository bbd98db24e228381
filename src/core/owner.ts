/** The lifecycle itself. `createLifecycleWrapper` shows it as a duplex, and `start` as a handle. */
import { isParam } from '../frames/guards.ts'
import type { Frame, LifecycleState } from '../frames/types.ts'
import { createCallCount } from './call-count.ts'
import { isCount } from './checks.ts'
import { withScope } from './scope.ts'
import type { Run, ScopedRun } from './types.ts'

export interface OwnerOptions {
  /** The most model calls of a run, those of `delegate` included. A `maxIterations` PARAM changes it. */
  maxIterations?: number
  /** Hears each count from the cap on. */
  onMaxIterations?(state: LifecycleState): void
  onAbort?(reason: string): void
}

export interface Owner {
  getState(): LifecycleState
  isMaxIterations(): boolean
  /** Starts a run and its count by hand. From then on, nothing else sets the count back. */
  startRun(): void
  incrementIteration(): void
  /** A request has come: it starts a run, unless one is under way. */
  beginExchange(): void
  /** The run to give the stage, with the gate and the count. */
  own<Context>(run: Run<Context> | undefined): ScopedRun<Context>
  /** Sees a frame on its way in. It throws for a cap that is no count. */
  seeInput(frame: Frame): void
  /** Sees a frame on its way out. */
  seeOutput(frame: Frame): void
  /** Sets the flags, calls `fire` and then calls back. It says whether this was the first stop. */
  markAborted(reason: string, fire?: () => void): boolean
  /** The reply has ended without a terminal. */
  markIdle(): void
}

export interface OwnerEvents {
  onChange?(state: LifecycleState): void
  /** A callback threw. */
  onFailure(thrown: unknown): void
}

function assertCap(value: unknown): asserts value is number {
  if (isCount(value)) return
  throw new RangeError(`maxIterations must be a whole number, not ${JSON.stringify(value)}`)
}

/** With no `maxIterations` it only counts, and shows the cap of the loop inside. */
export function createOwner(options: OwnerOptions, { onChange, onFailure }: OwnerEvents): Owner {
  const { maxIterations = Infinity } = options
  const hasCap = options.maxIterations !== undefined
  assertCap(maxIterations)
  const state: LifecycleState = { iteration: 0, running: false, aborted: false, completed: false, maxIterations }
  /** Two tallies of the same calls, so the count is the higher one and never their sum. */
  let tallies = { seen: 0, byHand: 0 }
  let isStartedByHand = false
  /** The last exchange ended in tool calls, so the next one belongs to the same run. */
  let isMidRun = false

  const getState = (): LifecycleState => ({ ...state })
  const isMaxIterations = (): boolean => state.iteration >= state.maxIterations

  function update(change: Partial<LifecycleState>): void {
    Object.assign(state, change)
    onChange?.(getState())
  }

  function startOver(): void {
    tallies = { seen: 0, byHand: 0 }
    update({ running: true, aborted: false, completed: false, iteration: 0 })
  }

  function tally(which: keyof typeof tallies, count = tallies[which] + 1): void {
    tallies[which] = count
    if (count <= state.iteration) return
    update({ iteration: count })
    if (!isMaxIterations()) return
    try {
      options.onMaxIterations?.(getState())
    } catch (thrown) {
      onFailure(thrown)
    }
  }

  const count = createCallCount({
    admit(loopCap) {
      if (!hasCap && loopCap !== undefined) state.maxIterations = loopCap
      // A count by hand that is one ahead was made for this very call.
      const next = tallies.byHand === tallies.seen + 1 ? tallies.byHand : state.iteration + 1
      if (state.aborted || (hasCap && next > state.maxIterations)) return false
      tally('seen', next)
      return true
    },
    record: () => tally('seen'),
  })
  const gate = hasCap ? { gate: () => count.begin() } : {}

  return {
    getState,
    isMaxIterations,
    startRun() {
      isStartedByHand = true
      startOver()
    },
    incrementIteration: () => tally('byHand'),
    beginExchange() {
      if (state.running || state.aborted) return
      if (isMidRun || isStartedByHand) update({ running: true })
      else startOver()
    },
    own: (run) => withScope({ ...run, ...gate }, () => ({ count })),
    seeInput(frame) {
      if (!hasCap || !frame?.content || !isParam(frame, 'maxIterations')) return
      assertCap(frame.content.value)
      update({ maxIterations: frame.content.value })
    },
    seeOutput(frame) {
      count.add(frame)
      if (frame.type !== 'END' && frame.type !== 'ERROR') return
      isMidRun = frame.type === 'END' && ['tool_use', 'pause'].includes(frame.content?.reason)
      update({ running: false, completed: state.completed || frame.type === 'ERROR' })
    },
    markAborted(reason, fire) {
      if (state.aborted) return false
      update({ aborted: true, running: false })
      fire?.()
      try {
        options.onAbort?.(reason)
      } catch {
        // The run is stopping already, and nothing may keep it from that.
      }
      return true
    },
    markIdle: () => void (state.running = false),
  }
}
