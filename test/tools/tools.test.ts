import { toStandardJsonSchema } from '@valibot/to-json-schema'
import {
  compileSchema,
  chain,
  collect,
  end,
  event,
  isToolResult,
  loop,
  runTools,
  step,
  text,
  tool,
  toolCall,
  toolResult,
  type Tool,
} from 'it-harness'
import { agent, type AgentOptions } from 'it-harness/harnesses'
import { scripted, type Reply } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import * as v from 'valibot'
import { z } from 'zod'
import { all, deferred, never, settle } from '../support/streams.ts'
import { suite } from '../support/suite.ts'

const test = suite('tools')
const simple = (name: string, execute: Tool['execute']) => tool({ name, inputSchema: { type: 'object' }, execute })

/** What the model is sent for these calls. */
async function resultsOf(tools: Tool[], calls: Reply['calls'], options: Partial<AgentOptions> = {}) {
  const model = scripted({ calls }, 'done')
  assert.is((await agent({ model, tools, ...options }).run('go')).text, 'done')
  return model.requests[1]!.messages.at(-1)!.content as { output: any; isError?: boolean }[]
}

test('takes zod, valibot and JSON Schema, and tells the model what is wrong', async () => {
  const schemas = [
    z.object({ count: z.number() }),
    toStandardJsonSchema(v.object({ count: v.number() })),
    Object.freeze({ type: 'object', properties: { count: { type: 'number' } }, required: ['count'] }),
  ]
  for (const inputSchema of schemas) {
    const double = tool({ name: 'double', inputSchema, execute: ({ count }: any) => count * 2 })
    const inputs = [{ count: 2 }, { count: 'two' }, {}]
    const [good, ...bad] = await resultsOf(
      [double],
      inputs.map((input) => ({ name: 'double', input })),
    )
    assert.is(good!.output, '4')
    for (const each of bad) assert.ok(each.isError && /count/.test(each.output), each.output)
  }
})

test('a JSON Schema from an older draft or another language keeps its meaning', async () => {
  for (const [schema, good, bad] of [
    [{ minimum: 0, exclusiveMinimum: true }, 1, 0],
    [{ maximum: 5, exclusiveMaximum: false }, 5, 6],
    [{ type: 'object', properties: null, required: null }, {}, 1],
    [{ type: 'object', properties: { a: { type: 'object', required: true } } }, { a: {} }, { a: 1 }],
    [{ const: null }, null, 1],
    [{ pattern: '^(?P<word>[a\\-c]+)\\_\\d\\.$' }, 'a-_1.', 'b_1.'],
  ] as const) {
    const { validate } = compileSchema(schema)
    assert.equal(await validate(good), { value: good })
    assert.ok((await validate(bad)).problems, JSON.stringify(schema))
  }
})

test('names a property that the schema forbids', async () => {
  const strict = tool({
    name: 's',
    inputSchema: { type: 'object', properties: { a: { type: 'number' }, b: false }, additionalProperties: false },
    execute() {},
  })
  const results = await resultsOf(
    [strict],
    [{ extra: 1 }, { b: 1 }].map((input) => ({ name: 's', input })),
  )
  assert.match(results[0]!.output, /extra/)
  assert.match(results[1]!.output, /- b|"b"/)
})

test('a bad definition throws where it is made', () => {
  assert.throws(() => tool({ name: 'x', inputSchema: {} }), /execute/)
  assert.throws(() => tool({ name: 'x', inputSchema: z.date(), execute() {} }), /Tool x: inputSchema/)
  assert.throws(() => tool({ name: 'x', inputSchema: { a: z.number() }, execute() {} }), /z\.object/)
  assert.throws(
    () => agent({ model: scripted(), tools: [simple('x', never), simple('x', never)] }),
    /Two tools are named x/,
  )
})

test('an unknown name, a throw and an output that is not JSON become error results', async () => {
  const tools = [simple('throws', () => Promise.reject(new Error('disk full'))), simple('big', () => 1n)]
  const results = await resultsOf(tools, [{ name: 'nope' }, { name: 'throws' }, { name: 'big' }])
  assert.ok(results.every(({ isError }) => isError))
  ;[/tools are: throws, big/, /disk full/, /not JSON/].forEach((pattern, at) =>
    assert.match(results[at]!.output, pattern),
  )
})

