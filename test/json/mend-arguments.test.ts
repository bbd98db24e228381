import { Validator } from '@cfworker/json-schema'
import fc from 'fast-check'
import { coerceJson, collect, escalate, mendArguments, salvageJson, text, wrap, type JsonSchema } from 'it-harness'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { z } from 'zod'
import { parseArguments } from '../../src/frames/json.ts'
import { suite } from '../support/suite.ts'

const test = suite('mendArguments')

const described = (schema: z.ZodType) => z.toJSONSchema(schema, { io: 'input' }) as JsonSchema
const mend = (schema: z.ZodType, json: string): any => mendArguments(parseArguments(json), described(schema))
const mendField = (field: z.ZodType, json: string) => mend(z.object({ field }), `{"field":${json}}`)
const LONG = '7300000000000000123'
const tree: z.ZodType = z.object({ n: z.number(), kids: z.lazy(() => z.array(tree)).optional() })
const shape = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('label'), size: z.string() }),
  z.object({ kind: z.literal('circle'), size: z.number() }),
])

test('mends what has one meaning', () => {
  for (const [field, json, meant] of [
    [z.int(), '"2"', 2],
    [z.boolean(), '"True"', true],
    [z.literal([1, 2]), '"2"', 2],
    [z.number().nullable(), '"null"', null],
    [z.array(z.number()), '"[1, \\"2\\"]"', [1, 2]],
    [z.object({ text: z.string() }), '"{\\"text\\":\\"a\\nb\\"}"', { text: 'a\nb' }],
    [z.object({ line: z.int().optional() }), '{"line":null}', {}],
    [z.string(), '"a\r\n\tb \\" c"', 'a\r\n\tb " c'],
    [z.tuple([z.string(), z.number()]), '["1","2"]', ['1', 2]],
    [shape, '{"kind":"circle","size":"2"}', { kind: 'circle', size: 2 }],
    [tree, '{"n":"1","kids":"[{\\"n\\":\\"2\\",\\"kids\\":null}]"}', { n: 1, kids: [{ n: 2 }] }],
    [z.object({ a: z.int() }).and(z.object({ b: z.boolean() })), '{"a":"1","b":"false"}', { a: 1, b: false }],
  ] as const) {
    assert.equal(mendField(field, json), { value: { field: meant } }, json)
  }
  assert.equal(mend(tree, JSON.stringify(JSON.stringify('{"n":1}'))), { value: { n: 1 } })
})

test('leaves what has no meaning, or more than one', () => {
  const either = z.union([z.object({ a: z.int(), b: z.string() }), z.object({ a: z.string(), b: z.int() })])
  for (const [field, json] of [
    [z.number(), '""'],
    [z.number(), '"007"'],
    [z.number(), 'null'],
    [z.int(), '"1.5"'],
    [z.string(), '1.0'],
    [z.array(z.string()), '"a, b"'],
    [z.array(z.number()), '"[1, 2"'],
    [z.record(z.string(), z.string()), '{"gone":null}'],
    [either, '{"a":"1","b":"2"}'],
  ] as const) {
    assert.equal(mendField(field, json), { value: { field: JSON.parse(json) } }, json)
  }
})

test('never mends arguments that were cut off, wherever', () => {
  const whole = '{"kids":[{"n":"1"}],"note":"a\n}","n":12}'
  for (let end = 1; end < whole.length; end++) assert.ok(mend(tree, whole.slice(0, end)).problems, whole.slice(0, end))
})

test('a long number keeps its digits, or the problem says why it cannot', () => {
  for (const field of [z.string(), z.unknown(), z.union([z.number(), z.string()])]) {
    assert.equal(mendField(field, LONG), { value: { field: LONG } })
  }
  assert.match(mendField(z.int().nullable(), LONG).problems[0], `field: ${LONG} cannot be held`)
  assert.match(mendField(z.number(), `"${LONG}"`).problems[0], 'without rounding')
  assert.match(mendField(z.array(z.number()), `"[1,${LONG}]"`).problems[0], 'field.1: ')
  assert.match(mendField(shape, `{"kind":"circle","size":${LONG}}`).problems[0], 'field.size: ')
})

test('__proto__ stays data, and equal strings become separate objects', () => {
  const { value } = mend(z.record(z.string(), z.array(z.int())), '{"__proto__":"[1]","other":"[1]"}')
  assert.is(JSON.stringify(value), '{"__proto__":[1],"other":[1]}')
  assert.is(Object.getPrototypeOf(value), Object.prototype)
  assert.is.not(value.other, Object.values(value)[0])
})

test('valid input is returned itself, under any schema', () => {
  const key = fc.constantFrom('a', 'b')
  const leaf = fc.constantFrom<unknown>(null, 1, 1.5, true, '1', 'true', 'null', '[1]', '{"a":1}', 'x', LONG)
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 2 }, leaf, fc.array(tie('value'), { maxLength: 2 }), fc.dictionary(key, tie('value'))),
  }))
  const type = fc.subarray(['null', 'integer', 'number', 'boolean', 'string', 'array', 'object'], { minLength: 1 })
  const { schema } = fc.letrec((tie) => ({
    schema: fc.oneof(
      { maxDepth: 2 },
      fc.record({ type }),
      fc.record({ enum: fc.array(value, { minLength: 1, maxLength: 3 }) }),
      fc.record({ items: tie('schema'), prefixItems: fc.tuple(tie('schema')) }),
      fc.record({ properties: fc.dictionary(key, tie('schema')), additionalProperties: tie('schema') }),
      fc.dictionary(fc.constantFrom('anyOf', 'oneOf', 'allOf'), fc.tuple(tie('schema'), tie('schema')), { maxKeys: 1 }),
    ),
  }))
  const keepsValid = (input: any, given: any) => {
    const plain = JSON.parse(JSON.stringify({ input, given }))
    fc.pre(new Validator(structuredClone(plain.given), '2020-12').validate(plain.input).valid)
    assert.is((mendArguments(plain, plain.given) as any).value, plain.input)
  }
  fc.assert(fc.property(value, schema, keepsValid), { seed: 16, numRuns: 500 })
})

test('recursive unions and cycles of references cost no more than the input', () => {
  const branch = (tag: string) => ({ type: 'object', properties: { next: { $ref: '#' }, [tag]: { type: 'integer' } } })
  const schema = { anyOf: [branch('n'), branch('n'), { $ref: '#' }, { $ref: '#' }] }
  const nested = (n: string) => `${'{"next":'.repeat(100)}{"n":${n}}${'}'.repeat(100)}`
  assert.is(JSON.stringify((mendArguments(parseArguments(nested('"1"')), schema) as any).value), nested('1'))
  const lists = { anyOf: [1, 2].map(() => ({ type: 'array', items: { $ref: '#' } })) }
  assert.not(coerceJson('a', lists, { loose: true }).problems)
})

test('escalate does not take a call that can be mended for an empty reply', async () => {
  const model = scripted({ reasoning: 'Hm.', calls: [{ name: 'write', malformed: '{"text":"a\nb"}' }] })
  assert.is((await collect(wrap(model, escalate())([text('Go')]))).reason, 'tool_use')
})

test('salvage rounds no number, with repair or without', async () => {
  assert.equal(await salvageJson(`So: {"id": ${LONG}}`), [{ id: LONG }])
  assert.equal(await salvageJson(`{id: ${LONG}, n: 1,}`), [{ id: LONG, n: 1 }])
})

test.run()
