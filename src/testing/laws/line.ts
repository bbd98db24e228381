/** One open duplex, with both of its ends, and the stage inside, in the kit's hands. */
import { connect, framesOf, toDuplexLike, type AnyDuplex } from '../../core/foreign.ts'
import { answer } from '../../core/request.ts'
import type { Stage } from '../../core/types.ts'
import { end, step, text } from '../../frames/factories.ts'
import type { Frame } from '../../frames/types.ts'
import { noop } from '../../streams/signals.ts'
import { createReader, type Reading } from '../reader.ts'
import { runIn, type Scope } from '../resources.ts'
import { eventually, STOP_MS } from '../waiting.ts'
import { leftOver } from './flow-laws.ts'

export type OpenDuplex = (stage: Stage) => AnyDuplex | Promise<AnyDuplex>

/** How the stage inside treats its first request. It answers later ones briefly. */
export type Manner = 'answers' | 'floods' | 'hangs'

export interface Line {
  /** Whether a control frame can jump the queue. One that is pulled has to wait its turn. */
  takesWrites: boolean
  /** Whether the kit's stage has been called. */
  isInside(): boolean
  hasStopped(): Promise<boolean>
  send(frames: readonly Frame[]): void
  end(error?: Error): void
  /** Reads up to a frame that is `enough`, or until there is none. STATE frames are left out. */
  read(ms: number, enough?: (frame: Frame) => boolean): Promise<{ frames: Frame[]; last: Reading }>
  /** Leaves, and says what is left over. */
  close(): Promise<string | undefined>
}

const FLOOD = 10_000

export async function openLine(open: OpenDuplex, manner: Manner, scope: Scope): Promise<Line> {
  const enter = <T>(work: () => T): T => runIn(scope, work)
  let calls = 0
  let isClosed = false
  let signal: AbortSignal | undefined

  const stage = answer(async function* (_request, run) {
    if (calls++ > 0 || manner === 'answers') return yield* [text('Hello.'), step('end'), end()]
    signal = run?.signal
    try {
      for (let left = manner === 'floods' ? FLOOD : 1; left > 0; left--) yield text('Hello ')
      await new Promise(noop)
    } finally {
      isClosed = true
    }
  })
  const opened = toDuplexLike(await enter(() => open(stage)), 'checkDuplex: what the function returns')
  const port = enter(() => connect(opened, noop))
  const reader = enter(() => createReader(framesOf(opened), enter))

  return {
    takesWrites: 'write' in opened.sink,
    isInside: () => calls > 0,
    hasStopped: () => eventually(STOP_MS, () => isClosed || signal?.aborted === true),
    send: (frames) => enter(() => frames.forEach((frame) => port.write(frame))),
    end: (error) => enter(() => port.end(error)),
    async read(ms, enough) {
      const frames: Frame[] = []
      for (let count = 0; ; count++) {
        const last = await reader.read(ms)
        if (typeof last === 'string' || 'thrown' in last || count > 2 * FLOOD) return { frames, last }
        if (last.frame.type === 'STATE') continue
        frames.push(last.frame)
        if (enough?.(last.frame)) return { frames, last }
      }
    },
    async close() {
      await reader.close(STOP_MS)
      enter(() => port.end())
      return leftOver(scope)
    },
  }
}
