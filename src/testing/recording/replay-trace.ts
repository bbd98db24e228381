import { closeSync } from 'node:fs'
import type { Message } from '../../frames/messages.ts'
import { createLines, toPath } from '../../storage/line-files.ts'
import { exchangesOf } from './from-trace.ts'
import { createKeeper } from './keeper.ts'
import { players, type Recording, type RecordingOptions } from './recording.ts'
import { createPartialPlayer, createPlayer, RECORDING, type Exchange } from './tape.ts'

export interface ReplayOptions {
  /** One run, with its sub-agents, by its number in the inspector. All runs by default. */
  run?: number
  /** The first model call that is really made, by its number in the inspector. By default none is. */
  liveFrom?: number
}

export type Replay = Recording & {
  /** The messages of the first model call, to begin the run with. */
  readonly messages: Message[]
}

/**
 * A layer that answers model calls, and with its `toolLayer` tool calls, from a trace that was written with `capture`.
 *
 * @example
 * const tape = replayTrace('run.jsonl', { liveFrom: 3 })
 * await agent({ model: wrap(model, tape), tools, toolLayers: [tape.toolLayer] }).run(tape.messages)
 */
export function replayTrace(file: string | URL, options: ReplayOptions = {}): Replay {
  const path = toPath(file, 'replayTrace')
  const keeper = createKeeper()
  const { exchanges, messages } = exchangesOf(path, keeper, options)
  const player = (options.liveFrom === undefined ? createPlayer : createPartialPlayer)(exchanges, path)
  const [layer, toolLayer] = players(player, keeper)
  return Object.assign(layer, { mode: 'replay' as const, toolLayer, messages })
}

export type SaveRecordingOptions = Pick<ReplayOptions, 'run'> & Pick<RecordingOptions, 'redact'>

/** Replaces `file` with a recording of a captured trace. Like any recording, it holds nothing that `keyPatterns` match. */
export async function saveRecording(
  trace: string | URL,
  file: string | URL,
  { run, redact }: SaveRecordingOptions = {},
): Promise<void> {
  const keeper = createKeeper(redact)
  const lines: Exchange[] = []
  for (const { frames, outcome, ...rest } of exchangesOf(toPath(trace, 'saveRecording'), keeper, { run }).exchanges) {
    lines.push({ ...rest, ...(frames ? { frames: await keeper.frames(frames) } : { outcome: keeper.data(outcome) }) })
  }
  closeSync(createLines(toPath(file, 'saveRecording'), RECORDING, ...lines))
}
