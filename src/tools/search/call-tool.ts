/** The tool through which a model runs the deferred ones. Only the model sees it: all else has the real call. */
import type { Message, ToolCall, ToolCallBlock, ToolResultBlock } from '../../frames/messages.ts'
import type { ToolSpec } from '../../frames/params.ts'
import { mendArguments } from '../../json/index.ts'
import { isObject, parseJson } from '../../json/parse.ts'
import type { Validation } from '../../parts/tool.ts'
import { CALL, FIND } from './find-tools.ts'

export const CALL_SPEC: ToolSpec = {
  name: CALL,
  description: `Runs a tool that ${FIND} has shown you. If you no longer see its definition, find it again first.`,
  inputSchema: {
    type: 'object',
    properties: {
      name: { type: 'string' },
      input: {
        type: 'object',
        additionalProperties: true,
        description: "The arguments, as the tool's schema has them",
      },
    },
    required: ['name', 'input'],
  },
}

/** The call that a call of `call_tool` stands for. */
export function unwrapCall({ id, input, malformed }: ToolCall, tools: readonly ToolSpec[]): Validation<ToolCall> {
  const given = malformed === undefined ? input : parseJson(malformed)
  if (!isObject(given) || typeof given.name !== 'string') {
    return { problems: [`${CALL} needs valid JSON with a name and an input. Call it again.`] }
  }
  const { problems } = mendArguments({ input, malformed }, {})
  if (problems) return { problems }
  const { name, input: inner, ...extraKeys } = given
  const spec = tools.find((each) => each.name === name && !each.hosted)
  if (!spec) return { problems: [`There is no tool named ${name}. Search with ${FIND}.`] }
  if (Object.keys(extraKeys).length > 0)
    return { problems: [`The arguments of ${name} belong in input. Call it again.`] }
  const mended = mendArguments({ input: inner ?? {} }, spec.inputSchema ?? {})
  return mended.problems ? mended : { value: { id, name, input: mended.value } }
}

/** Messages are immutable, so each has one wrapped form for a list of tools, and what is derived from that is kept. */
const wrappedForms = new WeakMap<Message, { listed: string; message: Message }>()

/**
 * The conversation as the model knows it, where each call of a tool that is not `listed` went through `call_tool`.
 * A message always gets the same form, so the requests of a conversation only grow.
 */
export function wrapCalls(messages: readonly Message[], listed: readonly ToolSpec[]): Message[] {
  const names = new Set(listed.map(({ name }) => name))
  const key = JSON.stringify([...names])
  type Block = Message['content'][number]
  const isWrapped = (block: Block): block is ToolCallBlock | ToolResultBlock =>
    (block.type === 'tool_call' || block.type === 'tool_result') && !names.has(block.name)

  function wrap(block: Block): Block {
    if (!isWrapped(block)) return block
    if (block.type === 'tool_result') return { ...block, name: CALL }
    const { name, input, malformed: _, ...rest } = block
    return { ...rest, name: CALL, input: { name, input } }
  }

  return messages.map((message) => {
    if (!message.content.some(isWrapped)) return message
    if (wrappedForms.get(message)?.listed !== key) {
      wrappedForms.set(message, { listed: key, message: { ...message, content: message.content.map(wrap) } as Message })
    }
    return wrappedForms.get(message)!.message
  })
}
