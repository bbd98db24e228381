import { createHash, randomInt } from 'node:crypto'
import { answer, requestFrames, type ModelRequest } from '../core/request.ts'
import type { Layer } from '../core/types.ts'
import { aborted, describeError, truncated } from '../frames/errors.ts'
import { error } from '../frames/factories.ts'
import { isProvisional, isTerminal, isText } from '../frames/guards.ts'
import type { Frame, Frames } from '../frames/types.ts'
import { sleep } from '../streams/clock.ts'
import { noop } from '../streams/signals.ts'
import { toFailure } from './script.ts'
import { CONNECTION_RESET } from './scripted.ts'

const KINDS = ['cut', 'reset', 'stall', 'duplicate', 'rate_limit', 'overload'] as const

export type FaultKind = (typeof KINDS)[number]

export interface Fault {
  kind: FaultKind
  /** How many pieces of the reply come first. A shorter reply fails just before its end. */
  after: number
}

export interface FaultOptions {
  /** By default the FAULT_SEED environment variable, or else a random one. */
  seed?: number
  /** The share of model calls that fail: 0.3 by default. */
  rate?: number
  /** All of them by default. */
  kinds?: readonly FaultKind[]
}

/** As a layer it goes directly around a model. For faults on the wire, give it to a mock provider's `inject`. */
export type Faults = Layer & {
  readonly seed: number
  /** Every fault so far. */
  readonly injected: Fault[]
  /** Decides the fate of one call. */
  draw(request: ModelRequest): Fault | undefined
  /** Runs a test. If it throws, the error names the seed. */
  run<T>(test: () => T | PromiseLike<T>): Promise<T>
}

const LATEST_PIECE = 8

export const RATE_LIMITED = toFailure({ message: 'Rate limit reached', status: 429 })
export const OVERLOADED = toFailure({ message: 'Overloaded', kind: 'overloaded' })

/**
 * Seeded faults for model calls. A call's fate depends on the seed, its messages and how often they have
 * been sent, so concurrent conversations fail the same way in whatever order they run.
 */
export function faults(options: FaultOptions = {}): Faults {
  const { seed = Number(process.env.FAULT_SEED || randomInt(2 ** 31)), rate = 0.3, kinds = KINDS } = options
  if (!Number.isInteger(seed)) throw new RangeError(`faults: the seed must be a whole number, not ${seed}`)
  if (!(rate >= 0 && rate <= 1)) throw new RangeError(`faults: rate must be from 0 to 1, not ${rate}`)
  if (kinds.length === 0 || kinds.some((kind) => !KINDS.includes(kind))) {
    throw new RangeError(`faults: kinds must be some of ${KINDS.join(', ')}`)
  }
  const attempts = new Map<string, number>()
  const injected: Fault[] = []

  function draw({ messages }: ModelRequest): Fault | undefined {
    const key = createHash('sha256').update(JSON.stringify(messages)).digest('base64')
    const attempt = attempts.get(key) ?? 0
    attempts.set(key, attempt + 1)
    const dice = createHash('sha256').update(`${seed} ${attempt} ${key}`).digest()
    if (dice.readUInt32BE(0) / 2 ** 32 >= rate) return undefined
    const kind = kinds[dice.readUInt32BE(4) % kinds.length]!
    injected.push({ kind, after: kind === 'rate_limit' ? 0 : dice.readUInt32BE(8) % LATEST_PIECE })
    return injected.at(-1)
  }

  async function run<T>(test: () => T | PromiseLike<T>): Promise<T> {
    try {
      return await test()
    } catch (cause) {
      throw new Error(`${describeError(cause)}\nTo repeat these faults, use seed ${seed} (FAULT_SEED=${seed})`, {
        cause,
      })
    }
  }

  return Object.assign(faultLayer(draw), { seed, injected, draw, run })
}

const ENDINGS = {
  cut: truncated('faults').content,
  reset: CONNECTION_RESET,
  rate_limit: RATE_LIMITED,
  overload: OVERLOADED,
}

function faultLayer(draw: Faults['draw']): Layer {
  return (inner) =>
    answer(async function* (request, run) {
      const fault = draw(request)
      const call = (): Frames => inner(requestFrames(request), run)
      if (!fault) return yield* call()
      const { kind, after } = fault
      if (kind === 'duplicate') return yield* stutter(call(), after)
      let pieces = 0
      for await (const frame of kind === 'rate_limit' ? [] : call()) {
        if (frame.type === 'STEP' || frame.type === 'END' || (isProvisional(frame) && pieces++ === after)) break
        yield frame
        if (isTerminal(frame)) return // It failed by itself first.
      }
      if (kind !== 'stall') return yield error({ ...ENDINGS[kind], source: 'faults' })
      await sleep(Infinity, run?.signal).catch(noop)
      yield aborted(run!.signal)
    })
}

/** Repeats one piece of the text. An adapter makes each call once, whatever its provider repeats. */
async function* stutter(reply: Frames, after: number): AsyncGenerator<Frame> {
  let last: Frame | undefined
  let left = after + 1
  for await (const frame of reply) {
    if (last && left >= 0 && (left === 0 || !isText(frame))) {
      left = -1
      yield last
    }
    if (isText(frame)) [last, left] = [frame, left - 1]
    yield frame
  }
}
