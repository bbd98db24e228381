import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { chat, delta, read, sentAfter, sse } from './wire.ts'

const test = suite('Chat Completions streams')

const piece = (index: number | undefined, id: string | undefined, name: string | undefined, args: unknown) =>
  delta({ tool_calls: [{ index, id, function: { name, arguments: args } }] })
const _ = undefined
const A = { id: 'a', name: 'f', input: { x: 1 } }
const B = { id: 'b', name: 'f', input: { x: 2 } }

const CALLS: Record<string, [object[], object[]]> = {
  'pieces of two calls interleave': [
    [piece(0, 'a', 'f', '{"x"'), piece(1, 'b', 'f', '{"x"'), piece(0, _, _, ':1}'), piece(1, _, _, ':2}')],
    [A, B],
  ],
  'the first index is not 0': [[piece(3, 'a', 'f', ''), piece(3, _, _, '{"x":1}')], [A]],
  'there is no index': [
    [piece(_, 'a', 'f', '{"x"'), piece(_, _, _, ':1}'), piece(_, 'b', 'f', '{"x":2}')],
    [A, B],
  ],
  'every call has index 0': [
    [piece(0, 'a', 'f', '{"x":1}'), piece(0, 'b', 'f', '{"x":2}')],
    [A, B],
  ],
  'the index changes within a call': [
    [piece(0, 'a', 'f', '{"x":1}'), piece(0, 'b', 'f', ''), piece(1, _, _, '{"x":2}')],
    [A, B],
  ],
  'id and name are repeated': [[piece(0, 'a', 'f', '{"x"'), piece(0, 'a', 'f', ':1}')], [A]],
  'id and name are empty later': [[piece(0, 'a', 'f', '{"x"'), piece(0, '', '', ':1}')], [A]],
  'each piece has a new id': [[piece(0, 'a', 'f', '{"x"'), piece(0, 'other', _, ':1}')], [A]],
  'the name comes last': [[piece(0, 'a', _, '{"x"'), piece(0, _, 'f', ':1}')], [A]],
  'the last piece comes twice': [[piece(0, 'a', 'f', '{"x":1'), piece(0, _, _, '}'), piece(0, _, _, '}')], [A]],
  'the whole call comes again': [
    [piece(0, 'a', 'f', '{"x"'), piece(0, _, _, ':1}'), piece(0, 'a', 'f', '{"x":1}')],
    [A],
  ],
  'the whole call comes again at another index': [[piece(0, 'a', 'f', '{"x":1}'), piece(1, 'a', 'f', '{"x":1}')], [A]],
  '"{}" comes before the arguments': [[piece(0, 'a', 'f', '{}'), piece(0, _, _, '{"x"'), piece(0, _, _, ':1}')], [A]],
  'the arguments are an object': [[piece(0, 'a', 'f', { x: 1 })], [A]],
  'the arguments are null': [
    [piece(0, 'a', 'f', null), piece(1, 'b', 'f', 'null')],
    [
      { ...A, input: {} },
      { ...B, input: {} },
    ],
  ],
  'equal pieces are both meant': [
    [piece(0, 'a', 'f', '{"x":{"y":"\\"}"'), piece(0, _, _, '}'), piece(0, _, _, '}')],
    [{ ...A, input: { x: { y: '"}' } } }],
  ],
  'two calls share an id': [
    [piece(0, 'a', 'f', '{"x":1}'), piece(1, 'a', 'f', '{"x":2}')],
    [A, { ...B, id: 'a_*' }],
  ],
  'there are no ids': [
    [piece(0, _, 'f', '{"x":1}'), piece(0, _, 'f', '{"x":2}')],
    [
      { ...A, id: 'call_*' },
      { ...B, id: 'call_*' },
    ],
  ],
  'the call is an old function_call': [
    [delta({ function_call: { name: 'f', arguments: '{"x":1}' } })],
    [{ ...A, id: 'call_*' }],
  ],
  'the arguments are not JSON': [[piece(0, 'a', 'f', '{x:1}')], [{ ...A, input: {}, malformed: '{x:1}' }]],
}
for (const [quirk, [chunks, calls]] of Object.entries(CALLS)) {
  test(`reads calls when ${quirk}`, async () => {
    for (const ending of [[], [delta({}, 'stop')]]) {
      const { toolCalls, reason } = await read('chat', chat(...chunks, ...ending))
      const masked = toolCalls.map((call) => ({ ...call, id: call.id.replace(/_\w{12}$/, '_*') }))
      assert.equal([masked, reason], [calls, 'tool_use'])
      assert.is(new Set(toolCalls.map(({ id }) => id)).size, calls.length)
    }
  })
}

