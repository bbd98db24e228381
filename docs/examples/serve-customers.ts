// Serves an agent that reads a table of invented customers.
// The model sees placeholders in place of personal data, and the client sees the real values.
import { readFile } from 'node:fs/promises'
import { tool } from 'it-harness'
import { mask, personalData } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { createServer } from 'it-harness/serve'
import { scripted } from 'it-harness/testing'
import OpenAI from 'openai'
import { z } from 'zod'

// No field of this file is quoted. For one that has quotes, use a CSV library.
const csv = await readFile(new URL('data/customers.csv', import.meta.url), 'utf8')
const lines = csv.split('\n').filter((line) => line.trim() !== '')
const [columns, ...rows] = lines.map((line) => line.split(',').map((field) => field.trim()))
const customers = rows.map((row) => Object.fromEntries(columns!.map((column, at) => [column, row[at] ?? ''])))

const findCustomers = tool({
  name: 'find_customers',
  description: 'The customers whose column has this value',
  inputSchema: z.object({ column: z.enum(columns!), value: z.string() }),
  execute: ({ column, value }) => customers.filter((customer) => customer[column] === value),
})

// No pattern finds a name, but the table knows them all.
const name = (text: string): string[] => customers.map((each) => each.name!).filter((each) => text.includes(each))

// In place of anthropic({ model }). It splits a placeholder between two pieces, as real models do.
const model = scripted({ calls: [{ name: 'find_customers', input: { column: 'name', value: '[NAME_1]' } }] }, [
  '[NAME_1] is overdue. Write to [EMA',
  'IL_1] or call [PHONE_1].',
])

const support = agent({ model, tools: [findCustomers], modelLayers: [mask({ ...personalData, name })] })
const server = createServer({ agents: { support }, apiKeys: ['example-key'] })
const { url } = await server.listen({ port: 0 })

const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: 'example-key' })
const stream = client.chat.completions.stream({
  model: 'support',
  messages: [{ role: 'user', content: 'Has Tobiah Quillfeather paid?' }],
})
console.log('The client saw:', await stream.finalContent())
await server.close()

const seen = model.requests.at(-1)!.messages.flatMap(({ content }) => [...content])
for (const block of seen) {
  if (block.type === 'text') console.log('The model saw:', block.text)
  if (block.type === 'tool_result') console.log('The model saw:', block.output)
}
const personal = customers.flatMap(({ name, email, phone }) => [name!, email!, phone!])
const leaked = personal.filter((value) => JSON.stringify(model.requests).includes(value))
console.log('Personal values that reached the model:', leaked.length)

// Output:
// The client saw: Tobiah Quillfeather is overdue. Write to t.quill@example.org or call +1 202 555 0177.
// The model saw: Has [NAME_1] paid?
// The model saw: [{"name":"[NAME_1]","email":"[EMAIL_1]","phone":"[PHONE_1]","plan":"solo","overdue":"yes"}]
// Personal values that reached the model: 0
