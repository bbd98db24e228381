import fc from 'fast-check'
import type { JsonSchema } from 'it-harness'
import { extract } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { z } from 'zod'
import { suite } from '../../support/suite.ts'

const test = suite('reading a reply')

async function read(schema: z.ZodType | JsonSchema, reply: string) {
  return (await extract({ model: scripted(reply), schema, mode: 'prompt', maxAttempts: 1 }).run('Go')).output
}

const person = z.object({ name: z.string(), age: z.number() })
const ADA = { name: 'Ada', age: 36 }
const json = JSON.stringify(ADA)

for (const [kind, reply] of Object.entries({
  'a fence': `Here it is:\n\`\`\`json\n${json}\n\`\`\`\nAnything else?`,
  'a fence with CRLF and a BOM': `\uFEFF\`\`\`json\r\n${json}\r\n\`\`\`\r\n`,
  'a fence beside an example in prose': `\`\`\`\n${json}\n\`\`\`\nOr {"name":"Bob","age":1} for Bob.`,
  'prose with brackets and apostrophes': `It's [roughly] this :-{ and that's all: ${json} [1]`,
  'a draft and its correction': `First {"name":"Ada","age":35}, no: ${json}`,
  'thinking aloud': `<think>Perhaps {"name": </think>${json}`,
  'loose syntax': `{name: 'Ada', // it's her\n age: 36,}`,
  'curly quotes': '{“name”: “Ada”, “age”: 36}',
  'a string': JSON.stringify(json),
  'an envelope': `{"person":${json}}`,
  'an array of one': `[${json}]`,
})) {
  test(`finds JSON in ${kind}`, async () => assert.equal(await read(person, reply), ADA))
}

test('never completes JSON that stops short, wherever it stops', async () => {
  const lenient = z.object({ name: z.string().optional(), kin: z.array(z.unknown()).optional() })
  const whole = '```json\n{"kin": [{"name": "a}"}, [1, 2]], "name": "Ada"}'
  for (let end = 0; end < whole.length; end++) assert.is(await read(lenient, whole.slice(0, end)), undefined)
})

test('takes nothing from a reply that hit its token limit', async () => {
  const model = scripted({ text: json, reason: 'max_tokens' })
  assert.is((await extract({ model, schema: person, maxAttempts: 1 }).run('Go')).reason, 'error')
})

const shape = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('label'), size: z.string() }),
  z.object({ kind: z.literal('circle'), size: z.number() }),
])
const tree: z.ZodType = z.object({ n: z.number(), kids: z.lazy(() => z.array(tree)).optional() })

const NEAR_MISSES: [schema: z.ZodType, given: unknown, meant: unknown][] = [
  [z.array(z.number()), '[1, "2"]', [1, 2]],
  [z.array(z.string()), 'one', ['one']],
  [z.array(z.string()), '007', ['007']],
  [z.array(person), ADA, [ADA]],
  [z.array(person), { people: [ADA] }, [ADA]],
  [z.number(), ' 4.5 ', 4.5],
  [z.number(), { value: '4' }, 4],
  [z.number(), { field: 4 }, 4],
  [z.string(), ['one'], 'one'],
  [z.string(), 42, '42'],
  [z.boolean(), 'False', false],
  [z.enum(['low', 'high']), 'High', 'high'],
  [z.number().nullable(), '3', 3],
  [z.object({ note: z.string().optional() }), { note: null }, {}],
  [z.record(z.string(), z.number()), { a: '1' }, { a: 1 }],
  [z.tuple([z.number(), z.string()]), ['1', '2'], [1, '2']],
  [shape, { kind: 'circle', size: '2' }, { kind: 'circle', size: 2 }],
  [tree, { n: '1', kids: [{ n: '2' }] }, { n: 1, kids: [{ n: 2 }] }],
]

test('reconciles near misses', async () => {
  for (const [field, given, meant] of NEAR_MISSES) {
    assert.equal(await read(z.object({ field }), JSON.stringify({ field: given })), { field: meant })
  }
})

const FAR_MISSES: [schema: z.ZodType, given: string][] = [
  [z.number(), '""'],
  [z.number(), '"12 apples"'],
  [z.number(), '"1,5"'],
  [z.number(), '"9007199254740993"'],
  [z.number(), 'null'],
  [z.number(), 'true'],
  [z.number(), '[1, 2]'],
  [z.number(), '{"cents": 500}'],
  [z.int(), '"1.5"'],
  [z.string(), 'null'],
  [z.string(), '{"error": "unknown"}'],
  [z.boolean(), '"maybe"'],
  [z.array(z.string()), 'null'],
  [z.array(z.string()), '""'],
  [z.array(z.string()), '"[\\"a\\", \\"b"'],
  [z.array(z.number()), '[1, 2, ...]'],
  [z.number().nullable(), ''],
  [person, '{"name": "Ada"}'],
]

test('invents nothing', async () => {
  for (const [field, given] of FAR_MISSES) {
    assert.is(await read(z.object({ field }), `{"field": ${given}}`), undefined, given)
  }
  assert.is(await read(z.string(), 'I do not know.'), undefined)
  assert.is(await read(z.array(z.string()), 'None [see above].'), undefined)
  assert.is(await read(z.array(z.number()), 'It is [1, "x", 3], as in [2].'), undefined)
})

test('an answer need not be an object, with its wrapper or without', async () => {
  for (const [schema, value] of [
    [z.array(z.string()), ['a']],
    [z.number(), 0],
    [z.boolean(), false],
    [z.null(), null],
    [shape, { kind: 'label', size: 'L' }],
  ] as const) {
    assert.equal(await read(schema, JSON.stringify({ value })), value)
    assert.equal(await read(schema, JSON.stringify(value)), value)
    assert.equal(await read(schema, `\`\`\`json\n${JSON.stringify(value)}\n\`\`\``), value)
  }
})

test('a value that is valid comes through unchanged, from a fence in prose', () =>
  fc.assert(
    fc.asyncProperty(fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 3 })), async (value) => {
      const written = JSON.stringify(value, null, 1)
      const output = await read({ type: 'object' }, `Sure:\n\`\`\`json\n${written}\n\`\`\``)
      assert.is(JSON.stringify(output, null, 1), written)
    }),
    { seed: 5, numRuns: 100 },
  ))

test('a reply nested too deeply, or a transform that throws, is only an invalid answer', async () => {
  assert.is(await read(tree, `${'{"n":1,"kids":['.repeat(20_000)}${']}'.repeat(20_000)}`), undefined)
  const parsing = z.object({ url: z.string().transform((each) => new URL(each)) })
  assert.is(await read(parsing, '{"url": "no"}'), undefined)
})

test('an example does not stand in for an answer that is wrong, and a remark does not hide one', async () => {
  for (const wrong of ['{"name":"Bob","age":"old"}', '{"person":{"name":"Bob","age":"old"}}']) {
    assert.is(await read(person, `Like ${json}, it is ${wrong}`), undefined)
  }
  assert.equal(await read(person.partial(), `${json} and I used {"source":"memory"}`), ADA)
})

test('an envelope is opened when all fields are optional too, unless any key is allowed', async () => {
  assert.equal(await read(person.partial(), `{"result":${json}}`), ADA)
  assert.equal(await read(person.partial().catchall(person), `{"friend":${json}}`), { friend: ADA })
})

test('a label needs no quotes', async () => {
  const level = z.enum(['low', 'high'])
  assert.equal([await read(level, 'High\n'), await read(level, 'Not high')], ['high', undefined])
})

test.run()
