import type { ModelInfo } from '../../core/model-info.ts'
import type { ModelRequest } from '../../core/request.ts'
import type { ToolCall } from '../../frames/messages.ts'
import { keptSettings } from '../../frames/params.ts'
import type { Frame } from '../../frames/types.ts'
import { keyPatterns } from '../../stages/key-patterns.ts'
import { mapContent, mapData } from '../../stages/map-text.ts'
import { toRewriting } from '../../stages/redact.ts'
import { rewrite } from '../../stages/rewrite.ts'
import { replaceAll, type Pattern } from '../../stages/scanner.ts'
import type { Question } from './tape.ts'

/** Requests and answers as the file holds them: plain data with no secret. */
export interface Keeper {
  modelCall(request: ModelRequest, info: ModelInfo | undefined): Question
  toolCall(call: ToolCall): Question
  frames(frames: Frame[]): Promise<Frame[]>
  data<Value>(value: Value): Value
}

export function createKeeper(redact: Pattern | readonly Pattern[] = []): Keeper {
  const rewriting = toRewriting([redact, keyPatterns].flat(), {})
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
