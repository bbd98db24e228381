import { assertCalled } from '../core/checks.ts'
import { mapRequest, type ModelRequest } from '../core/request.ts'
import type { Layer } from '../core/types.ts'
import { scanMessages } from '../frames/derived.ts'
import type { Message } from '../frames/messages.ts'
import { systemBlocks, type Params } from '../frames/params.ts'

export interface SystemPromptOptions {
  /** The system prompt of a request that has none of its own. */
  system?: Params['system']
  /** Follows the system prompt, whichever it is. */
  additions?: Params['system'][]
  /** Marks the system prompt and the last message for caching, unless the request has marks. On by default. */
  cache?: boolean
}

/** Builds the prompt of each model call. It changes the request alone, so none of this is stored. */
export function withSystemPrompt(options: SystemPromptOptions = {}): Layer {
  assertCalled(options, 'withSystemPrompt')
  const { system, additions = [], cache = true } = options
  return mapRequest(
    ({ messages, params: { systemSuffix, ...params } }) => {
      const blocks = [params.system ?? system, ...additions].flatMap(systemBlocks)
      const plain = { messages, params: { ...params, system: blocks } }
      const marked = cache && !hasCachePoints(plain) ? withCachePoints(plain) : plain
      // The suffix changes from run to run, so it follows the cached part.
      const whole = [...systemBlocks(marked.params.system), ...systemBlocks(systemSuffix)]
      return { messages: marked.messages, params: { ...params, system: whole.length > 0 ? whole : undefined } }
    },
    { sharesMessages: true },
  )
}

function isMarked(block: object): boolean {
  if ('cachePoint' in block && block.cachePoint === true) return true
  return 'output' in block && Array.isArray(block.output) && block.output.some(isMarked)
}

const hasMarkedMessage = scanMessages(false, (isSoFar, { content }) => isSoFar || content.some(isMarked))

function hasCachePoints({ messages, params }: ModelRequest): boolean {
  return systemBlocks(params.system).some(isMarked) || hasMarkedMessage(messages)
}

function withCachePoints({ messages, params }: ModelRequest): ModelRequest {
  const last = messages.at(-1)
  const isMarkable = last !== undefined && last.role !== 'assistant'
  return {
    messages: isMarkable
      ? messages.with(-1, { ...last, content: markLast<object>(last.content) } as Message)
      : messages,
    params: { ...params, system: markLast(systemBlocks(params.system)) },
  }
}

function markLast<Block extends object>(blocks: Block[]): Block[] {
  return blocks.length > 0 ? blocks.with(-1, { ...blocks.at(-1)!, cachePoint: true }) : blocks
}
