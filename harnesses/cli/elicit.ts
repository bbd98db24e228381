/** An MCP server's question, on the terminal. */
import { coerceJson, compileSchema, type JsonSchema } from 'it-harness'
import type { ElicitationAnswer, ElicitationRequest } from 'it-harness/mcp'
import type { Ask } from './keyboard.ts'
import { note, oneLine } from './terminal.ts'

type Content = NonNullable<Extract<ElicitationAnswer, { action: 'accept' }>['content']>

export async function elicitOn(ask: Ask, request: ElicitationRequest): Promise<ElicitationAnswer> {
  const { server, message, signal } = request
  note(`The MCP server ${server} asks: ${message}`)
  if (request.mode === 'url') note(`It wants you to open ${request.url}`)
  const question = request.mode === 'url' ? 'Will you? [y/N] ' : 'Answer it? [y/N] '
  if (!/^y(es)?$/i.test((await ask(question, signal)).trim())) return { action: 'decline' }
  if (request.mode === 'url') return { action: 'accept' }

  const { properties = {}, required = [] } = request.schema as { properties?: object; required?: string[] }
  const entries: [string, unknown][] = []
  for (const [name, schema] of Object.entries(properties) as [string, JsonSchema][]) {
    const { title = name, description, ...constraints } = schema as { title?: string; description?: string }
    note(`${description ?? title} ${JSON.stringify(constraints)}`)
    const isOptional = !required.includes(name) || 'default' in schema
    const value = await askForField(() => ask(`${oneLine(title)}: `, signal), schema, isOptional)
    if (value !== undefined) entries.push([name, value])
  }
  return { action: 'accept', content: Object.fromEntries(entries) as Content }
}

/** Asks until the reply fits. A list is written with commas. */
async function askForField(ask: () => Promise<string>, schema: JsonSchema, isOptional: boolean): Promise<unknown> {
  const { validate } = compileSchema(schema)
  for (;;) {
    const reply = (await ask()).trim()
    if (reply === '' && isOptional) return undefined
    const mended = coerceJson(schema.type === 'array' ? reply.split(/\s*,\s*/).filter(Boolean) : reply, schema)
    const checked = mended.problems ? mended : await validate(mended.value)
    if (!checked.problems) return checked.value
    note(checked.problems.join(' '))
  }
}
