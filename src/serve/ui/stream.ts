import type { FrameInput, Frames } from '../../frames/types.ts'
import { oneOf } from '../fields.ts'
import { failingAtReset, irrevocable, withoutInternals, type RetractionOptions } from '../views.ts'
import { convertedStream } from '../web-streams.ts'
import { uiChunks } from './chunks.ts'
import type { UIMessageChunk, UIMessageChunk7 } from './types.ts'

export interface UIStreamOptions extends RetractionOptions {
  /** Gives the message this id, and `ChatMetadata` with its usage. To go on with a message, give the id that it has. */
  messageId?: string
  /** The page's version of `ai`: 6 by default. With 7, a retry takes back what the failed attempt had shown. */
  aiSdk?: 6 | 7
}

export const UI_HEADERS = { 'x-vercel-ai-ui-message-stream': 'v1' }

/** `useChat` does not say which version it is, so a page may. */
export function aiSdkOf(headers: Headers, otherwise: 6 | 7): 6 | 7 {
  return Number(oneOf(headers.get('x-ai-sdk') ?? String(otherwise), 'The header x-ai-sdk', ['6', '7'])) as 6 | 7
}

export function shownFrames(frames: Frames, { buffer }: RetractionOptions): Frames {
  return buffer ? irrevocable(frames, { buffer }) : withoutInternals(frames)
}

/**
 * A run as the chunks of one UI message, its tool calls, reasoning and events included. Cancelling it stops the run.
 *
 * @example
 * return toSseResponse(toUIMessageStream(bot.run(prompt), { aiSdk: 7 }))
 */
export function toUIMessageStream(
  frames: FrameInput,
  options: UIStreamOptions & { aiSdk: 7 },
): ReadableStream<UIMessageChunk7>
export function toUIMessageStream(frames: FrameInput, options?: UIStreamOptions): ReadableStream<UIMessageChunk>
export function toUIMessageStream(frames: FrameInput, options: UIStreamOptions = {}): ReadableStream<UIMessageChunk7> {
  const { aiSdk = 6, messageId } = options
  return convertedStream(failingAtReset(frames), (source) =>
    uiChunks([{ frames: shownFrames(source, options) }], { aiSdk, messageId }),
  )
}
