import { assertFunction } from '../core/checks.ts'
import { withInfo } from '../core/compose.ts'
import { answer, requestFrames, type ModelRequest } from '../core/request.ts'
import type { Layer, Stage } from '../core/types.ts'
import type { Message } from '../frames/messages.ts'
import { commonInfo } from './shared.ts'

/** Gives `model` the requests for which `when` holds, and the model inside the rest. Of several, the first wins. */
export function route(when: (request: ModelRequest) => boolean, model: Stage): Layer {
  assertFunction(when, 'route: the predicate')
  assertFunction(model, 'route: the model')

  function pick(request: ModelRequest, otherwise: Stage): Stage {
    const isMatch: unknown = when(request)
    if (isMatch instanceof Promise) throw new TypeError('route: the predicate must not be async')
    return isMatch ? model : otherwise
  }

  return (inner) =>
    withInfo(
      answer((request, run) => pick(request, inner)(requestFrames(request), run)),
      commonInfo([inner, model]),
    )
}

/** Whether any message holds an image, in a tool's result too. */
export function hasImageInput({ messages }: ModelRequest): boolean {
  return messages.some(({ content }) => content.some(holdsImage))
}

function holdsImage(block: Message['content'][number]): boolean {
  if (block.type === 'tool_result') return Array.isArray(block.output) && block.output.some(holdsImage)
  return block.type === 'image'
}
