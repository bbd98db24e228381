import { systemClock } from '../streams/clock.ts'

/** Tells those who watch a duplex's inbox of new frames. It waits a turn, since an END may be right behind them. */
export interface Arrivals {
  watch(onArrival: () => void): () => void
  announce(): void
  /** The watchers are about to be told, and until then nothing counts as steering. */
  isDue(): boolean
}

export function createArrivals(): Arrivals {
  const watchers = new Set<() => void>()
  let isDue = false

  function announce(): void {
    if (isDue || watchers.size === 0) return
    isDue = true
    systemClock.after(0, () => {
      isDue = false
      watchers.forEach((each) => each())
    })
  }

  return {
    watch(onArrival) {
      watchers.add(onArrival)
      announce()
      return () => void watchers.delete(onArrival)
    },
    announce,
    isDue: () => isDue && watchers.size > 0,
  }
}
