/** One turn of the conversation: the user's speech joins the request, and the stage answers it. */
import { aborted, answer, end, error, requestFrames, withInfo } from 'it-harness'
import type { ErrorContent, Frame, ModelRequest, Run, Stage } from 'it-harness'
import type { Line } from './line.ts'
import { respond } from './respond.ts'
import { isSettled, type Utterance } from './speech.ts'
import { newId } from './wire.ts'

/** How long a commit may be on its way, once it is sent. The system's buffers may hold much sound before it. */
const TRANSIT_MS = 10_000
/** How long the server has to answer a commit, once it has it. */
const COMMIT_MS = 2000
const LAYERED_TRANSCRIPT_MS = 10_000

export interface Turn {
  request: ModelRequest
  /** Its END closed audio that the server had not. */
  hasCommit?: boolean
  /** It is there only to report this. */
  failure?: ErrorContent
}

/** The model on the line, for layers to go around. */
export function modelOn(line: Line): Stage {
  const { provider, model } = line.config
  const stage = answer((request, run) => respond(line, request, run?.signal ?? new AbortController().signal))
  return withInfo(stage, { provider, model })
}

/** Waits until the server has gone through the sound that was committed, and says whether it answered. */
export async function awaitCommits(line: Line, signal: AbortSignal): Promise<boolean> {
  const { speech, changes } = line
  if (speech.commits === 0) return true
  const isReceived = line.socket?.askForReceipt()
  await changes.until(() => speech.commits === 0 || !line.socket?.unsentBytes, { signal })
  await changes.until(() => speech.commits === 0 || isReceived?.(), { signal, ms: TRANSIT_MS })
  const isAnswered = await changes.until(() => speech.commits === 0, { signal, ms: COMMIT_MS })
  speech.commits = 0
  return isAnswered
}

export async function* takeTurn(line: Line, stage: Stage, turn: Turn, run: Run): AsyncGenerator<Frame> {
  const { speech, changes, config } = line
  const { signal } = run
  if (turn.hasCommit) await awaitCommits(line, signal)
  if (line.isLayered && !turn.failure) {
    const ms = config.transcriptTimeoutMs ?? LAYERED_TRANSCRIPT_MS
    await changes.until(() => speech.unclaimed().every(isSettled), { signal, ms })
  }
  // Speech that a cancelled turn leaves is answered with the next. With no layer to judge them, its messages stay too.
  if (signal.aborted) {
    return yield* line.isLayered ? [aborted(signal)] : respond(line, turn.request, signal)
  }
  const needsSpeech = turn.hasCommit || turn.request.messages.length === 0
  const failure = turn.failure ?? (needsSpeech ? line.failure : undefined)
  if (failure) {
    if (failure === line.failure) line.failure = undefined
    return yield error(failure)
  }

  const spoken = speech.claim()
  for (const each of spoken) {
    // An item cannot be moved, so its transcript takes its place in the order that the layers know.
    const isMisplaced = line.isLayered && each.isOvertaken && config.transcription !== false
    line.conversation.hold(isMisplaced ? { ids: each.ids, entry: { key: newId('item') } } : each)
  }
  const frames = line.isLayered
    ? throughLayers(line, stage, turn.request, spoken, run)
    : respond(line, turn.request, signal, spoken)
  // A layer may hold sound that was not played when the turn was stopped.
  for await (const frame of frames) if (frame.type !== 'AUDIO' || !signal.aborted) yield frame
}

/** Layers get the user's words as a message like any other, before a response begins. */
async function* throughLayers(
  line: Line,
  stage: Stage,
  request: ModelRequest,
  spoken: Utterance[],
  run: Run,
): AsyncGenerator<Frame> {
  for (const each of spoken) if (!isSettled(each)) each.problem = 'The transcript did not come in time'
  const reported = line.speech.report()
  yield* reported
  const said = reported.flatMap((frame) => (frame.type === 'MESSAGE' ? [frame.content] : []))
  const messages = [...request.messages, ...said]
  // Speech that no guard has read is never answered. The next model call deletes it from the server.
  const problem = spoken.find(({ words }) => words === undefined)?.problem
  if (problem !== undefined && messages.length === 0) {
    const message = `The user's speech was not transcribed: ${problem}`
    yield error({ message, source: line.config.provider, kind: 'transcription', retryable: false })
  } else if (spoken.length > 0 && messages.length === 0 && !request.params.decisions) yield end('silence')
  else yield* stage(requestFrames({ messages, params: request.params }), run)
}
