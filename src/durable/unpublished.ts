import { reset } from '../frames/factories.ts'
import { isProvisional, isTerminal, isToolResult } from '../frames/guards.ts'
import type { Frame, FrameInput } from '../frames/types.ts'

/** A replay gives these in the same order. Between two of them, tool results and events may come in any. */
function isLandmark({ type }: Frame): boolean {
  return type === 'STEP' || type === 'MESSAGE'
}

function identify(frame: Frame): string {
  return isToolResult(frame) ? `result ${frame.content.id}` : JSON.stringify(frame)
}

/**
 * What is new in a run that starts again from its beginning, for readers who already have `published`.
 * Output that no STEP made final is retracted first, since it will come again or differently.
 */
export async function* unpublished(replay: FrameInput, published: readonly Frame[]): AsyncGenerator<Frame> {
  const tail = published.slice(published.findLastIndex(isLandmark) + 1)
  if (tail.findLastIndex(isProvisional) > tail.findLastIndex(({ type }) => type === 'RESET')) {
    yield reset({ reason: 'takeover' })
  }

  let landmarksBehind = published.filter(isLandmark).length
  let shown = tail.filter((frame) => !isProvisional(frame) && frame.type !== 'RESET').map(identify)
  for await (const frame of replay) {
    if (landmarksBehind > 0 && !isTerminal(frame)) {
      if (isLandmark(frame)) landmarksBehind--
      continue
    }
    if (isLandmark(frame)) shown = []
    const at = shown.length > 0 ? shown.indexOf(identify(frame)) : -1
    if (at >= 0) shown.splice(at, 1)
    else yield frame
  }
}
