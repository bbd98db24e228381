import { assertFunction, assertPositive } from '../../core/checks.ts'
import { answer, forward, requestFrames, type ModelRequest } from '../../core/request.ts'
import type { Layer, Run, Stage } from '../../core/types.ts'
import type { Extension } from '../../parts/extension.ts'
import { aborted, describeError } from '../../frames/errors.ts'
import { privateEvent } from '../../frames/events.ts'
import { collect, createFold } from '../../frames/fold.ts'
import { textOf, type Message } from '../../frames/messages.ts'
import type { Frame } from '../../frames/types.ts'
import { systemClock, type Clock } from '../../streams/clock.ts'
import { onAbort, raceSignal } from '../../streams/signals.ts'
import { head } from '../compaction/transcript.ts'
import { consult } from '../consult.ts'
import { INSTRUCTIONS, question, readChanges } from './extract.ts'
import type { Fact, FactStore } from './facts.ts'
import { createReminders, withSuffix } from './reminders.ts'

export interface LongTermMemoryOptions {
  /** Extracts the facts. A small one will do. */
  model: Stage
  store: FactStore
  /** Whose memory a run uses: `metadata.user` by default. A run with no user has none. */
  user?(request: ModelRequest): string | undefined
  /** How many facts a run recalls: 5 by default. */
  limit?: number
  /** Added to what the extracting model is told. */
  instructions?: string
  /** How long recalling, and then extracting, may each take: 30 seconds by default. */
  timeoutMs?: number
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
}

const MAX_QUERY_CHARS = 2000

/**
 * Recalls facts about the user into the system suffix, and extracts new ones before the run's END. In the later turns
 * of an agent's session, facts follow the user's message instead, so that the start of the prompt stays as it was.
 * Whatever fails in it becomes a `memory.failed` EVENT, and the run goes on.
 * Without an agent, put its `layer` around the whole run, outside its history.
 *
 * @example
 * const bot = agent({ model, extensions: [longTermMemory({ model, store: fileFacts('.facts') })] })
 * await bot.run('I am allergic to peanuts.', { metadata: { user: 'user-1' } })
 */
export function longTermMemory(options: LongTermMemoryOptions): Extension & { layer: Layer } {
  const {
    model,
    store,
    user = userInMetadata,
    limit = 5,
    instructions,
    timeoutMs = 30_000,
    clock = systemClock,
  } = options
  assertFunction(model, 'longTermMemory: model')
  assertFunction(user, 'longTermMemory: user')
  for (const method of ['add', 'search', 'forget'] as const)
    assertFunction(store?.[method], `longTermMemory: store.${method}`)
  assertPositive(limit, 'longTermMemory: limit')
  assertPositive(timeoutMs, 'longTermMemory: timeoutMs')
  const system = instructions ? `${INSTRUCTIONS}\n${instructions}` : INSTRUCTIONS

  async function* tolerating(
    during: 'recall' | 'extract',
    run: Run | undefined,
    work: (signal: AbortSignal) => AsyncGenerator<Frame>,
  ): AsyncGenerator<Frame> {
    const controller = new AbortController()
    const { signal } = controller
    const stopListening = onAbort(run?.signal, () => controller.abort(run?.signal.reason))
    const callOff = clock.after(timeoutMs, () => controller.abort(new Error(`It took more than ${timeoutMs} ms`)))
    try {
      yield* work(signal)
    } catch (thrown) {
      const message = describeError(signal.aborted ? signal.reason : thrown)
      if (!run?.signal?.aborted) yield privateEvent('memory.failed', { during, message })
    } finally {
      callOff()
      stopListening()
    }
  }

  const reminders = createReminders()

  async function listFacts(owner: string, run: Run | undefined): Promise<Fact[]> {
    let facts: Fact[] = []
    // oxlint-disable-next-line require-yield -- it has nothing to report
    const listing = tolerating('recall', run, async function* (signal) {
      facts = await raceSignal(store.list(owner), signal)
    })
    await collect(listing)
    return facts
  }

  const layer: Layer = (inner) =>
    answer(async function* (request, run) {
      const { messages, params } = request
      const latest = messages.slice(messages.findLastIndex(({ role }) => role !== 'user') + 1)
      const query = head(latest.map(textOf).join('\n').trim(), MAX_QUERY_CHARS)
      let owner: string | undefined
      let known: Fact[] = []

      yield* tolerating('recall', run, async function* (signal) {
        owner = user(request)
        if (!owner || !query) return
        known = [...(await raceSignal(store.search(owner, query, { limit, signal }), signal))]
        if (known.length > 0) yield privateEvent('memory.recalled', { facts: known.map(({ text }) => text) })
      })
      if (run?.signal?.aborted) return yield aborted(run.signal)
      if (!owner) return yield* inner(requestFrames(request), reminders.provide(run, undefined))

      const said: Message[] = [...latest]
      const fold = createFold((message) => said.push(message))
      const systemSuffix = withSuffix(params.systemSuffix, known)
      const own = reminders.provide(run, { facts: known, list: () => listFacts(owner!, run) })
      const terminal = yield* forward(
        inner(requestFrames({ messages, params: { ...params, systemSuffix } }), own),
        fold.add,
      )
      fold.add(terminal)

      if (terminal.type === 'END' && said.some(({ role }) => role === 'user')) {
        yield* tolerating('extract', run, async function* (signal) {
          const asked = { label: 'memory', system, text: question(known, said), metadata: params.metadata }
          const { add, remove } = await readChanges(yield* consult(model, asked, { ...run, signal }), known)
          signal.throwIfAborted()
          const added = add.length > 0 ? await raceSignal(store.add(owner!, add, { signal }), signal) : []
          const outdated = remove.map(({ id }) => id)
          if (outdated.length > 0) await raceSignal(store.forget(owner!, outdated), signal)
          if (added.length + remove.length === 0) return
          yield privateEvent('memory.saved', {
            added: added.map(({ text }) => text),
            removed: remove.map(({ text }) => text),
          })
        })
      }
      yield terminal
    })
  return { name: 'memory', layers: [layer], loopLayers: [reminders.layer], layer }
}

function userInMetadata({ params }: ModelRequest): string | undefined {
  const user = params.metadata?.user ?? undefined
  if (user === undefined || typeof user === 'string') return user
  if (typeof user === 'number') return String(user)
  throw new TypeError('metadata.user must be a string or a number')
}