test('results leave as they finish, and go back in call order', async () => {
  const slow = deferred<string>()
  const model = scripted({ calls: [{ name: 'slow' }, { name: 'quick' }] }, 'done')
  const run = agent({ model, tools: [simple('slow', () => slow.promise), simple('quick', () => 'quick')] }).run('go')
  const finished: unknown[] = []
  for await (const frame of run) {
    if (!isToolResult(frame)) continue
    finished.push(frame.content.output)
    slow.resolve('slow')
  }
  assert.equal(finished, ['quick', 'slow'])
  assert.equal(
    (await run).messages[1]!.content.map((block: any) => block.output),
    ['slow', 'quick'],
  )
})

test('concurrency is a setting', async () => {
  let running = 0
  let most = 0
  const busy = simple('busy', async () => {
    most = Math.max(most, ++running)
    await settle()
    running--
  })
  await resultsOf(
    [busy],
    Array.from({ length: 6 }, () => ({ name: 'busy' })),
    { toolConcurrency: 2 },
  )
  assert.is(most, 2)
})

test('a call past its deadline is told, and the run goes on', async () => {
  let signal!: AbortSignal
  const [result] = await resultsOf(
    [simple('stuck', (_, context) => ((signal = context.signal), never()))],
    [{ name: 'stuck' }],
    { toolTimeoutMs: 1 },
  )
  assert.ok(signal.aborted)
  assert.match(result!.output, /timed out after 1 ms/)
})

test('the frame carries all of a long result, and images stay images', async () => {
  const image = { type: 'image', mediaType: 'image/png', data: 'AAAA' }
  const model = scripted({ calls: [{ name: 'long' }, { name: 'photo' }] }, 'done')
  const run = agent({
    model,
    cache: false,
    tools: [simple('long', () => 'x'.repeat(100_000)), simple('photo', () => image)],
  }).run('go')
  assert.is(((await all(run)).find(isToolResult)!.content.output as string).length, 100_000)
  const [long, photo] = model.requests[1]!.messages.at(-1)!.content as any[]
  assert.equal([long.output.length, photo.output], [65_536, [image]])
})

test('an external tool leaves its call pending, and its result resumes the run', async () => {
  const tools = [tool({ name: 'ask', inputSchema: {}, external: true }), simple('own', () => 'ran')]
  const helper = agent({ model: scripted({ calls: [{ name: 'ask' }, { name: 'own' }] }, 'thanks'), tools })
  const first = await helper.run('go')
  assert.equal([first.reason, first.pending!.map(({ name }) => name)], ['tool_use', ['ask']])
  assert.is((await helper.run(['go', ...first.messages, toolResult(first.pending![0]!, 'yes')])).text, 'thanks')
})

test('a tool can send events, and changing its input changes no message', async () => {
  const noisy = simple('noisy', async (input: any, { emit }) => {
    input.changed = true
    await emit(event('progress', 50))
  })
  const run = agent({ model: scripted({ calls: [{ name: 'noisy' }] }, 'done'), tools: [noisy] }).run('go')
  assert.equal(
    (await all(run)).filter(({ type }) => type === 'EVENT'),
    [event('progress', 50)],
  )
  assert.equal(((await run).messages[0]!.content[0] as any).input, {})
})

test('no call runs from a failed reply, a refusal or malformed arguments', async () => {
  let runs = 0
  const tools = [simple('t', () => runs++)]
  for (const reply of [{ error: 'cut' }, { reason: 'refusal' }]) {
    await collect(loop(chain(scripted({ calls: [{ name: 't' }], ...reply }), runTools(tools)))([text('go')]))
  }
  const frames = await all(
    runTools(tools)([toolCall({ id: '1', name: 't', input: {}, malformed: '{,' }), step('tool_use'), end('tool_use')]),
  )
  assert.equal([runs, frames.find(isToolResult)!.content.isError], [0, true])
})

test.run()
