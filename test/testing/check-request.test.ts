import fc from 'fast-check'
import { checkRequest, type RequestProtocol } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('checkRequest')

const BASES = {
  anthropic: { model: 'claude-sonnet-4-6', max_tokens: 2000, messages: [{ role: 'user', content: 'Hi' }] },
  chat: { model: 'gpt-4o', messages: [{ role: 'user', content: 'Hi' }] },
  responses: { model: 'gpt-4o', input: 'Hi' },
}

/** Each row is fields over the base, with the reason that they give. A row with no reason must pass. */
function rules(protocol: RequestProtocol, title: string, rows: [fields: object, reason?: RegExp][]) {
  test(`${protocol}: ${title}`, () => {
    for (const [fields, reason] of rows) {
      const reasons = checkRequest(protocol, { ...BASES[protocol], ...fields })
      const about = `${JSON.stringify(fields).slice(0, 400)} gave ${JSON.stringify(reasons)}`
      assert.ok(reason ? reasons.some((each) => reason.test(each)) : reasons.length === 0, about)
    }
  })
}

const times = <T>(length: number, make: (at: number) => T) => Array.from({ length }, (_, at) => make(at))
const user = (...content: unknown[]) => ({ role: 'user', content })
const assistant = (...content: unknown[]) => ({ role: 'assistant', content })
const text = (words = 'Hi', more = {}) => ({ type: 'text', text: words, ...more })
const hi = { role: 'user', content: 'Hi' }
const string = { type: 'string' }
const closed = (properties: object, more = {}) => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
  ...more,
})
const fields = (count: number, schema: object) => Object.fromEntries(times(count, (at) => [`field${at}`, schema]))
const PNG = 'iVBORw0KGgoAAAAA'

const use = (id: string) => ({ type: 'tool_use', id, name: 'add', input: {} })
const result = (id: string, more = {}) => ({ type: 'tool_result', tool_use_id: id, content: '3', ...more })
const after = (...messages: object[]) => ({ messages: [hi, ...messages] })

rules('anthropic', 'pairing and order', [
  [after(assistant(use('a'), use('b')), user(result('b'), result('a'), text()))],
  [after(assistant(use('a')), assistant(use('b')), user(result('a')), user(result('b')), hi)],
  [after(assistant(use('a'), use('b')), user(result('a'))), /without `tool_result` blocks immediately after: b\./],
  [after(assistant(use('a')), user(text(), result('a'))), /immediately after: a/],
  [after(assistant(use('a')), user(result('a'), result('a'))), /unexpected `tool_use_id`/],
  [after(assistant(use('a')), user(result('a')), assistant(use('a')), user(result('a'))), /must be unique/],
  [after(assistant(use('a|b')), user(result('a|b'))), /should match pattern/],
  [after(assistant(use('a')), user(result('a', { content: '', is_error: true }))), /cannot be empty/],
  [after(assistant(), hi), /non-empty content/],
  [after(assistant(text(' ')), hi), /non-whitespace/],
  [after(assistant(text('a'), text(' '), text('b')), hi)],
  [after(assistant({ type: 'thinking', thinking: 'Hm', signature: 's' }), hi), /final block/],
  [after(assistant(text('{'))), /prefill/],
  [{ ...after(assistant(text('{'))), model: 'claude-haiku-4-5' }],
  [{ ...after(assistant(text('It is '))), model: 'claude-haiku-4-5' }, /trailing whitespace/],
  [after(user(text('\ud83d'))), /surrogate/],
  [after(user(text('😀 \\ud83d')))],
])

const image = (media_type = 'image/png', data = PNG) => ({
  type: 'image',
  source: { type: 'base64', media_type, data },
})
const marked = (ttl?: string) => text('Hi', { cache_control: { type: 'ephemeral', ttl } })

rules('anthropic', 'media and cache marks', [
  [after(user(...times(100, () => image())))],
  [after(user(image()), assistant(use('a')), user(result('a', { content: times(100, () => image()) }))), /101 images/],
  [after(user(image('image/bmp'))), /media_type/],
  [after(user(image('image/jpeg'))), /does not match/],
  [after(user(image('image/png', PNG.padEnd(5 * 2 ** 20 + 4, 'A')))), /5 MB/],
  [{ system: [marked('1h')], ...after(user(marked(), marked(), marked())) }],
  [
    { system: [marked()], ...after(user(marked(), marked(), marked(), text())), cache_control: { type: 'ephemeral' } },
    /Found 5/,
  ],
  [after(user(marked(), marked('1h'))), /must not come after/],
])

const declared = (input_schema: unknown, more = {}) => ({ tools: [{ name: 'add', input_schema, ...more }] })
const compiled = (schema: object) => ({ output_config: { format: { type: 'json_schema', schema } } })
const tree = closed({ children: { type: 'array', items: { $ref: '#' } } })

