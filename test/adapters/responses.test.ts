import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { completed, read, sent, sentAfter, sse } from './wire.ts'

const test = suite('Responses streams')

const added = (output_index: number, item: object) => ({ type: 'response.output_item.added', output_index, item })
const done = (output_index: number, item: object) => ({ type: 'response.output_item.done', output_index, item })
const piece = (kind: string, output_index: number, delta: string) => ({
  type: `response.${kind}.delta`,
  output_index,
  item_id: `rotating-${delta}`,
  delta,
})
const incomplete = (reason: string) => ({ type: 'response.incomplete', response: { incomplete_details: { reason } } })

const thought = {
  type: 'reasoning',
  id: 'rs',
  summary: [{ type: 'summary_text', text: 'Hm' }],
  encrypted_content: 'whole',
}
const message = {
  type: 'message',
  id: 'msg',
  role: 'assistant',
  status: 'completed',
  phase: 'commentary',
  content: [{ type: 'output_text', text: 'Yes', annotations: [] }],
}
const call = { type: 'function_call', id: 'fc', call_id: 'a', name: 'f', arguments: '{"x":1}' }

const SHAPES = {
  'streamed under ids that change': sse(
    added(0, { ...thought, encrypted_content: 'part' }),
    piece('reasoning_summary_text', 0, 'Hm'),
    done(0, thought),
    added(1, message),
    piece('output_text', 1, 'Y'),
    piece('output_text', 1, 'es'),
    done(1, message),
    added(2, { ...call, arguments: '' }),
    piece('function_call_arguments', 2, '{"x"'),
    done(2, call),
    completed({ output: [{ ...thought, encrypted_content: 'another' }, message, call] }),
  ),
  'sent only when done': sse(done(0, thought), done(1, message), done(2, call), completed({ output: [] })),
  'all sent at one index': sse(done(0, thought), done(0, message), done(0, call), completed()),
  'sent only in the last event': sse(completed({ output: [thought, message, call] })),
  'never marked done': sse(
    added(0, thought),
    added(1, message),
    added(2, call),
    completed({ output: [thought, message, call] }),
  ),
  'done out of order': sse(
    added(0, thought),
    piece('reasoning_text', 0, 'Hm'),
    added(1, message),
    piece('output_text', 1, 'Yes'),
    done(1, message),
    done(0, thought),
    done(2, call),
    completed(),
  ),
}
for (const [shape, body] of Object.entries(SHAPES)) {
  test(`reads items that are ${shape}, and sends them back in order`, async () => {
    const { text, reasoning, toolCalls, reason } = await read('responses', body)
    assert.equal(
      [text, reasoning, toolCalls, reason],
      ['Yes', 'Hm', [{ id: 'a', name: 'f', input: { x: 1 } }], 'tool_use'],
    )
    assert.equal((await sentAfter('responses', body)).input.slice(1, -1), [thought, message, call])
  })
}

test('text that no item announced is not read again from the last event', async () => {
  assert.is(
    (await read('responses', sse(piece('output_text', 0, 'Yes'), completed({ output: [message] })))).text,
    'Yes',
  )
})

test('an incomplete call gives none, and the reasoning that led to it stays behind', async () => {
  const cut = { ...call, arguments: '{"x":1}', status: 'incomplete' }
  const body = sse(done(0, message), done(1, thought), done(2, cut), incomplete('max_output_tokens'))
  const { toolCalls, reason } = await read('responses', body)
  assert.equal([toolCalls, reason], [[], 'max_tokens'])
  assert.equal((await sentAfter('responses', body)).input.map(({ type }: any) => type).slice(1), ['message'])
})

test('a refusal and a content filter are refusals', async () => {
  const { text, reason, detail } = await read('responses', sse(piece('refusal', 0, 'No'), completed()))
  assert.equal([text, reason, detail], ['', 'refusal', 'No'])
  assert.is((await read('responses', sse(incomplete('content_filter')))).reason, 'refusal')
})

test('reasoning that is only an id stays behind, and so do the ids that point to it', async () => {
  const { input } = await sentAfter(
    'responses',
    sse(done(0, { type: 'reasoning', id: 'rs', summary: [] }), done(1, call), completed()),
  )
  const { id: _, ...anonymous } = call
  assert.equal(input[1], anonymous)
})

test("a server tool's item goes back, and a call that was stored as opaque data stays behind", async () => {
  const search = { type: 'web_search_call', id: 'ws', status: 'completed' }
  const { reason, toolCalls, messages } = await read('responses', sse(done(0, search), completed()))
  assert.equal([reason, toolCalls], ['end', []])
  const [kept] = messages[0]!.content as any[]
  const patch = { ...kept, opaque: { item: { type: 'apply_patch_call', id: 'ap', call_id: 'p' } } }
  assert.equal((await sent('responses', ['hi', { role: 'assistant', content: [kept, patch] }])).input.slice(1), [
    search,
  ])
})

test('a failed response reports its error and its usage', async () => {
  const response = {
    error: { code: 'rate_limit_exceeded', message: 'Try again in 1.5s' },
    usage: { input_tokens: 3, output_tokens: 1 },
  }
  const { error, usage } = await read('responses', sse({ type: 'response.failed', response }))
  assert.equal([error?.kind, error?.retryAfterMs, usage], ['rate_limit', 1500, { inputTokens: 3, outputTokens: 1 }])
})

test('parallel calls keep their own arguments when positions or ids are missing or shared', async () => {
  const calls = ['a', 'b'].map((id) => ({ type: 'function_call', call_id: id, name: id, arguments: `{"${id}":1}` }))
  for (const [output_index, id] of [[], [0], [undefined, 'same']] as [any, string?][]) {
    const announced = calls.flatMap((each) => [
      added(output_index, { ...each, id, arguments: '' }),
      { ...piece('function_call_arguments', output_index, each.arguments), item_id: each.call_id },
    ])
    for (const start of [announced, []]) {
      const body = sse(...start, ...calls.map((each) => done(output_index, { ...each, id })), completed())
      assert.equal((await read('responses', body)).toolCalls, [
        { id: 'a', name: 'a', input: { a: 1 } },
        { id: 'b', name: 'b', input: { b: 1 } },
      ])
    }
  }
})

test('pieces of an item that was not announced count once, and hide no other item', async () => {
  for (const start of [
    [added(0, thought), done(0, thought), piece('output_text', 1, 'Yes')],
    [piece('reasoning_text', 0, 'Hm')],
  ]) {
    const { text, reasoning } = await read('responses', sse(...start, completed({ output: [thought, message] })))
    assert.equal([text, reasoning], ['Yes', 'Hm'])
  }
})

test.run()
