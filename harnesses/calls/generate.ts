/** One call and one value, for code that wants no streams. */
import { reask, type AssistantMessage, type Prompt, type ReaskOptions, type Result } from 'it-harness'
import { assertOptions, callOnce, noAnswer, type CallOptions } from './call-once.ts'
import { assertFilter, rejection, type Filter } from './filter.ts'
import { structured, type StructuredOptions } from './structured.ts'

export interface GenerateOptions<Value> extends CallOptions, ReaskOptions {
  filter?: Filter<Value>
}

export interface GenerateObjectOptions<Value> extends CallOptions, StructuredOptions<Value> {}

/**
 * Calls the model, and resolves to the text of its reply. It asks again after a blank reply, and rejects on failure.
 *
 * @example
 * const title = await generateText('Suggest a title for a book on bees.', { model })
 */
export async function generateText(prompt: Prompt, options: GenerateOptions<string>): Promise<string> {
  assertOptions(options, 'generateText')
  return generate(prompt, options, ({ text }) => (text.trim() === '' ? undefined : text))
}

/** The whole reply, with its reasoning and its calls, ready to be added to a conversation. */
export async function generateMessage(
  prompt: Prompt,
  options: GenerateOptions<AssistantMessage>,
): Promise<AssistantMessage> {
  assertOptions(options, 'generateMessage')
  return generate(prompt, options, ({ text, toolCalls, messages }) =>
    text.trim() === '' && toolCalls.length === 0 ? undefined : messages.findLast((each) => each.role === 'assistant'),
  )
}

/**
 * Calls the model, and resolves to a value that has passed the schema. It asks again after an invalid reply.
 *
 * @example
 * const { city } = await generateObject('Where is the Louvre?', { model, schema: z.object({ city: z.string() }) })
 */
export async function generateObject<Value = unknown>(
  prompt: Prompt,
  options: GenerateObjectOptions<Value>,
): Promise<Value> {
  assertOptions(options, 'generateObject')
  const result = await callOnce(prompt, options, { layer: structured(options).layer })
  if (result.output === undefined) throw noAnswer(result)
  return result.output as Value
}

/** A message whose only text is the JSON of a value that has passed the schema. */
export async function generateJsonMessage<Value>(
  prompt: Prompt,
  options: GenerateObjectOptions<Value>,
): Promise<AssistantMessage> {
  assertOptions(options, 'generateJsonMessage')
  return { role: 'assistant', content: [{ type: 'text', text: JSON.stringify(await generateObject(prompt, options)) }] }
}

const ANSWERED = new Set(['end', 'max_tokens', 'tool_use'])

async function generate<Value>(
  prompt: Prompt,
  options: GenerateOptions<Value>,
  valueOf: (reply: Result) => Value | undefined,
): Promise<Value> {
  assertFilter(options.filter)
  const layer = reask((reply) => {
    const value = valueOf(reply)
    return value === undefined ? { problem: 'The reply is empty.' } : rejection(options.filter, value, reply)
  }, options)
  const result = await callOnce(prompt, options, { layer })
  const value = ANSWERED.has(result.reason) ? valueOf(result) : undefined
  if (value === undefined) throw noAnswer(result)
  return value
}
