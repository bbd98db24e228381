import type { Stage } from '../core/types.ts'
import { isProvisional, isToolCall } from '../frames/guards.ts'
import type { Frame } from '../frames/types.ts'
import { safeListener, snapshot } from './safe-listener.ts'

const LEVELS = ['debug', 'info', 'warn', 'error'] as const

export type Level = (typeof LEVELS)[number]

/** The shape of pino's logger: the fields first, then the message. */
export type Logger = Record<Level, (fields: object, message: string) => unknown>

/** The fields of a frame that hold nobody's words. */
const FACTS = new Set(
  'phase id name isError role key model provider usage source kind status retryable attempt attempts delayMs'.split(
    ' ',
  ),
)

/**
 * A stage that logs each frame and passes it on. It logs what happened, with the message of a failure,
 * and with `capture` all that the frame holds.
 */
export function logFrames(logger: Logger, { capture = false }: { capture?: boolean } = {}): Stage {
  if (!LEVELS.every((level) => typeof logger?.[level] === 'function')) {
    throw new TypeError(`logFrames: the logger needs the methods ${LEVELS.join(', ')}`)
  }
  const log = safeListener((frame: Frame) => {
    const content = snapshot(capture ? frame.content : factsOf(frame))
    // Under a key of its own, since `name` and others mean something else to a logger.
    return logger[levelOf(frame)]({ frame: { type: frame.type, ...content } }, frame.type)
  }, 'logFrames: the logger')

  return async function* (input) {
    for await (const frame of input) {
      log(frame)
      yield frame
    }
  }
}

function factsOf({ type, content }: Frame): object {
  const facts = Object.fromEntries(Object.entries(content ?? {}).filter(([key]) => FACTS.has(key)))
  if (type === 'TEXT' || type === 'REASONING') return { length: content.text.length }
  if (type === 'STEP' || type === 'END') return { reason: content?.reason, ...facts }
  if (type === 'ERROR') return { message: content.message, ...facts }
  if (type !== 'RESET' && type !== 'ABORT') return facts
  return { reason: content?.reason, ...facts, ...(content?.error && { message: content.error.message }) }
}

function levelOf(frame: Frame): Level {
  const { type, content } = frame
  if (type === 'ERROR' || (type === 'ABORT' && content?.error)) return 'error'
  if (type === 'RESET' || type === 'ABORT' || (type === 'TOOL' && 'isError' in content && content.isError))
    return 'warn'
  if (isProvisional(frame)) return isToolCall(frame) ? 'info' : 'debug'
  return type === 'STEP' || type === 'END' || type === 'TOOL' ? 'info' : 'debug'
}