rules('anthropic', 'schemas', [
  [declared(tree)],
  [declared({ type: 'object', anyOf: [{ required: ['a'] }] }), /at the top level/],
  [declared(closed({ 'a b': string })), /Property keys/],
  [declared(closed({ a: { type: 'string', required: true } })), /draft 2020-12/],
  [declared(closed({}), { name: 'files.read' }), /name: String should match/],
  [declared(tree, { strict: true }), /Circular/],
  [compiled(closed({ a: { $ref: '#/$defs/a' }, b: { $ref: '#/$defs/a' } }, { $defs: { a: string } }))],
  [compiled(closed({ minimum: string, oneOf: { enum: ['a'] } }))],
  [compiled(closed({ a: { type: 'integer', minimum: 1 } })), /'minimum' is not supported/],
  [compiled(closed({ a: { type: 'object' } })), /additionalProperties/],
  [compiled(closed(fields(20, string), { required: [] }))],
  [
    {
      ...compiled(closed(fields(20, string), { required: [] })),
      ...declared(closed(fields(5, string), { required: [] }), { strict: true }),
    },
    /optional parameters \(25\)/,
  ],
  [compiled(closed(fields(17, { type: ['string', 'null'] }))), /union types/],
])

const forced = { ...declared(closed({})), tool_choice: { type: 'any' } }
const budget = { thinking: { type: 'enabled', budget_tokens: 1024 } }
const newest = { model: 'claude-sonnet-5-6' }

