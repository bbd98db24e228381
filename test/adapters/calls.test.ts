import { collect, type Message } from 'it-harness'
import { fromAiSdk, fromGenerate } from 'it-harness/models'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import {
  all,
  ask,
  build,
  chat,
  completed,
  delta,
  messages,
  protocols,
  read,
  replying,
  saying,
  sent,
  sse,
  type Protocol,
} from './wire.ts'

const test = suite('calls and blocks are never lost')
const _ = undefined

const piece = (name?: string, args?: unknown, id?: string) =>
  delta({ tool_calls: [{ index: 0, id, function: { name, arguments: args } }] })

function calling(protocol: Protocol, name: string | undefined, json: string) {
  if (protocol === 'chat') return chat(piece(name, json, 'a'), delta({}, 'stop'))
  if (protocol === 'responses')
    return sse(completed({ output: [{ type: 'function_call', call_id: 'a', name, arguments: json }] }))
  return messages(
    [
      [
        { type: 'tool_use', id: 'a', name },
        { type: 'input_json_delta', partial_json: json },
      ],
    ],
    'tool_use',
  )
}

const LONG = '{"id":1234567890123456789,"also":[1234567890123456788]}'
const asObject = (reply: string) => reply.replace('"HERE"', LONG)

test('a long number keeps its digits, in the call and on its way back', async () => {
  const replies: [Protocol, string][] = [
    ...protocols.map((protocol): [Protocol, string] => [protocol, calling(protocol, 'f', LONG)]),
    ['chat', asObject(chat(piece('f', 'HERE', 'a')))],
    ['anthropic', asObject(messages([[{ type: 'tool_use', id: 'a', name: 'f', input: 'HERE' }]], 'tool_use'))],
  ]
  for (const [protocol, reply] of replies) {
    const result = await read(protocol, reply)
    assert.equal(result.toolCalls[0]!.input, { id: '1234567890123456789', also: ['1234567890123456788'] })
    let body = ''
    const fetch = async (_: unknown, init?: RequestInit) => (
      (body = init!.body as string),
      new Response(saying(protocol, 'ok'))
    )
    await collect(ask(build(protocol, { fetch }), ['hi', ...JSON.parse(JSON.stringify(result.messages))]))
    assert.ok(body.includes(protocol === 'anthropic' ? `"input":${LONG}` : JSON.stringify(LONG)), body)
    assert.is(JSON.parse(body).stream, true)
  }
})

test('arguments that are not JSON go back as JSON', async () => {
  for (const [written, back] of [
    ['{"a":"b\nc"}', '{"a":"b\\nc"}'],
    ['{a', '{}'],
  ] as const) {
    const { messages } = await read('chat', calling('chat', 'f', written))
    assert.is((await sent('chat', ['hi', ...messages])).messages[1].tool_calls[0].function.arguments, back)
  }
})

test('a call with no name, or a stop for a tool with no call, is worth a retry', async () => {
  const results = [
    ...protocols.map((protocol) => read(protocol, calling(protocol, _, '{}'))),
    read('chat', chat(delta({ content: 'One moment.' }, 'tool_calls'))),
    read('anthropic', messages([], 'tool_use')),
    collect(ask(fromGenerate(() => ({ reason: 'tool_use' })))),
  ]
  for (const { error } of await Promise.all(results)) assert.equal([error?.kind, error?.retryable], ['server', true])
  assert.is((await read('chat', chat(piece(_, '{', 'a'), delta({}, 'length')))).reason, 'max_tokens')
})

test('a name in pieces is one call, and two whole names are two', async () => {
  const tools = ['get', 'get_time', 'list', 'gogo'].map((name) => ({ name, inputSchema: {} }))
  const rows: [object[], string[]][] = [
    [[piece('get', '', 'a'), piece('_ti'), piece('me', '{}')], ['get_time']],
    [[piece('get_', '', 'a'), piece('get_time', '{}', 'a')], ['get_time']],
    [[piece('go'), piece('go'), piece(_, '{}')], ['gogo']],
    [[piece('li', '{"x"'), piece('st', ':1}')], ['list']],
    [[piece('un'), piece('known', '{}')], ['unknown']],
    [
      [piece('get'), piece('list')],
      ['get', 'list'],
    ],
  ]
  for (const [chunks, names] of rows) {
    const { toolCalls } = await collect(ask(build('chat', { fetch: replying(chat(...chunks)).fetch }), 'hi', { tools }))
    assert.equal(
      toolCalls.map(({ name }) => name),
      names,
    )
  }
})

test('an id stays unique when the history keeps only the last call', async () => {
  for (const id of [_, 'call_0']) {
    const model = build('chat', { fetch: replying(chat(piece('f', '{}', id))).fetch })
    const ids = new Set<string>()
    let last: Message[] = []
    for (let turn = 0; turn < 5; turn++) {
      const result = await collect(ask(model, ['Summary', ...last]))
      ids.add(result.toolCalls[0]!.id)
      last = result.messages
    }
    assert.is(ids.size, 5)
  }
})

test('a block that cannot be sent is refused by name, by every adapter', async () => {
  const doStream = () => Promise.reject(new Error('It was sent'))
  const models = [
    ...protocols.map((protocol) => build(protocol, { fetch: doStream })),
    fromAiSdk({ specificationVersion: 'v3', provider: 'p', modelId: 'm', doStream }),
    fromGenerate(doStream),
  ]
  const said = { role: 'assistant', content: [{ type: 'tool_call', id: 'a', name: 'f', input: {} }] }
  const rows: [any[], object, RegExp][] = [
    [['hi', { role: 'assistant', content: [{ type: 'tool-call' }] }, 'and?'], {}, /"tool-call" in an assistant/],
    [['hi', { role: 'assistant', content: [{ type: 'image', data: 'AAAA' }] }, 'and?'], {}, /"image" in an assistant/],
    [['hi', said, { role: 'tool', content: [{ type: 'tool-result' }] }], {}, /"tool-result" in a tool/],
    [
      ['hi', said, { role: 'tool', content: [{ type: 'tool_result', id: 'a', name: 'f', output: {} }] }],
      {},
      /result of f/,
    ],
    [[{ role: 'user', content: [{ type: 'file' }] }, said], {}, /"file" in a user/],
    [['hi'], { system: [{ type: 'image', data: 'AAAA' }] }, /"image" in the system/],
  ]
  for (const model of models) {
    for (const [prompt, params, words] of rows)
      assert.match((await collect(ask(model, prompt, params))).error!.message, words)
  }
})

test('a result that answers no call is left out with an event', async () => {
  const orphan: Message = { role: 'tool', content: [{ type: 'tool_result', id: 'z', name: 'f', output: 'x' }] }
  assert.match(
    JSON.stringify(
      (
        await all(
          ask(
            fromGenerate(() => 'ok'),
            ['hi', orphan],
          ),
        )
      )[0],
    ),
    /result_omitted.*f \(z\)/,
  )
})

test("on a local server, the user's words follow results in a message of their own", async () => {
  const { messages } = await read('anthropic', calling('anthropic', 'f', '{}'))
  const turns = async (local: boolean) =>
    (await sent('anthropic', ['hi', ...messages, 'Stop'], {}, { facts: { local } })).messages.length
  assert.equal([await turns(false), await turns(true)], [3, 4])
})

test.run()
