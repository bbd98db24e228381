import { roundedNumberIn } from '../frames/json.ts'
import type { ToolCall } from '../frames/messages.ts'
import type { JsonSchema } from '../frames/params.ts'
import type { Validation } from '../parts/tool.ts'
import { coerceJson } from './coerce.ts'
import { parseJson } from './parse.ts'

/**
 * A call's input, ready to be validated, or the reason why it cannot be used. It reads raw line breaks in strings, and
 * mends what `coerceJson` mends. Valid input is returned itself, and arguments that stop short are never completed.
 * A number that JavaScript would round stays a string of its digits, if the schema takes a string there.
 */
export function mendArguments(call: Pick<ToolCall, 'input' | 'malformed'>, schema: JsonSchema): Validation<unknown> {
  const input = call.malformed === undefined ? call.input : parseJson(call.malformed)
  if (call.malformed !== undefined && input === undefined) return { problems: ['The arguments were not valid JSON.'] }
  const rounded = call.malformed && roundedNumberIn(call.malformed)
  if (rounded)
    return { problems: [`${rounded} may have been rounded on its way here. Write so long a number as a string.`] }
  try {
    return coerceJson(input, schema)
  } catch (thrown) {
    if (thrown instanceof RangeError) return { problems: ['The arguments are nested too deeply.'] }
    throw thrown
  }
}
