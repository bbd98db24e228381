/**
 * A client that stops reading stops its run, and the run keeps its place in any limiter that the agents share. So
 * while another client's run is kept waiting, the runs of a stalled client are read ahead into a bounded buffer.
 */
import Queue from 'yocto-queue'
import { superviseRun } from '../core/supervise.ts'
import type { Layer } from '../core/types.ts'
import { error } from '../frames/factories.ts'
import { isTerminal } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'
import type { Clock } from '../streams/clock.ts'
import { noop } from '../streams/signals.ts'
import { clientError } from './errors.ts'

const CHECK_MS = 500
/** A run counts as stalled, or as kept waiting, when this many checks in a row have found it so. */
const CHECKS = 2
/** Of frames as JSON. It holds the longest replies that models give. */
const MAX_UNREAD_CHARACTERS = 4 * 1024 * 1024
const TOO_SLOW = clientError(400, 'client_too_slow', 'The run was stopped, because its client fell too far behind.')

interface Watched {
  client: string
  waitsFor: 'agent' | 'client'
  /** For how many checks in a row it has waited for each. Any frame from the agent resets the agent's count. */
  checks: { agent: number; client: number }
  readAhead(): void
}

/** Gives the layer for each client's runs. */
export function createFairness(clock: Clock): (client: string) => Layer {
  const runs = new Set<Watched>()
  let callOff: (() => void) | undefined

  function check(): void {
    callOff = clock.after(CHECK_MS, check)
    for (const { checks, waitsFor } of runs) {
      checks[waitsFor]++
      checks[waitsFor === 'agent' ? 'client' : 'agent'] = 0
    }
    const waitingFor = (side: Watched['waitsFor']): Set<string> =>
      new Set([...runs].filter(({ checks }) => checks[side] >= CHECKS).map(({ client }) => client))
    const [stalled, keptWaiting] = [waitingFor('client'), waitingFor('agent')]
    for (const { client, readAhead } of runs) {
      // All of its runs, or each that is queued in the limiter would stall in its turn.
      if (stalled.has(client) && keptWaiting.size > (keptWaiting.has(client) ? 1 : 0)) readAhead()
    }
  }

  function watch(watched: Watched): void {
    const [first] = runs
    runs.add(watched)
    if (first && first.client !== watched.client) callOff ??= clock.after(CHECK_MS, check)
  }

  function forget(watched: Watched): void {
    runs.delete(watched)
    if (runs.size > 1) return
    callOff?.()
    callOff = undefined
  }

  return (client) => (agent) =>
    async function* (input, run) {
      const unread = new Queue<{ frame: Frame; size: number }>()
      let unreadSize = 0
      let mode: 'pulled' | 'ahead' | 'ended' = 'pulled'
      let wake = noop
      const watched: Watched = { client, waitsFor: 'agent', checks: { agent: 0, client: 0 }, readAhead }
      const frames = superviseRun((own) => agent(input, own), run, {
        catchErrors: true,
        onClose: () => forget(watched),
      })

      function readAhead(): void {
        if (mode !== 'pulled') return
        mode = 'ahead'
        if (watched.waitsFor === 'client') void fill()
      }

      /** Reads one frame, or all of them once it is told to read ahead. */
      async function fill(): Promise<void> {
        do {
          watched.waitsFor = 'agent'
          const { done, value: frame } = await frames.next()
          watched.waitsFor = 'client'
          watched.checks.agent = 0
          const size = mode === 'ahead' && !done ? JSON.stringify(frame).length : 0
          if (done) mode = 'ended'
          else unread.enqueue({ frame, size })
          if ((unreadSize += size) > MAX_UNREAD_CHARACTERS && !done && !isTerminal(frame)) {
            mode = 'ended'
            unread.enqueue({ frame: error(TOO_SLOW), size: 0 })
            frames.cancel(TOO_SLOW.message)
          }
          wake()
        } while (mode === 'ahead')
      }

      watch(watched)
      try {
        for (;;) {
          const next = unread.dequeue()
          if (next) {
            unreadSize -= next.size
            yield next.frame
          } else if (mode === 'pulled') await fill()
          else if (mode === 'ahead') await new Promise<void>((resolve) => (wake = resolve))
          else return
        }
      } finally {
        await frames.return()
      }
    }
}
