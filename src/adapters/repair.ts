/** The one check before every request. It changes the request alone: what is stored stays as it is. */
import type { ModelRequest } from '../core/request.ts'
import { parseArguments } from '../frames/json.ts'
import type {
  AssistantBlock,
  AssistantMessage,
  ContentBlock,
  Message,
  Origin,
  ToolCallBlock,
  ToolResultBlock,
} from '../frames/messages.ts'
import { systemBlocks, type Params } from '../frames/params.ts'
import { parseJson } from '../json/parse.ts'
import { digest, toolAlias } from './aliases.ts'
import { admit } from './attachments.ts'
import { failure } from './errors.ts'
import { isFields } from './fields.ts'
import type { MediaRules } from './provider.ts'
import { wellFormed } from './well-formed.ts'

export interface Rules {
  media: MediaRules
  callIds: RegExp
}

/** The start of a conversation, in the form that it was sent in before. */
export interface Earlier extends Pick<RepairedMessages, 'toolNames' | 'callIds' | 'orphans'> {
  /** How many of the given messages it stands for. */
  length: number
  /** The wire's items, with commas between them. */
  json: string
  cacheMarks: number
  /** The ids that the server gave for its calls, before any was made unique. */
  replacedIds: Set<string>
}

/** Its messages, names and ids are those that follow `earlier`. */
export type Repaired = ModelRequest & RepairedMessages & { earlier?: Earlier }

export interface RepairedMessages {
  messages: Message[]
  /** The real name behind each alias. */
  toolNames: Map<string, string>
  /** Every call id of the conversation, as stored and as sent. */
  callIds: Set<string>
  /** Why attachments that the model has not answered yet were left out. */
  omitted: string[]
  /** The results that were left out because they answer no call. */
  orphans: string[]
}

const USER_TYPES = ['text', 'image', 'document', 'audio', 'video']
export const NO_RESULT = 'The call has no result: it was interrupted.'

export interface Place {
  /** What comes before the messages. */
  earlier?: Earlier
  /** A reply follows them. */
  isAnswered?: boolean
}

export function repairMessages(
  given: Message[],
  origin: Origin,
  rules: Rules,
  { earlier, isAnswered }: Place,
): RepairedMessages {
  const messages: Message[] = []
  const toolNames = new Map<string, string>()
  const callIds = new Set<string>()
  let omitted: string[] = []
  const orphans: string[] = []
  /** The results of the last calls, by their stored id. Each starts as a stand-in, and is already in `messages`. */
  const awaited: { id: string; result: ToolResultBlock }[] = []

  /** An attachment that cannot be sent fails the turn that brings it. After that it is a note. */
  function mendContent(blocks: ContentBlock[], isNew: boolean): ContentBlock[] {
    return blocks.filter(isNotBlank).map((block) => {
      const admitted = block.type === 'text' ? block : admit(block, rules.media)
      if (typeof admitted !== 'string') return wellFormed(admitted)
      const what = 'name' in block && block.name ? `${block.type} "${block.name}"` : block.type
      const problem = wellFormed(`The ${what} cannot be sent to ${origin.provider}: ${admitted}`)
      if (isNew) throw failure('invalid_request', problem)
      omitted.push(problem)
      return { type: 'text', text: `[${problem}]`, cachePoint: block.cachePoint }
    })
  }

  function mendCall(call: ToolCallBlock, isOwn: boolean): ToolCallBlock {
    let id = isOwn || rules.callIds.test(call.id) ? call.id : digest(call.id)
    const before = earlier?.callIds ?? new Set()
    while (callIds.has(id) || before.has(id)) id = digest(`${id}${before.size + callIds.size}`)
    for (const each of [id, call.id]) if (!before.has(each)) callIds.add(each)
    const name = alias(call.name, toolNames)
    awaited.push({ id: call.id, result: { type: 'tool_result', id, name, output: NO_RESULT, isError: true } })
    return { type: 'tool_call', id, name, ...sendableInput(call) }
  }

  function addAssistant({ content: blocks, interrupted, files }: AssistantMessage): void {
    assertTypes(blocks, ['text', 'reasoning', 'tool_call'], 'an assistant message', origin)
    const kept = blocks.filter((block) =>
      block.type === 'text' ? block.text !== '' : !interrupted && (block.type === 'tool_call' || isFrom(origin, block)),
    )
    if (!kept.some(isNotBlank)) return
    awaited.length = 0
    omitted = []
    const isOwn = kept.some(({ type }) => type === 'reasoning')
    const content = kept.map((block) => (block.type === 'tool_call' ? mendCall(block, isOwn) : wellFormed(block)))
    messages.push({ role: 'assistant', content, ...(files && { files }) })
    if (awaited.length > 0) messages.push({ role: 'tool', content: awaited.map(({ result }) => result) })
  }

  function addResult({ id, name, output, isError, cachePoint }: ToolResultBlock): void {
    const at = awaited.findIndex((each) => each.id === id)
    if (at < 0) return void orphans.push(`The result of ${name} (${id}) was left out, since it answers no open call`)
    if (typeof output !== 'string' && !Array.isArray(output)) {
      throw failure(
        'invalid_request',
        `The result of ${name} (${id}) cannot be sent: its output must be a string or a list of blocks`,
      )
    }
    const { result } = awaited.splice(at, 1)[0]!
    result.output = Array.isArray(output) ? mendContent(output, false) : wellFormed(output)
    result.isError = isError
    result.cachePoint = cachePoint
  }

  for (const [at, message] of given.entries()) {
    if (message.role === 'assistant') addAssistant(message)
    else if (message.role === 'tool') {
      assertTypes(message.content, ['tool_result'], 'a tool message', origin)
      message.content.forEach(addResult)
    } else if (message.role !== 'user') {
      throw failure(
        'invalid_request',
        `A message with the role "${(message as Message).role}" cannot be sent to ${origin.provider}`,
      )
    } else {
      // A turn that was refused is never answered, so this one was written elsewhere, and a note would hide its loss.
      const isLast = at === given.length - 1
      if (isLast ? isAnswered : given[at + 1]!.role === 'assistant')
        assertTypes(message.content, USER_TYPES, 'a user message', origin)
      const content = mendContent(message.content, isLast && !isAnswered)
      if (content.length > 0) messages.push({ role: 'user', content })
    }
  }
  return { messages, toolNames, callIds, omitted, orphans }
}

