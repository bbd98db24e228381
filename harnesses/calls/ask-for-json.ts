/** The three ways to ask a model for JSON. In each, the JSON comes back as TEXT. */
import {
  answer,
  mapRequest,
  requestFrames,
  systemBlocks,
  text,
  type Frame,
  type Frames,
  type JsonSchema,
  type Layer,
} from 'it-harness'

export interface AnswerSpec {
  name: string
  description?: string
  schema: JsonSchema
}

export const MODES = { native: askNatively, tool: askByTool, prompt: askInPrompt }

function askNatively({ name, description, schema }: AnswerSpec): Layer {
  const outputSchema = { name, schema: description === undefined ? schema : { ...schema, description } }
  return mapRequest(({ messages, params }) => ({ messages, params: { ...params, outputSchema } }))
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
      if (others.some((each) => each.name === name)) {
        throw new TypeError(`A tool is named ${name}, as the answer is. Give the answer another name.`)
      }
      const tools = [...others, { name, description, inputSchema: schema }]
      const { toolChoice = 'required' } = params
      const isOnlyChoice = toolChoice === 'none' || (toolChoice === 'required' && others.length === 0)
      const asking = { ...params, tools, toolChoice: isOnlyChoice ? { name } : toolChoice }
      return callAsText(name, inner(requestFrames({ messages, params: asking }), run))
    })
}

/** So the conversation holds an ordinary answer, and no call that waits for a result. */
async function* callAsText(name: string, reply: Frames): AsyncGenerator<Frame> {
  let answerId: string | undefined
  let hasStreamed = false
  let hasOtherCalls = false
  for await (const frame of reply) {
    if (frame.type === 'TOOL' && frame.content.name === name) {
      const { content } = frame
      if (content.id !== (answerId ??= content.id)) continue // There is one answer.
      if (content.phase === 'input') {
        hasStreamed ||= content.text !== ''
        yield text(content.text)
      } else if (content.phase === 'call' && !hasStreamed)
        yield text(content.malformed ?? JSON.stringify(content.input))
    } else if (
      (frame.type === 'STEP' || frame.type === 'END') &&
      frame.content?.reason === 'tool_use' &&
      !hasOtherCalls
    ) {
      yield { ...frame, content: { ...frame.content, reason: 'end' } } as Frame
    } else {
      if (frame.type === 'TOOL') hasOtherCalls = frame.content.phase !== 'result'
      else if (frame.type === 'RESET') [answerId, hasStreamed, hasOtherCalls] = [undefined, false, false]
      yield frame
    }
  }
}
