import { existsSync } from 'node:fs'
import { answer, requestFrames, type ModelRequest } from '../../core/request.ts'
import { superviseRun } from '../../core/supervise.ts'
import type { ModelInfo } from '../../core/model-info.ts'
import type { Layer } from '../../core/types.ts'
import { aborted } from '../../frames/errors.ts'
import { error } from '../../frames/factories.ts'
import { isTerminal } from '../../frames/guards.ts'
import type { ToolCall } from '../../frames/messages.ts'
import type { Frame, FrameInput } from '../../frames/types.ts'
import { keyPatterns } from '../../stages/key-patterns.ts'
import { mapContent, mapData } from '../../stages/map-text.ts'
import { toRewriting } from '../../stages/redact.ts'
import { rewrite } from '../../stages/rewrite.ts'
import { replaceAll, type Pattern } from '../../stages/scanner.ts'
import { toPlainOutput } from '../../tools/output.ts'
import type { ToolLayer } from '../../parts/tool.ts'
import { keptSettings } from '../../frames/params.ts'
import { toPath } from '../../storage/line-files.ts'
import { createRecorder, createTapePlayer, type Player, type Question, type Recorder } from './tape.ts'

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

/** Requests and answers as the file holds them: plain data with no secret. */
interface Keeper {
  modelCall(request: ModelRequest, info: ModelInfo | undefined): Question
  toolCall(call: ToolCall): Question
  frames(frames: Frame[]): Promise<Frame[]>
  data<Value>(value: Value): Value
}

/** A layer that records a model's exchanges in `file`, or answers from that file and never calls the model. */
export function recording(file: string | URL, { mode: wanted, redact = [] }: RecordingOptions = {}): Recording {
  const path = toPath(file, 'recording')
  if (wanted !== undefined && wanted !== 'record' && wanted !== 'replay') {
    throw new TypeError(`recording: mode must be 'record' or 'replay', not ${String(wanted)}`)
  }
  const exists = existsSync(path)
  if (process.env.CI && !exists) throw new Error(`There is no recording ${path}, and with CI set none is made`)
  const mode = process.env.CI ? 'replay' : (wanted ?? (exists ? 'replay' : 'record'))
  const keeper = createKeeper([redact, keyPatterns].flat())
  const [layer, toolLayer] =
    mode === 'record' ? recorders(createRecorder(path), keeper) : players(createTapePlayer(path), keeper)
  return Object.assign(layer, { mode, toolLayer })
}

function createKeeper(patterns: Pattern[]): Keeper {
  const rewriting = toRewriting(patterns, {})
  const change = (text: string): string => replaceAll(text, rewriting.rules, rewriting.replace)
  const data = <Value>(value: Value): Value => mapData(value, change)
  // Cache marks do not change a reply. Opaque data is lost to redaction in a reply, and so cannot be matched.
  const plain = <Value>(value: Value): Value =>
    JSON.parse(JSON.stringify(value), function (this: { type?: unknown }, key, item: unknown) {
      return key === 'cachePoint' || (this.type === 'reasoning' && /^(opaque|origin)$/.test(key)) ? undefined : item
    }) as Value

  function modelCall({ messages, params }: ModelRequest, info: ModelInfo | undefined): Question {
    const model = info && { model: `${info.provider}/${info.model}` }
    const request = { ...model, ...data(plain(keptSettings(params))), messages: mapContent(plain(messages), change) }
    return { type: 'model', request }
  }

  return {
    modelCall,
    toolCall: ({ name, input, malformed }) => ({ type: 'tool', request: data(plain({ name, input, malformed })) }),
    async frames(frames) {
      const kept: Frame[] = []
      for await (const frame of rewrite(frames, rewriting)) kept.push(frame)
      return kept
    },
    data,
  }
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

function players(play: Player, keeper: Keeper): [Layer, ToolLayer] {
  const failure = (message: string, retryable = false): Frame =>
    error({ message, source: 'recording', kind: 'not_recorded', retryable })

  const layer: Layer = (inner) =>
    answer(function* (request, run) {
      const found = play(keeper.modelCall(request, inner.info))
      if ('problem' in found) return yield failure(found.problem)
      const stopped = failure('This model call was stopped here when it was recorded', found.hasMore)
      for (const frame of [...found.exchange.frames!, stopped]) {
        if (run?.signal?.aborted) return yield aborted(run.signal)
        yield frame
        if (isTerminal(frame)) return
      }
    })

  const toolLayer: ToolLayer = () => async (call) => {
    const found = play(keeper.toolCall(call))
    return 'problem' in found ? { output: found.problem, isError: true } : found.exchange.outcome!
  }
  return [layer, toolLayer]
}
