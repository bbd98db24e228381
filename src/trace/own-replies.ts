/**
 * Layers between a model's span and the model, such as tool search, may change its reply. A replay stands in the model's
 * place and passes those layers again, so it needs the reply as the model gave it.
 */
import type { Frame, Frames } from '../frames/types.ts'
import type { OpenSpan } from './write-spans.ts'

export interface OwnReplies {
  /** Before it closes, it writes the model's own replies, unless they are what it holds already. */
  span: OpenSpan
  /** Goes around each reply of the model itself. */
  keep: (reply: Frames) => Frames
}

export function withOwnReplies(span: OpenSpan): OwnReplies {
  const replies: Frame[][] = []
  let count = 0
  let isChanged = false

  return {
    span: {
      ...span,
      add(frame, isWhole) {
        isChanged ||= frame !== replies[0]?.[count++]
        span.add(frame, isWhole)
      },
      close(closing) {
        if (isChanged || replies.length > 1) for (const frames of replies) span.reply(frames)
        span.close(closing)
      },
    },
    async *keep(reply) {
      const frames: Frame[] = []
      replies.push(frames)
      for await (const frame of reply) {
        frames.push(frame)
        yield frame
      }
    },
  }
}
