import { Validator } from '@cfworker/json-schema'
import { collect, type JsonSchema } from 'it-harness'
import { checkRequest } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { z } from 'zod'
import { suite } from '../support/suite.ts'
import { all, ask, build, protocols, replying, saying, sent, type Options, type Protocol } from './wire.ts'

const test = suite('schemas')

const object = (properties: object, more = {}) => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  ...more,
})
const json = (schema: z.ZodType) => z.toJSONSchema(schema) as JsonSchema
const tree: z.ZodType = z.object({
  name: z.string(),
  get kids() {
    return z.array(tree)
  },
})
const move = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('go'), to: z.string() }),
  z.object({ kind: z.literal('wait'), to: z.number().optional() }),
])

/** Each schema, with values that it allows. */
const SCHEMAS: Record<string, [JsonSchema, ...unknown[]]> = {
  union: [json(move), { kind: 'go', to: 'a' }, { kind: 'wait' }, { kind: 'wait', to: 1 }],
  intersection: [{ allOf: [object({ a: { type: 'string' } }), object({ b: { type: 'number' } })] }, { a: 'a', b: 1 }],
  rootReference: [{ $ref: '#/$defs/A', $defs: { A: object({ a: { type: 'string' } }) } }, { a: 'a' }],
  branchReference: [
    { oneOf: [object({ a: { type: 'string' } }), object({ b: { $ref: '#/oneOf/0/properties/a' } })] },
    { b: 'b' },
  ],
  nestedUnion: [
    json(z.object({ move, link: z.url(), mail: z.email() })),
    { move: { kind: 'wait' }, link: 'https://a.example', mail: 'a@b.example' },
  ],
  tree: [json(tree), { name: 'a', kids: [{ name: 'b', kids: [] }] }],
  bareArray: [object({ list: { type: ['array', 'null'] }, items: true }), { list: [1], items: 2 }],
  tuple: [json(z.object({ at: z.tuple([z.string(), z.number()]) })), { at: ['a', 1] }],
  oldDraft: [
    object({
      at: { type: 'array', items: [{ type: 'string' }] },
      n: { type: 'number', required: true, minimum: 0, exclusiveMinimum: true },
    }),
    { at: ['a', 1], n: 1 },
  ],
  foreign: [
    object({ name: { type: 'str' }, more: { type: 'object', properties: null, required: null } }),
    { name: 'a', more: {} },
  ],
  pattern: [object({ code: { type: 'string', pattern: '\\d+', maxLength: 100_000 } }), { code: 'a1' }],
}

const toolOf = ({ tools: [tool] }: any) => tool.input_schema ?? tool.parameters ?? tool.function.parameters
const TARGETS: [Protocol, Options][] = [
  ['anthropic', { model: 'claude-sonnet-5-6' }],
  ['responses', { model: 'gpt-6-luna' }],
  ['chat', { model: 'gpt-4o' }],
  ['chat', { provider: 'compatible', baseURL: 'http://127.0.0.1:1' }],
]

for (const [protocol, options] of TARGETS) {
  test(`${options.model ?? 'a local model'} gets a form that it takes, and that allows what the original allows`, async () => {
    for (const [name, [schema, ...values]] of Object.entries(SCHEMAS)) {
      const before = JSON.stringify(schema)
      const body = await sent(
        protocol,
        'hi',
        { tools: [{ name, inputSchema: schema }], outputSchema: { name, schema } },
        options,
      )
      assert.equal(checkRequest(protocol, body), [], `${name}: ${checkRequest(protocol, body).join()}`)
      for (const value of values) assert.ok(new Validator(toolOf(body), '2020-12').validate(value).valid, name)
      assert.is(JSON.stringify(schema), before)
      if (options.provider) assert.not.match(JSON.stringify(body), /"(\$ref|prefixItems|pattern)":|"items":false/)
    }
  })
}

test('a union keeps what its branches share, and tells the model their forms', async () => {
  const { required, description } = toolOf(
    await sent('anthropic', 'hi', { tools: [{ name: 'f', inputSchema: json(move) }] }),
  )
  assert.equal(required, ['kind'])
  assert.match(description, '{ kind: "go", to } | { kind: "wait", to? }')
})

test('a schema that needs no change goes as it is, even with a property named like a keyword', async () => {
  const inputSchema = object({ $ref: { type: 'string', pattern: 'a' }, required: { const: { type: 'array' } } })
  assert.equal(toolOf(await sent('chat', 'hi', { tools: [{ name: 'f', inputSchema }] })), inputSchema)
})

test('references that double at each level are not all inlined', async () => {
  const level = (at: number) => object({ a: { $ref: `#/$defs/${at + 1}` }, b: { $ref: `#/$defs/${at + 1}` } })
  const inputSchema = {
    ...level(-1),
    $defs: Object.fromEntries(Array.from({ length: 40 }, (_, at) => [at, level(at)])),
  }
  const body = await sent('chat', 'hi', { tools: [{ name: 'f', inputSchema }] }, TARGETS[3]![1])
  assert.ok(JSON.stringify(body).length < 500_000)
})

test('strict mode is used where it compiles, and only there', async () => {
  const fields = (count: number, field: z.ZodType) =>
    z.object(Object.fromEntries(Array.from({ length: count }, (_, at) => [`f${at}`, field])))
  const rows: [z.ZodType, anthropic: boolean, openai: boolean][] = [
    [
      z.object({
        link: z.url(),
        pet: z.discriminatedUnion('a', [z.object({ a: z.literal(1) }), z.object({ a: z.literal(2) })]),
      }),
      true,
      true,
    ],
    [tree, false, true],
    [z.object({ any: z.unknown() }), false, false],
    [fields(23, z.string().optional()), true, false],
    [fields(24, z.string().optional()), false, false],
    [fields(17, z.string().nullable()), false, true],
  ]
  for (const [schema, ...expected] of rows) {
    const params = { outputSchema: { name: 'n', schema: json(schema) } }
    const [claude, gpt] = [await sent('anthropic', 'hi', params), await sent('responses', 'hi', params)]
    assert.equal([claude.output_config !== undefined, gpt.text.format.strict], expected)
  }
})

test('a tool that cannot be expressed costs only itself, and is named', async () => {
  const tools = [
    { name: 'word', inputSchema: { type: 'string' } },
    { name: 'fine', inputSchema: object({}) },
    { name: 'query', inputSchema: object({ 'filter[name]': { type: 'string' } }) },
  ]
  const { emitWarning } = process
  const warnings: unknown[] = []
  process.emitWarning = (message) => void warnings.push(message)
  try {
    for (const protocol of protocols) {
      const { fetch, requests } = replying(saying(protocol, 'ok'))
      const model = build(protocol, { fetch, model: protocol === 'anthropic' ? 'claude-opus-5' : 'm' })
      assert.match(JSON.stringify((await all(ask(model, 'hi', { tools })))[0]), /tool_omitted.*word/)
      const { error } = await collect(ask(model, 'hi', { tools, toolChoice: { name: 'word' } }))
      assert.match(error!.message, /"word".*not an object/)
      await collect(ask(model, 'hi', { tools }))
      assert.is(requests[1]!.body.tools.length, protocol === 'anthropic' ? 1 : 2)
    }
  } finally {
    process.emitWarning = emitWarning
  }
  assert.equal(
    warnings.map((message) => /"(\w+)"/.exec(String(message))![1]),
    ['word', 'query', 'word', 'word'],
  )
})

test.run()
