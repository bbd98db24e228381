/** Scripts at the two points of a pipeline: before a request is answered, and after a reply. */
import { answer, requestFrames, type ModelRequest } from '../../core/request.ts'
import { superviseRun } from '../../core/supervise.ts'
import type { Layer, Stage } from '../../core/types.ts'
import { aborted, describeError } from '../../frames/errors.ts'
import { error, text } from '../../frames/factories.ts'
import { isProvisional, isText, isToolResult, usageOf } from '../../frames/guards.ts'
import { toMessage } from '../../frames/messages.ts'
import type { Frame, FrameInput, Terminal } from '../../frames/types.ts'
import type { Usage } from '../../frames/usage.ts'
import { assertScript, scriptOutput, type Script } from './run-script.ts'
import { parseWhole } from './script-json.ts'

/**
 * Sends each request to a script, as `{ messages, params }`. The script writes nothing, or new `messages`,
 * or `params` to set. If it fails, the request is not answered.
 */
export function scriptLayer(script: Script): Layer {
  assertScript(script)
  return (inner) =>
    answer(async function* (request, run) {
      let changed: ModelRequest
      try {
        // JSON has no Infinity, and a setting that is left out says "no limit" better than null does.
        const finite = Object.fromEntries(Object.entries(request.params).filter(([, value]) => value !== Infinity))
        const { messages, params } = await ask<ModelRequest>(script, { ...request, params: finite }, run?.signal)
        changed = { messages: messages?.map(toMessage) ?? request.messages, params: { ...request.params, ...params } }
      } catch (thrown) {
        return yield failed(thrown, run?.signal)
      }
      yield* inner(requestFrames(changed), run)
    })
}

/**
 * Sends the text of each model call to a script, as `{ text }`. The script writes nothing, or `{ text }` to use
 * instead. Output is held from its first text until the call is complete, so no text passes unseen by the script.
 */
export function scriptStage(script: Script): Stage {
  assertScript(script)

  async function review(held: Frame[], signal: AbortSignal | undefined): Promise<Frame[]> {
    const whole = held.map((frame) => (isText(frame) ? frame.content.text : '')).join('')
    const said = await ask<{ text: string }>(script, { text: whole }, signal)
    if (said.text === undefined || said.text === whole) return held
    return [text(said.text), ...held.filter((frame) => !isText(frame))]
  }

  async function* transform(input: FrameInput, signal: AbortSignal | undefined): AsyncGenerator<Frame> {
    let held: Frame[] = []

    /** Says whether the stream goes on. */
    async function* release(closing: Frame[]): AsyncGenerator<Frame, boolean> {
      const frames = held
      held = []
      try {
        if (frames.length > 0) yield* await review(frames, signal)
      } catch (thrown) {
        yield* withoutOutput(frames)
        yield failed(thrown, signal, closing.map(usageOf)[0])
        return false
      }
      yield* closing
      return true
    }

    for await (const frame of input) {
      if (['STEP', 'END', 'MESSAGE'].includes(frame.type) || isToolResult(frame)) {
        if (!(yield* release([frame]))) return
      } else if (['RESET', 'ERROR', 'ABORT', 'CANCEL'].includes(frame.type)) {
        yield* [...withoutOutput(held.splice(0)), frame]
      } else if (held.length > 0 || isText(frame)) held.push(frame)
      else yield frame
    }
    yield* release([])
  }

  return (input, run) => superviseRun(({ signal }) => transform(input, signal), run)
}

function withoutOutput(frames: Frame[]): Frame[] {
  return frames.filter((frame) => !isProvisional(frame))
}

/** A script answers with some of the fields that it was sent. Anything else is a mistake, and not an approval. */
async function ask<Fields extends object>(
  script: Script,
  sent: Fields,
  signal?: AbortSignal,
): Promise<Partial<Fields>> {
  const output = await scriptOutput(script, sent, signal)
  if (output.trim() === '') return {}
  const { value: parsed, problem } = parseWhole(output)
  const said = parsed ?? {}
  const kind = (value: unknown): string => (Array.isArray(value) ? 'array' : typeof value)
  const kinds = new Map(Object.entries(sent).map(([key, value]) => [key, kind(value)]))
  if (
    !problem &&
    kind(said) === 'object' &&
    Object.entries(said).every(([key, value]) => kinds.get(key) === kind(value))
  )
    return said
  const shape = Array.from(kinds, ([key, type]) => `"${key}"?: ${type}`).join(', ')
  throw new TypeError(
    `${script.command} must write nothing, or JSON of the form { ${shape} }${problem ? `, but ${problem}` : ''}.`,
  )
}

function failed(thrown: unknown, signal: AbortSignal | undefined, usage?: Usage): Terminal {
  if (signal?.aborted) return aborted(signal, usage)
  return error({ message: describeError(thrown), source: 'script', retryable: false, ...(usage && { usage }) })
}