test('a duplicated final chunk counts once, and the usage after it is kept', async () => {
  const last = delta({ content: '!', tool_calls: [{ index: 0, function: { arguments: ':1}' } }] }, 'tool_calls')
  const usage = { choices: [], usage: { prompt_tokens: 3, completion_tokens: 4 } }
  const result = await read('chat', chat(piece(0, 'a', 'f', '{"x"'), last, last, usage))
  assert.equal([result.text, result.toolCalls, result.usage], ['!', [A], { inputTokens: 3, outputTokens: 4 }])
})

test('arguments that were cut off give no call, even before their first piece', async () => {
  for (const cut of ['{"x":', '']) {
    const { toolCalls, reason } = await read(
      'chat',
      chat(piece(0, 'a', 'f', '{"x":1}'), piece(1, 'b', 'f', cut), delta({}, 'length')),
    )
    assert.equal([toolCalls, reason], [[A], 'max_tokens'])
  }
})

test('a finish reason or [DONE] completes a reply, and [DONE] alone is none', async () => {
  assert.is((await read('chat', sse(delta({ content: 'a' }, 'stop')))).reason, 'end')
  assert.is((await read('chat', chat(delta({ content: 'a' })))).reason, 'end')
  for (const body of [sse(delta({ content: 'a' }, '')), chat(), ''])
    assert.is((await read('chat', body)).error?.kind, 'truncated')
})

test('maps finish reasons, and a later "stop" undoes none', async () => {
  const reasons = {
    length: 'max_tokens',
    model_length: 'max_tokens',
    content_filter: 'refusal',
    eos: 'end',
    error: 'error',
  }
  for (const [wire, reason] of Object.entries(reasons)) {
    assert.is((await read('chat', chat(delta({}, wire), delta({}, 'stop')))).reason, reason)
  }
})

test('the usage after a failed finish is kept', async () => {
  const failed = { ...delta({}, 'error'), error: { code: 502, message: 'Upstream died' } }
  const { error, usage } = await read('chat', chat(failed, { usage: { prompt_tokens: 3, completion_tokens: 4 } }))
  assert.equal([error?.message, error?.kind, usage], ['Upstream died', 'server', { inputTokens: 3, outputTokens: 4 }])
})

test('a body that ends inside its usage was cut short, and a chunk of the wrong shape is named', async () => {
  assert.is((await read('chat', `${sse(delta({}, 'stop'))}data: {"usa`)).error?.kind, 'truncated')
  assert.match((await read('chat', chat({ choices: 7 }))).error!.message, 'wrong shape: {"choices":7}')
})

test('a refusal is not text', async () => {
  const { text, reason, detail } = await read(
    'chat',
    chat(delta({ refusal: 'I ' }), delta({ refusal: 'cannot' }, 'stop')),
  )
  assert.equal([text, reason, detail], ['', 'refusal', 'I cannot'])
})

test('reads the first choice only, and leaves think tags in the text', async () => {
  const other = { choices: [{ index: 1, delta: { content: 'no' }, finish_reason: 'length' }] }
  const { text, reason } = await read(
    'chat',
    chat({}, delta({ content: '<think>' }), other, delta({ content: 0 }, 'stop')),
  )
  assert.equal([text, reason], ['<think>0', 'end'])
})

