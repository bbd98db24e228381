import { existsSync } from 'node:fs'
import { answer, requestFrames } from '../../core/request.ts'
import { superviseRun } from '../../core/supervise.ts'
import type { Layer } from '../../core/types.ts'
import { aborted } from '../../frames/errors.ts'
import { error } from '../../frames/factories.ts'
import { isTerminal } from '../../frames/guards.ts'
import type { Frame } from '../../frames/types.ts'
import type { ToolLayer } from '../../parts/tool.ts'
import type { Pattern } from '../../stages/scanner.ts'
import { readLines, toPath } from '../../storage/line-files.ts'
import { toPlainOutput } from '../../tools/output.ts'
import { exchangesOf, isTrace } from './from-trace.ts'
import { createKeeper, type Keeper } from './keeper.ts'
import { createPlayer, createRecorder, RECORDING, type Player, type Recorder } from './tape.ts'

export interface RecordingOptions {
  /** By default it replays if the file exists, and else records. With `CI` set it always replays. */
  mode?: 'record' | 'replay'
  /** What to keep out of the file, besides `keyPatterns`. */
  redact?: Pattern | readonly Pattern[]
}

export type Recording = Layer & {
  readonly mode: 'record' | 'replay'
  /** Records and replays the results of tools too, in the same file. */
  readonly toolLayer: ToolLayer
}

/**
 * A layer that records a model's exchanges in `file`, or answers from that file and never calls the model.
 * The file to answer from may also be a captured trace.
 *
 * @example
 * const replayed = wrap(model, recording('test/refund.jsonl', { mode: 'replay' }))
 */
export function recording(file: string | URL, { mode: wanted, redact }: RecordingOptions = {}): Recording {
  const path = toPath(file, 'recording')
  if (wanted !== undefined && wanted !== 'record' && wanted !== 'replay') {
    throw new TypeError(`recording: mode must be 'record' or 'replay', not ${String(wanted)}`)
  }
  const exists = existsSync(path)
  if (process.env.CI && !exists) throw new Error(`There is no recording ${path}, and with CI set none is made`)
  const mode = process.env.CI ? 'replay' : (wanted ?? (exists ? 'replay' : 'record'))
  const keeper = createKeeper(redact)
  const [layer, toolLayer] =
    mode === 'record' ? recorders(createRecorder(path), keeper) : players(playerOf(path, keeper), keeper)
  return Object.assign(layer, { mode, toolLayer })
}

function playerOf(path: string, keeper: Keeper): Player {
  if (isTrace(path)) return createPlayer(exchangesOf(path, keeper, {}).exchanges, path)
  return createPlayer(readLines(path, RECORDING), path, ' To record anew, delete the file.')
}

function recorders(begin: Recorder, keeper: Keeper): [Layer, ToolLayer] {
  const layer: Layer = (inner) =>
    answer(async function* (request, run) {
      const record = begin(keeper.modelCall(request, inner.info))
      const frames: Frame[] = []
      let isSaved = false
      async function save(): Promise<void> {
        if (isSaved) return
        isSaved = true
        record({ frames: await keeper.frames(frames) })
      }
      try {
        // Under supervision a cancelled call ends, and so is saved, whatever the model does.
        for await (const frame of superviseRun((own) => inner(requestFrames(request), own), run)) {
          if (frame.type !== 'ABORT' || !run?.signal?.aborted) frames.push(frame)
          if (isTerminal(frame)) await save()
          yield frame
        }
      } finally {
        await save()
      }
    })

  const toolLayer: ToolLayer = (next) => async (call, context) => {
    const record = begin(keeper.toolCall(call))
    const result = await next(call, context)
    record({ outcome: keeper.data(result.pending ? { pending: result.pending } : toPlainOutput(result)) })
    return result
  }
  return [layer, toolLayer]
}

export function players(play: Player, keeper: Keeper): [Layer, ToolLayer] {
  const failure = (message: string, retryable = false): Frame =>
    error({ message, source: 'recording', kind: 'not_recorded', retryable })

  const layer: Layer = (inner) =>
    answer(async function* (request, run) {
      const found = play(keeper.modelCall(request, inner.info))
      if (found === 'live') return yield* inner(requestFrames(request), run)
      if ('problem' in found) return yield failure(found.problem)
      const stopped = failure('This model call was stopped here when it was recorded', found.hasMore)
      for (const frame of [...found.exchange.frames!, stopped]) {
        if (run?.signal?.aborted) return yield aborted(run.signal)
        yield frame
        if (isTerminal(frame)) return
      }
    })

  const toolLayer: ToolLayer = (next) => async (call, context) => {
    const found = play(keeper.toolCall(call))
    if (found === 'live') return next(call, context)
    return 'problem' in found ? { output: found.problem, isError: true } : found.exchange.outcome!
  }
  return [layer, toolLayer]
}
