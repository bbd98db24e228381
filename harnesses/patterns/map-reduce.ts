import {
  abort,
  abortable,
  aborted,
  delegate,
  error,
  event,
  isTerminal,
  parallel,
  textOf,
  type Frame,
  type Params,
  type Result,
  type Run,
  type Stage,
} from 'it-harness'
import { takeChunks } from './chunks.ts'
import { answerWith, assertCounts, assertStages, inherited } from './common.ts'

export interface MapReduceOptions {
  /** Is given one chunk of the document. */
  map: Stage
  /** Is given several results in the document's order, and makes one of them. */
  reduce: Stage
  /** In characters: 20,000 by default. */
  chunkSize?: number
  /** How many results one reduction takes: 8 by default. */
  fanIn?: number
  /** How many chunks are mapped at once: 4 by default. */
  concurrency?: number
}

type Part = Pick<Result, 'text' | 'output'>

/** All that is held. Each round keeps fewer than `fanIn` results, and stands for `fanIn` times the text of the one before. */
interface Progress {
  rest: string
  unmapped: string[]
  rounds: Part[][]
  mapped: number
}

/**
 * Reads a document from the TEXT of its input, no faster than it is mapped, and answers with one result.
 *
 * @example
 * const summarise = mapReduce({
 *   map: agent({ model, system: 'Summarise this part.' }),
 *   reduce: agent({ model, system: 'Join these summaries.' }),
 * })
 * const summary = await start(summarise, book)
 */
export function mapReduce({ map, reduce, chunkSize = 20_000, fanIn = 8, concurrency = 4 }: MapReduceOptions): Stage {
  assertStages({ map, reduce }, 'mapReduce')
  assertCounts({ chunkSize, fanIn }, 2, 'mapReduce')
  assertCounts({ concurrency }, 1, 'mapReduce')
  const batchSize = 4 * concurrency

  return async function* (input, run) {
    const params: Params = {}
    let state: Progress = { rest: '', unmapped: [], rounds: [], mapped: 0 }
    let committed = structuredClone(state)
    let failed: Result | undefined

    async function* ask(name: string, stage: Stage, words: string, own = run): AsyncGenerator<Frame, Part> {
      const result = yield* delegate(name, stage, [...inherited(params), words], own)
      if (result.reason !== 'end') failed ??= result
      return { text: result.text, output: result.output }
    }

    async function* add(result: Part, round: number): AsyncGenerator<Frame> {
      const results = (state.rounds[round] ??= [])
      if (results.push(result) >= fanIn) yield* reduceRound(round)
    }

    async function* reduceRound(round: number): AsyncGenerator<Frame> {
      const results = state.rounds[round]!.splice(0)
      const parts = results.map((each, index) => `Part ${index + 1}:\n${each.text}`).join('\n\n')
      const reduced = results.length > 1 ? yield* ask('reduce', reduce, parts) : results[0]
      if (reduced !== undefined && !failed) yield* add(reduced, round + 1)
    }

    async function* mapBatch(): AsyncGenerator<Frame> {
      const tasks = state.unmapped.splice(0, batchSize).map(
        (chunk) =>
          async function* (own: Run) {
            const result = yield* ask('map', map, chunk, own)
            if (!failed) yield event('progress', { mapped: ++state.mapped })
            return result
          },
      )
      for (const result of yield* parallel(tasks, run, { concurrency, until: () => failed !== undefined })) {
        if (!failed && result !== undefined) yield* add(result, 0)
      }
    }

    for await (const frame of abortable(input, run?.signal)) {
      if (typeof frame === 'string') return yield refusal('frames: put each piece in text()')
      if (frame.type === 'END') break
      if (frame.type === 'CANCEL') return yield abort(frame.content.reason)
      if (isTerminal(frame)) return yield frame
      if (frame.type === 'MESSAGE' && frame.content.content.some(({ type }) => type !== 'text'))
        return yield refusal('text alone')
      if (frame.type === 'TEXT' || frame.type === 'MESSAGE') {
        const { chunks, rest } = takeChunks(
          state.rest + (frame.type === 'TEXT' ? frame.content.text : `${textOf(frame.content)}\n\n`),
          chunkSize,
        )
        state = { ...state, rest, unmapped: state.unmapped.concat(chunks) }
        while (state.unmapped.length >= batchSize && !failed && !run?.signal?.aborted) yield* mapBatch()
        if (failed) break
      } else if (frame.type === 'PARAM') params[frame.content.key] = frame.content.value
      else {
        if (frame.type === 'STEP') committed = structuredClone(state)
        if (frame.type === 'RESET') state = structuredClone(committed)
        yield frame
      }
    }

    if (run?.signal?.aborted) return yield aborted(run.signal)
    if (state.rest.trim() !== '') state.unmapped.push(state.rest)
    while (state.unmapped.length > 0 && !failed) yield* mapBatch()
    const isReduced = (): boolean => state.rounds.flat().length <= 1
    for (let round = 0; !failed && !isReduced(); round++) yield* reduceRound(round)
    const [whole] = state.rounds.flat()
    if (!failed && !whole && !run?.signal?.aborted) return yield refusal('a document, and this one is empty')
    yield* answerWith(failed ?? { text: '', reason: 'end', ...whole }, run)
  }
}

function refusal(needed: string): Frame {
  return error({ message: `mapReduce takes ${needed}`, source: 'mapReduce', kind: 'invalid_request', retryable: false })
}