const base = { prompt_tokens: 10, completion_tokens: 4 }
const USAGE: Record<string, [object, object]> = {
  'with unknown cache counts left out': [{ usage: { ...base, prompt_tokens_details: null } }, {}],
  'with 0 as a count': [
    { usage: { ...base, prompt_tokens_details: { cached_tokens: 0, cache_write_tokens: 3 } } },
    { cacheReadTokens: 0, cacheWriteTokens: 3 },
  ],
  'under other names': [{ usage: { ...base, prompt_cache_hit_tokens: 6 } }, { cacheReadTokens: 6 }],
  'in x_groq': [{ x_groq: { usage: base } }, {}],
  'in the choice': [{ choices: [{ usage: base }] }, {}],
  'with reasoning inside the output': [
    { usage: { ...base, total_tokens: 14, completion_tokens_details: { reasoning_tokens: 3 } } },
    { reasoningTokens: 3 },
  ],
  'with reasoning beside the output': [
    { usage: { ...base, total_tokens: 17, completion_tokens_details: { reasoning_tokens: 3 } } },
    { outputTokens: 7, reasoningTokens: 3 },
  ],
  'with the cache beside the input': [
    { usage: { ...base, cached_tokens: 90 } },
    { inputTokens: 100, cacheReadTokens: 90 },
  ],
}
for (const [quirk, [chunk, expected]] of Object.entries(USAGE)) {
  test(`reads the last usage ${quirk}`, async () => {
    const early = { ...delta({}, 'stop'), usage: { prompt_tokens: 1, completion_tokens: 1 } }
    const { usage } = await read('chat', chat(early, chunk, { usage: {} }))
    assert.equal(usage, { inputTokens: 10, outputTokens: 4, ...expected })
  })
}

test('Gemini has its reasoning in the total alone, and its signature on the call', async () => {
  const extra_content = { google: { thought_signature: 'sig' } }
  const call = { id: 'a', type: 'function', function: { name: 'f', arguments: '{}' }, extra_content }
  const body = chat({ ...delta({ tool_calls: [call] }, 'stop'), usage: { ...base, total_tokens: 20 } })
  assert.equal((await read('chat', body, { provider: 'google' })).usage, {
    inputTokens: 10,
    outputTokens: 10,
    reasoningTokens: 6,
  })
  assert.equal((await sentAfter('chat', body, { provider: 'google' })).messages[1].tool_calls, [call])
})

for (const field of ['reasoning_content', 'reasoning', 'reasoning_text']) {
  test(`reasoning that came as ${field} goes back as that`, async () => {
    const { messages } = await sentAfter(
      'chat',
      chat(delta({ [field]: 'H' }), delta({ [field]: 'm' }), delta({ content: 'Yes' })),
    )
    assert.equal(messages[1], { role: 'assistant', content: 'Yes', [field]: 'Hm' })
  })
}

test('reasoning_details count once and go back whole, also when the signature is late', async () => {
  const detail = (more: object) => ({ type: 'reasoning.text', index: 0, format: 'v1', ...more })
  const encrypted = [
    { type: 'reasoning.encrypted', index: 0, data: 'x' },
    { type: 'reasoning.encrypted', index: 0, data: 'y' },
  ]
  const body = chat(
    delta({ reasoning: 'H', reasoning_details: [detail({ text: 'H', signature: '' })] }),
    delta({ reasoning_details: [detail({ text: 'm' })] }),
    delta({ content: 'Yes' }),
    delta({ reasoning_details: [detail({ signature: 'sig' }), ...encrypted] }),
  )
  assert.is((await read('chat', body)).reasoning, 'Hm')
  assert.equal((await sentAfter('chat', body)).messages[1], {
    role: 'assistant',
    content: 'Yes',
    reasoning_details: [detail({ text: 'Hm', signature: 'sig' }), ...encrypted],
  })
})

test('reasoning inside an array of content goes back there', async () => {
  const parts = [
    { type: 'thinking', thinking: [{ type: 'text', text: 'Hm' }] },
    { type: 'reasoning', summary: [{ type: 'summary_text', text: 'Hm', signature: 'sig' }] },
  ]
  for (const part of parts) {
    const content = [part, { type: 'text', text: 'Yes' }]
    const { text, reasoning } = await read('chat', chat(delta({ content })))
    assert.equal([text, reasoning], ['Yes', 'Hm'])
    assert.equal((await sentAfter('chat', chat(delta({ content })))).messages[1].content, content)
  }
})

test("a server's own odd call id goes back unchanged", async () => {
  const { messages } = await sentAfter('chat', chat(piece(0, 'functions.f:0', 'f', '{}')))
  assert.equal([messages[1].tool_calls[0].id, messages[2].tool_call_id], ['functions.f:0', 'functions.f:0'])
})

test.run()
