import type { Frame } from '../frames/types.ts'

/** Counts model calls, each of them once, however it learns of them: from a loop, from `delegate` or from a STEP. */
export interface CallCount {
  /** Asked before a model call whose STEP will pass. It says no at the cap. `loopCap` is the asker's own limit. */
  begin(loopCap?: number): boolean
  /** The same for a call whose frames stay out of the reply, as those of `delegate` do. */
  beginAside(): boolean
  /** Sees the reply, and counts the STEP of any call that did not ask. */
  add(frame: Frame): void
}

export interface Tally {
  /** Counts a call that is about to start, or says no. */
  admit(loopCap?: number): boolean
  /** Counts a call that has been made. */
  record(): void
}

export function createCallCount({ admit, record }: Tally): CallCount {
  /** Calls that are counted, and whose STEP is still to come. */
  let awaited = 0
  let hasDelegated = false

  return {
    begin(loopCap) {
      const isAdmitted = admit(loopCap)
      if (isAdmitted) awaited++
      return isAdmitted
    },
    beginAside() {
      hasDelegated = true
      // A loop around a harness that delegates has asked for a call already, and this is that call.
      if (awaited === 0) return admit()
      awaited--
      return true
    },
    add({ type, content }) {
      if (type === 'END' || type === 'ERROR' || type === 'ABORT') awaited = 0
      else if (type !== 'STEP') return
      else if (awaited > 0) awaited--
      // A harness that answers from the work of its delegates closes with a STEP that no model made.
      else if (!hasDelegated || content.model || content.usage) record()
      hasDelegated = false
    },
  }
}
