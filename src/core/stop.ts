/** How a run was stopped, and how long its parts may take to settle. Time here is real, even under a fake clock. */
import { noop } from '../streams/signals.ts'

/** From a cancel to its deadline. */
export const SETTLE_MS = 500
/** The time for one call that ignores its signal: a tool, a model, a hook or a write. */
export const CALL_GRACE_MS = 100

export interface Stop {
  /** After `'cancel'` what is in flight may settle. After `'abort'` nobody reads on. Absent until the run is stopped. */
  readonly how: 'cancel' | 'abort' | undefined
  /** When stages that still run are left behind, on the clock of `performance.now()`. */
  readonly deadline: number | undefined
  /** Says that something is settling. Until the function that it returns is called, nothing around it gives up. */
  hold(): () => void
}

/** The stop of one supervised part of a run. A stop further out is its stop too. Every call makes several. */
export class OwnStop implements Stop {
  readonly #outer: Stop | undefined
  #how: Stop['how']
  #deadline: number | undefined
  #holds = 0
  #releasedAt: number | undefined

  constructor(outer?: Stop) {
    this.#outer = outer
  }

  get how(): Stop['how'] {
    return this.#how === 'abort' ? this.#how : (this.#outer?.how ?? this.#how)
  }

  get deadline(): number | undefined {
    return this.#deadline ?? this.#outer?.deadline
  }

  hold(): () => void {
    let isHeld = true
    this.#holds++
    return () => {
      if (!isHeld) return
      isHeld = false
      this.#holds--
      this.#releasedAt = performance.now()
    }
  }

  begin(how: 'cancel' | 'abort'): void {
    this.#how = how
    this.#deadline ??= this.#outer?.deadline ?? performance.now() + SETTLE_MS
  }

  /**
   * Calls `giveUp` at the deadline, or after `graceMs`, and returns the function that ends the wait.
   * Waits give up from the inside out, so their limits need not nest: what is stuck is left behind, and the stages
   * around it still get to report and to save. That may take a little past the deadline, and no longer.
   */
  startGrace(giveUp: () => void, graceMs?: number): () => void {
    const started = performance.now()
    const ms = graceMs ?? Math.max(CALL_GRACE_MS, (this.deadline ?? 0) - started)
    const release = this.#outer?.hold() ?? noop
    const check = (): void => {
      const now = performance.now()
      const wanted = this.#holds > 0 ? CALL_GRACE_MS : (this.#releasedAt ?? -Infinity) + CALL_GRACE_MS - now
      const more = Math.min(wanted, Math.max(started + ms, this.deadline ?? 0) + 2 * CALL_GRACE_MS - now)
      if (more > 0) timer = setTimeout(check, more)
      else giveUp()
    }
    let timer = setTimeout(check, ms)

    return () => {
      clearTimeout(timer)
      release()
    }
  }
}

/** The stop of what either of two owners may stop. An abort by one outweighs a cancel by the other. */
export function eitherStop(first: Stop, second: Stop): Stop {
  return {
    get how() {
      return second.how === 'abort' ? second.how : (first.how ?? second.how)
    },
    get deadline() {
      return first.deadline ?? second.deadline
    },
    hold() {
      const releases = [first.hold(), second.hold()]
      return () => releases.forEach((release) => release())
    },
  }
}
