import fc from 'fast-check'
import {
  abort,
  collect,
  end,
  event,
  mapRequest,
  message,
  reset,
  step,
  text,
  textToolCalls,
  thinkTags,
  tool,
  wrap,
} from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { assertLaws, checkLayer, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { ENDED, framesOf, resultsOf } from './replies.ts'

const test = suite('textToolCalls')

const inputSchema = { type: 'object', properties: { text: { type: 'string' }, times: { type: 'integer' } } }
const params = { tools: ['say', 'say_more'].map((name) => ({ name, inputSchema })) }
const INPUT = { text: '1 "}</tool_call></parameter> \\', times: 2 }
const ARGS = JSON.stringify(INPUT)
const CALL = `{"name": "say", "arguments": ${ARGS}}`
const XML = `<function=say>\n<parameter=text>\n${INPUT.text}\n</parameter>\n<parameter=times>\n2\n</parameter>\n</function>`
const HERMES = `<tool_call>\n${CALL}\n</tool_call>`
const layer = textToolCalls()

test('reads each form, however the text is split', async () => {
  for (const [reply, count, said = ''] of [
    [`\n${HERMES}\n${HERMES}\n`, 2],
    [
      `<tool_call>say\n<arg_key>text</arg_key>\n<arg_value>${INPUT.text}</arg_value><arg_key>times</arg_key><arg_value>2</arg_value>\n</tool_call>`,
      1,
    ],
    [`I'll use \`say\`. ${HERMES} Wait.`, 1, "I'll use `say`.  Wait."],
    [`<tool_call>${CALL}`, 1],
    [`<tool_call>${JSON.stringify({ arguments: ARGS, name: 'say' })}</tool_call>`, 1],
    [`<tool_call>\n${XML}\n</tool_call>\n<tool_call>\n${XML}\n</tool_call>`, 2],
    [`${XML}\n</tool_call>`, 1],
    [`<function=say>${ARGS}</function>`, 1],
    [`[TOOL_CALLS] [${CALL}, ${CALL}]`, 2],
    [`[TOOL_CALLS]say[ARGS]${ARGS}[TOOL_CALLS]say[CALL_ID]a1[ARGS]${ARGS}[TOOL_CALLS]say${ARGS}`, 3],
    [`<|python_tag|>{"type": "function", "name": "say", "parameters": ${ARGS}}; ${CALL}<|eom_id|>`, 2],
    [`${CALL}\n${CALL}`, 2],
    [`[${CALL}]`, 1],
    [`\`\`\`json\r\n${CALL}\r\n\`\`\`\r\n`, 1],
  ] as const) {
    const [whole, split] = await resultsOf(layer, reply, params)
    assert.equal(split, whole, reply)
    const calls = whole!.toolCalls.map(({ id: _, ...call }) => call)
    assert.equal(
      [calls, whole!.text, whole!.reason],
      [Array(count).fill({ name: 'say', input: INPUT }), said, 'tool_use'],
      reply,
    )
    assert.is(new Set(whole!.toolCalls.map(({ id }) => id)).size, count)
  }
})

test('leaves what is quoted, is not offered or is no call', async () => {
  for (const [reply, given = params] of [
    [`Like so:\n\`\`\`xml\n${HERMES}\n\`\`\``],
    [`\`\`\`\n${HERMES}\n\`\`\``],
    [`Write \`<tool_call>${CALL}</tool_call>\`, or <tool_call> and [TOOL_CALLS] alone.`],
    [`For example:\n\`\`\`json\n${CALL}\n\`\`\``],
    [`${CALL} is how it looks.`],
    ['{"name": "say"}'],
    ['{"name": "say", "description": "Says it", "parameters": {}}'],
    [HERMES.replace('say', 'shout')],
    [XML.replace('say', 'shout')],
    [HERMES, {}],
    [HERMES, { ...params, toolChoice: 'none' }],
    [HERMES, { ...params, toolChoice: { name: 'say_more' } }],
    [CALL, { ...params, outputSchema: { name: 'answer', schema: {} } }],
  ] as const) {
    for (const result of await resultsOf(layer, reply, given))
      assert.equal([result.text, result.reason], [reply, 'end'])
  }
})

test('markup that is cut off stays text, wherever it stops', async () => {
  for (const whole of [`<tool_call>${CALL}`, XML, `[TOOL_CALLS]say[ARGS]${ARGS}`, `${CALL} `]) {
    for (let length = 1; length < whole.length; length++) {
      const ending = length % 2 ? [abort()] : [step('max_tokens'), end('max_tokens')]
      const frames = await framesOf(layer, [whole.slice(0, length), ...ending], params)
      assert.is((await collect(frames)).text, whole.slice(0, length))
      assert.not(frames.some(({ type }) => type === 'TOOL'))
    }
  }
})

test('marked JSON that is broken is a malformed call, and a long number keeps its digits', async () => {
  const callIn = async (json: string) =>
    (await resultsOf(layer, `<tool_call>${json}</tool_call>`, params))[1]!.toolCalls[0]!
  for (const json of ['{"name":"say","arguments":{"times":1}', '{"name":"say","arguments":{"text":"5" tall"}}']) {
    assert.match((await callIn(json)).malformed!, json)
  }
  assert.equal((await callIn('{"name":"say","arguments":{"text":7300000000000000123}}')).input, {
    text: '7300000000000000123',
  })
})

test('other text and other JSON stream', async () => {
  const tick = event('tick')
  for (const start of ['a < b [1]', '{"name": "Ada', '{"count', '```ts', '[1', '<tool_call> is']) {
    const frames = await framesOf(layer, [start, tick], params)
    assert.equal([frames.pop(), (await collect(frames)).text], [tick, start])
  }
})

test("in GLM's form, a name that starts with another is read whole", async () => {
  const { toolCalls } = await collect(await framesOf(layer, ['<tool_call>say', '_more</tool_call>', ...ENDED], params))
  assert.equal(
    toolCalls.map(({ name }) => name),
    ['say_more'],
  )
})

test('an id is the same after a RESET, and new in the next turn', async () => {
  const first = await collect(await framesOf(layer, [HERMES, ...ENDED], params))
  assert.match(first.toolCalls[0]!.id, /^[a-z\d]{9}$/)
  assert.equal(await collect(await framesOf(layer, [HERMES, '<tool', reset(), HERMES, ...ENDED], params)), first)
  assert.is((await collect(await framesOf(layer, [HERMES, reset(), 'No.', ...ENDED], params))).reason, 'end')
  const next = await collect(await framesOf(layer, [HERMES, ...ENDED], params, first.messages.map(message)))
  assert.is.not(next.toolCalls[0]!.id, first.toolCalls[0]!.id)
})

test('any text gives the same in pieces, and comes out whole where it holds no call', () => {
  const parts = ['<tool_call>', '</tool_call>', '<function=say>', '</function>', '<parameter=text>', '</parameter>']
  const part = fc.constantFrom(
    ...parts,
    '[TOOL_CALLS]',
    '<|python_tag|>',
    CALL,
    'say',
    '```',
    ...'{}[]"\\`;< \n'.split(''),
  )
  const keeps = async (pieces: string[]) => {
    const [whole, split] = await resultsOf(layer, pieces.join(''), params)
    assert.equal(split, whole)
    if (whole!.toolCalls.length === 0) assert.is(whole!.text, pieces.join(''))
  }
  return fc.assert(fc.asyncProperty(fc.array(part, { maxLength: 8 }), keeps), { seed: 16, numRuns: 200 })
})

test('an agent runs the call, and not one that the model only thought of', async () => {
  const heard: unknown[] = []
  const say = tool({ name: 'say', inputSchema, execute: (input) => heard.push(input) })
  const model = wrap(scripted(`<think>${HERMES}</think>\n${XML}`, 'Done.'), layer, thinkTags())
  assert.equal([(await agent({ model, tools: [say] }).run([text('Go')])).text, heard], ['Done.', [INPUT]])
})

test('keeps the laws', () => {
  const offer = mapRequest((request) => ({ ...request, params: { ...params, ...request.params } }))
  const replies = ['<tool_call>{"name":"say"}</tool_call>']
  return assertLaws(checkLayer((inner) => wrap(inner, offer, layer), { replies }))
})

test.run()
