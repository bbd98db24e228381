/** The three ways to ask a model for JSON. In each, the JSON comes back as TEXT. */
import {
  answer,
  end,
  mapRequest,
  requestFrames,
  systemBlocks,
  text,
  type Frame,
  type Frames,
  type JsonSchema,
  type Layer,
  type Result,
  type StopReason,
} from 'it-harness'

export interface AnswerSpec {
  name: string
  description?: string
  schema: JsonSchema
}

export const MODES = { native: askNatively, tool: askByTool, prompt: askInPrompt }

export function assertFreeName(name: string, tools: readonly { name: string }[]): void {
  if (tools.some((each) => each.name === name)) {
    throw new TypeError(`A tool is named ${name}, as the answer is. Give the answer another name.`)
  }
}

function askNatively(spec: AnswerSpec): Layer {
  const { name, description, schema } = spec
  const outputSchema = { name, schema: description === undefined ? schema : { ...schema, description } }
  const enforce = mapRequest(({ messages, params }) => ({ messages, params: { ...params, outputSchema } }))
  // A grammar holds the model to the schema's shape, and tells it nothing of what the fields mean.
  return (inner) => (inner.info?.outputSchemaHidden ? askInPrompt(spec)(enforce(inner)) : enforce(inner))
}

function askInPrompt({ description = '', schema }: AnswerSpec): Layer {
  const rule = `Give your final answer as JSON alone. ${description}\nIts JSON Schema is: ${JSON.stringify(schema)}`
  return mapRequest(({ messages, params }) => ({
    messages,
    params: { ...params, system: [...systemBlocks(params.system), ...systemBlocks(rule)] },
  }))
}

function askByTool({ name, description = 'Give your final answer by calling this tool.', schema }: AnswerSpec): Layer {
  return (inner) =>
    answer(({ messages, params }, run) => {
      const others = params.tools ?? []
      assertFreeName(name, others)
      const tools = [...others, { name, description, inputSchema: schema }]
      const { toolChoice = 'required' } = params
      const isOnlyChoice = toolChoice === 'none' || (toolChoice === 'required' && others.length === 0)
      const asking = { ...params, tools, toolChoice: isOnlyChoice ? { name } : toolChoice }
      return callAsText(name, inner(requestFrames({ messages, params: asking }), run))
    })
}

/** The JSON of a reply: the arguments of its answering call, which prose may precede, or else all of its text. */
export function writtenAnswer(reply: Result): string {
  return (reply.output as { answerText?: string } | undefined)?.answerText ?? reply.text
}

/** So the conversation holds an ordinary answer, and no call that waits for a result. */
async function* callAsText(name: string, reply: Frames): AsyncGenerator<Frame> {
  let seen: { id?: string; hasStreamed?: boolean; answerText?: string; hasOtherCalls?: boolean } = {}
  const isAnswered = (reason: StopReason): boolean =>
    seen.answerText !== undefined && !seen.hasOtherCalls && (reason === 'tool_use' || reason === 'end')

  for await (const frame of reply) {
    const { type, content } = frame
    if (type === 'TOOL' && content.name === name) {
      if (content.id !== (seen.id ??= content.id)) continue // There is one answer.
      if (content.phase === 'input') {
        seen.hasStreamed ||= content.text !== ''
        yield text(content.text)
      } else if (content.phase === 'call') {
        seen.answerText = content.malformed ?? JSON.stringify(content.input)
        if (!seen.hasStreamed) yield text(seen.answerText)
      }
    } else if (type === 'STEP' && isAnswered(content.reason)) {
      yield { type, content: { ...content, reason: 'end' } }
    } else if (type === 'END' && isAnswered(content.reason)) {
      yield end('end', { ...(content.usage && { usage: content.usage }), output: { answerText: seen.answerText } })
    } else {
      if (type === 'RESET' || (type === 'TOOL' && content.phase === 'result')) seen = {}
      else if (type === 'TOOL') seen.hasOtherCalls = true
      yield frame
    }
  }
}