/** It adds the real name behind each alias to `toolNames`. */
export function repairParams(given: Params, origin: Origin, toolNames: Map<string, string>): Params {
  const { system, systemSuffix, tools, toolChoice } = given
  const prompt = [system, systemSuffix].flatMap(systemBlocks)
  assertTypes(prompt, ['text'], 'the system prompt', origin)
  const params = {
    ...given,
    system: wellFormed(prompt).filter(isNotBlank),
    tools: tools?.length
      ? wellFormed(tools).map((tool) => ({ ...tool, name: alias(tool.name, toolNames) }))
      : undefined,
    toolChoice: typeof toolChoice === 'object' ? { name: alias(toolChoice.name, toolNames) } : toolChoice,
  }
  if (!params.tools) params.toolChoice = undefined
  return params
}

function alias(name: string, toolNames: Map<string, string>): string {
  const sent = toolAlias(name)
  if (sent !== name) toolNames.set(sent, name)
  return sent
}

function assertTypes(blocks: { type: string }[], types: string[], place: string, { provider }: Origin): void {
  const stranger = blocks.find(({ type }) => !types.includes(type))
  if (!stranger) return
  const what = `A block of the type "${stranger.type}" in ${place}`
  throw failure('invalid_request', `${what} cannot be sent to ${provider}. The types there are ${types.join(', ')}`)
}

/** An object, as providers demand. `malformed` stays only where it is JSON with digits that `input` could not hold. */
function sendableInput({ input, malformed }: ToolCallBlock): Pick<ToolCallBlock, 'input' | 'malformed'> {
  if (malformed === undefined) return { input: isFields(input) ? wellFormed(input) : {} }
  const read = parseJson(malformed)
  if (!isFields(read)) return { input: {} }
  const isExact = Object.keys(Object(parseArguments(malformed).input)).length > 0
  return { input: wellFormed(read), ...(isExact && { malformed: wellFormed(malformed) }) }
}

function isFrom({ provider, model }: Origin, { origin }: { origin?: Origin }): boolean {
  return origin?.provider === provider && origin.model === model
}

export function isNotBlank(block: ContentBlock | AssistantBlock): boolean {
  return block.type !== 'text' || /\S/.test(block.text)
}
