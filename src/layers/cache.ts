import { assertCalled, assertFunction, assertPositive } from '../core/checks.ts'
import { answer, forward, requestFrames } from '../core/request.ts'
import type { Layer } from '../core/types.ts'
import { aborted, describeError } from '../frames/errors.ts'
import { privateEvent } from '../frames/events.ts'
import { event } from '../frames/factories.ts'
import { createFold, type Result } from '../frames/fold.ts'
import { usageOf } from '../frames/guards.ts'
import type { AssistantBlock } from '../frames/messages.ts'
import { FrameType, type Frame, type FrameContent } from '../frames/types.ts'
import { clientOf, notesFor } from '../parts/scope-keys.ts'
import { systemClock, type Clock } from '../streams/clock.ts'
import { raceSignal } from '../streams/signals.ts'
import { cacheKey, decodeEntry, encodeEntry, entryFrames } from './cache-entry.ts'
import { hasContent } from './escalation.ts'
import { assertAtLeastOne } from './shared.ts'

/** A Map is one, and so is a Redis or Keyv client. */
export interface CacheStore {
  get(key: string): string | null | undefined | Promise<string | null | undefined>
  set(key: string, value: string): unknown
}

export interface ResponseCacheOptions {
  /** By default each wrapped model has its own, in memory. */
  store?: CacheStore
  /** The size of the default store: 1,000 replies. The least recently used leaves first. */
  maxEntries?: number
  /** How long a reply is used: for ever by default. */
  ttlMs?: number
  /** Keeps apart, in one store, models that have the same name and differ in their options. */
  namespace?: string
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
}

/**
 * Answers a request that it has seen before with the same reply. Only a whole, successful reply is stored.
 * A store that fails is reported in a `cache.error` EVENT, and the model is called as if there were no cache.
 *
 * @example
 * const cached = wrap(model, responseCache({ ttlMs: 3_600_000 }))
 */
export function responseCache(options: ResponseCacheOptions = {}): Layer {
  assertCalled(options, 'responseCache')
  const { maxEntries = 1000, ttlMs = Infinity, namespace, clock = systemClock } = options
  assertAtLeastOne(maxEntries, 'responseCache: maxEntries')
  assertPositive(ttlMs, 'responseCache: ttlMs')

  return (inner) => {
    const store = options.store ?? memoryStore(maxEntries)
    for (const method of ['get', 'set'] as const) assertFunction(store[method], `responseCache: store.${method}`)
    if (options.store && !inner.info && namespace === undefined) {
      throw new TypeError('responseCache: this model has no name to keep it apart in the store. Give a namespace.')
    }
    const scope = [namespace, inner.info?.provider, inner.info?.model]

    async function lookUp(key: string): Promise<Frame[] | undefined> {
      const stored = await store.get(key)
      const entry = stored === undefined || stored === null ? undefined : decodeEntry(stored)
      return entry && clock.now() - entry.storedAt < ttlMs ? [event('cache.hit'), ...entryFrames(entry)] : undefined
    }

    return answer(async function* (request, run) {
      // Outside `history` the conversation is still to come, and the key would not hold it.
      const { session, notes = notesFor(request, run) } = request.params
      if (session !== undefined && notes === undefined) return yield* inner(requestFrames(request), run)

      const signal = run?.signal
      const client = clientOf(request, run)
      const key = cacheKey(
        scope,
        client === undefined ? request : { ...request, params: { ...request.params, client } },
      )
      const hit = yield* tolerate(() => lookUp(key), signal)
      for (const frame of hit ?? []) {
        if (signal?.aborted) break
        yield frame
        if (frame.type === 'END') return
      }
      if (signal?.aborted) return yield aborted(signal)

      const fold = createFold()
      let last: FrameContent['STEP'] | undefined
      // An entry has no place for frames of a program's own types, and a hit would lose them.
      let hasOwnFrames = false
      const terminal = yield* forward(inner(requestFrames(request), run), (frame) => {
        fold.add(frame)
        if (frame.type === 'STEP') last = frame.content
        hasOwnFrames ||= !(frame.type in FrameType)
      })
      fold.add(terminal)
      const reply = fold.result()
      if (isWorthKeeping(reply) && !hasOwnFrames) {
        const content = reply.messages[0]!.content as AssistantBlock[]
        const { reason, output, sources, files, hosted, logprobs } = reply
        const entry = { storedAt: clock.now(), reason, provider: last?.provider, model: last?.model, content, output }
        yield* tolerate(() => store.set(key, encodeEntry({ ...entry, sources, files, hosted, logprobs })), signal)
        if (signal?.aborted) return yield aborted(signal, usageOf(terminal))
      }
      yield terminal
    })
  }
}

function isWorthKeeping(reply: Result): boolean {
  const isWhole = reply.reason === 'end' || reply.reason === 'tool_use'
  const isSound = hasContent(reply) && reply.toolCalls.every(({ malformed }) => malformed === undefined)
  // More than one message is the work of an agent, whose tools have effects.
  return isWhole && isSound && reply.messages.length === 1
}

async function* tolerate<T>(work: () => T, signal: AbortSignal | undefined): AsyncGenerator<Frame, Awaited<T> | void> {
  try {
    return await raceSignal(work(), signal)
  } catch (thrown) {
    if (!signal?.aborted) yield privateEvent('cache.error', { message: describeError(thrown) })
  }
}

function memoryStore(maxEntries: number): CacheStore {
  const entries = new Map<string, string>()
  function set(key: string, value: string): string {
    entries.delete(key)
    entries.set(key, value)
    if (entries.size > maxEntries) entries.delete(entries.keys().next().value!)
    return value
  }
  return { set, get: (key) => (entries.has(key) ? set(key, entries.get(key)!) : undefined) }
}