rules('anthropic', 'what a model takes', [
  [forced],
  [budget],
  [{ ...forced, ...budget }, /forces tool use/],
  [{ ...forced, tool_choice: { type: 'tool', name: 'other' } }, /not found/],
  [{ ...budget, temperature: 0 }, /temperature/],
  [{ ...budget, max_tokens: 1024 }, /greater than/],
  [{ ...newest, thinking: { type: 'adaptive' }, output_config: { effort: 'xhigh' } }],
  [{ ...newest, ...forced }, /tool_choice/],
  [{ ...newest, ...budget }, /enabled" is not supported/],
  [{ ...newest, thinking: { type: 'disabled' } }, /not supported/],
  [{ ...newest, thinking: { type: 'between_tools' } }, /not supported/],
  [{ ...newest, temperature: 0.5 }, /temperature/],
  [{ model: 'claude-haiku-4-5', thinking: { type: 'adaptive' } }, /not supported/],
  [{ max_tokens: 500_000 }, /maximum allowed/],
  [{ model: 'unheard-of', ...forced, thinking: { type: 'between_tools' }, temperature: 0.5, max_tokens: 500_000 }],
])

const calling = (...ids: string[]) => ({
  role: 'assistant',
  tool_calls: ids.map((id) => ({ id, type: 'function', function: { name: 'add', arguments: '{}' } })),
})
const answer = (id: string, content: unknown = '3') => ({ role: 'tool', tool_call_id: id, content })
const picture = { type: 'image_url', image_url: { url: `data:image/png;base64,${PNG}` } }
const offered = (parameters: object, more = {}) => ({
  tools: [{ type: 'function', function: { name: 'add', parameters, ...more } }],
})
const add = offered(closed({}))

rules('chat', 'pairing, ids and media', [
  [after(calling('a', 'b'), answer('b'), answer('a'), user(picture))],
  [after(calling('a', 'b'), answer('a'), hi, answer('b')), /did not have response messages: b/],
  [after(answer('a')), /must be a response/],
  [after(calling('a'.repeat(41)), answer('a'.repeat(41))), /maximum length 40/],
  [after(calling('a'), answer('a', [picture])), /only allowed for messages with role 'user'/],
  [after({ role: 'assistant', content: null }, hi), /expected a string, got null/],
  [{ ...after(calling('abcdefgh1'), answer('abcdefgh1')), model: 'mistral-small' }],
  [{ ...after(calling('call_1'), answer('call_1')), model: 'mistral-small' }, /does not match pattern/],
  [{ ...after(calling('abcdefgh1'), answer('abcdefgh1'), hi), model: 'mistral-small' }, /after role 'tool'/],
  [{ ...after(user(picture)), model: 'deepseek-v4-pro' }, /image input/],
])

rules('chat', 'schemas', [
  [offered({ type: 'object', properties: { a: { oneOf: [string] }, b: { format: 'uri' } } })],
  [
    offered(closed({ a: { anyOf: [{ type: 'array' }] } })),
    /\('properties', 'a', 'anyOf', '0'\), array schema missing items/,
  ],
  [offered({ anyOf: [closed({})] }), /type: "object"/],
  [offered(tree, { strict: true })],
  [offered(closed({ a: { oneOf: [string] } }), { strict: true }), /'oneOf' is not permitted/],
  [offered(closed({ a: { type: 'string', format: 'uri' } }), { strict: true }), /'uri' is not a valid format/],
  [offered(closed({ a: {} }), { strict: true }), /'type' key/],
  [offered(closed({ a: string }, { required: [] }), { strict: true }), /Missing 'a'/],
  [offered(closed({}), { name: 'a'.repeat(65) }), /too long/],
  [{ response_format: { type: 'json_object' } }, /the word 'json'/],
])

rules('chat', 'what a model takes', [
  [{ ...add, model: 'gpt-5.6-sol' }, /use \/v1\/responses/],
  [{ ...add, model: 'gpt-5.6-sol', reasoning_effort: 'none', temperature: 0 }],
  [{ model: 'gpt-5', reasoning_effort: 'none' }, /does not support 'none'/],
  [{ model: 'gpt-5', temperature: 0 }, /'temperature' is not supported/],
  [{ model: 'gpt-5', max_tokens: 99 }, /max_completion_tokens/],
  [{ model: 'openai/gpt-5', max_tokens: 99 }],
  [{ reasoning_effort: 'low' }, /not supported/],
  [{ tool_choice: 'auto' }, /only allowed when/],
  [{ ...add, model: 'deepseek-v4-pro', tool_choice: 'required' }, /Thinking mode/],
  [{ ...add, model: 'deepseek-v4-pro', tool_choice: 'required', thinking: { type: 'disabled' } }],
  [{ ...after(calling('a'), answer('a')), model: 'deepseek-v4-pro' }, /reasoning_content/],
])

const call = { type: 'function_call', call_id: 'a', name: 'add', arguments: '{}' }
const output = { type: 'function_call_output', call_id: 'a', output: '3' }
const thought = { type: 'reasoning', id: 'rs_1', summary: [] }

rules('responses', 'items, schemas and settings', [
  [{ input: [hi, thought, call, output] }],
  [{ input: [hi, call] }, /No tool output found/],
  [{ input: [output] }, /No tool call found/],
  [{ input: [output], previous_response_id: 'resp_1' }],
  [{ input: [hi, thought, hi] }, /required following item/],
  [{ input: [hi, thought, call, output], store: false }, /not persisted/],
  [{ input: [hi, thought, thought, call, output] }, /Duplicate item/],
  [{ input: [hi, { ...call, id: 'toolu_1' }, output] }, /begins with 'fc'/],
  [{ input: [hi, assistant({ type: 'input_text', text: 'Hi' })] }, /'output_text'/],
  [
    { text: { format: { type: 'json_schema', name: 'a', strict: true, schema: { type: 'object' } } } },
    /additionalProperties/,
  ],
  [{ text: { format: { type: 'json_schema', name: 'a', strict: false, schema: { type: 'object' } } } }],
  [{ ...add }, /tools\[0\]\.name/],
  [{ max_output_tokens: 8 }, />= 16/],
  [{ stop: ['.'] }, /Unknown parameter/],
])

test('the provider and the facts can be stated', () => {
  const body = {
    ...BASES.chat,
    ...add,
    model: 'small',
    response_format: { type: 'json_schema', json_schema: { name: 'a', schema: closed({}) } },
  }
  assert.equal(checkRequest('chat', body, { provider: 'ollama' }), [])
  assert.match(checkRequest('chat', body, { provider: 'groq' })[0]!, /cannot be combined/)
  assert.match(checkRequest('chat', body, { facts: { structuredOutput: false } })[0]!, /not supported/)
  assert.throws(() => checkRequest('chat', body, { provider: 'grok' }), /one of .*groq/)
  assert.throws(() => checkRequest('messages' as never, body), /one of anthropic/)
})

test('a malformed body gives reasons, and never a throw', () => {
  const circular: Record<string, unknown> = {}
  circular.messages = [circular]
  const names = [
    'messages',
    'input',
    'content',
    'tools',
    'function',
    'input_schema',
    'properties',
    'type',
    'role',
    'source',
    '$ref',
    'thinking',
    'tool_choice',
  ]
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.jsonValue({ maxDepth: 0 }),
      fc.array(tie('value'), { maxLength: 2 }),
      fc.dictionary(fc.constantFrom(...names), tie('value'), { maxKeys: 4 }),
    ),
  }))
  for (const protocol of ['anthropic', 'chat', 'responses'] as const) {
    assert.equal(checkRequest(protocol, JSON.stringify(BASES[protocol])), [])
    for (const body of [undefined, null, '{', [], {}, circular, { big: 1n }])
      assert.ok(checkRequest(protocol, body).length > 0)
    fc.assert(
      fc.property(value, (body) => checkRequest(protocol, body).length > 0),
      { seed: 1, numRuns: 150 },
    )
  }
})

test.run()
