import { readFileSync } from 'node:fs'
import { collect, type Message } from 'it-harness'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { ask, build, chat, delta, messages, protocols, read, replying, sent, textBlock } from './wire.ts'

const test = suite('repairs before a request')

const calls = (...ids: string[]): Message => ({
  role: 'assistant',
  content: ids.map((id) => ({ type: 'tool_call', id, name: 'f', input: {} })),
})
const results = (...ids: string[]): Message => ({
  role: 'tool',
  content: ids.map((id) => ({ type: 'tool_result', id, name: 'f', output: `for ${id}` })),
})
const outline = ({ messages }: any) => messages.map(({ role, content }: any) => `${role}: ${content}`)

test('every call gets one result, straight after it, and nothing empty or orphaned is sent', async () => {
  const prompt = [
    results('old'),
    'hi',
    { role: 'assistant' as const, content: ' ' },
    calls('a', 'b'),
    'wait',
    results('b', 'b', 'z'),
    { role: 'user' as const, content: '' },
  ]
  const before = structuredClone(prompt)
  assert.equal(outline(await sent('chat', prompt)), [
    'user: hi',
    'assistant: null',
    'tool: Error: The call has no result: it was interrupted.',
    'tool: for b',
    'user: wait',
  ])
  assert.equal(prompt, before)
  assert.equal(
    (await sent('anthropic', prompt)).messages[2].content.map(({ type }: any) => type),
    ['tool_result', 'tool_result', 'text'],
  )
})

test('a request with nothing in it is refused', async () => {
  const { fetch, requests } = replying('')
  const { error } = await collect(ask(build('chat', { fetch }), ' '))
  assert.equal([error?.kind, requests], ['invalid_request', []])
})

test('foreign and repeated call ids become legal, unique and stable', async () => {
  const foreign = `call|${'x'.repeat(400)}`
  const prompt = ['hi', calls(foreign, 'a'), results(foreign, 'a'), calls('a'), results('a')]
  for (const [provider, legal] of [
    ['openai', /^[\w-]{1,40}$/],
    ['mistral', /^[a-zA-Z0-9]{9}$/],
  ] as const) {
    const { messages } = await sent('chat', prompt, {}, { provider })
    const ids = messages.flatMap(({ tool_calls = [] }: any) => tool_calls.map(({ id }: any) => id))
    assert.is(new Set(ids.filter((id: string) => legal.test(id))).size, 3)
    assert.equal(
      messages.flatMap(({ tool_call_id = [] }: any) => tool_call_id),
      ids,
    )
    assert.equal(
      (await sent('chat', [...prompt, 'more'], {}, { provider })).messages.slice(0, messages.length),
      messages,
    )
  }
})

test('a new call never takes an id that the conversation has', async () => {
  const { fetch } = replying(chat(delta({ tool_calls: [{ id: 'a', function: { name: 'f' } }] })))
  const { toolCalls } = await collect(ask(build('chat', { fetch }), ['hi', calls('a'), results('a')]))
  assert.match(toolCalls[0]!.id ?? '', /^a_\w+$/)
})

test('an illegal tool name gets an alias that maps back', async () => {
  const names = ['files.read', 'files/read', 'files_read', 'x'.repeat(70)]
  const params = { tools: names.map((name) => ({ name, inputSchema: {} })), toolChoice: { name: names[0]! } }
  const body = await sent('chat', 'hi', params)
  const aliases: string[] = body.tools.map((each: any) => each.function.name)
  assert.is(new Set(aliases.filter((alias) => /^[\w-]{1,64}$/.test(alias))).size, 4)
  assert.is(body.tool_choice.function.name, aliases[0])

  const { fetch } = replying(chat(delta({ tool_calls: aliases.map((name, index) => ({ index, function: { name } })) })))
  const reply = await collect(ask(build('chat', { fetch }), 'hi', params))
  assert.equal(
    reply.toolCalls.map(({ name }) => name),
    names,
  )
  assert.equal(
    (await sent('chat', ['hi', ...reply.messages])).messages[1].tool_calls.map((each: any) => each.function.name),
    aliases,
  )
})

const stored = JSON.parse(readFileSync(new URL('fixtures/opaque-v1.json', import.meta.url), 'utf8'))

for (const protocol of protocols) {
  test(`${protocol}: opaque data in its stored form still goes back`, async () => {
    const json = JSON.stringify(await sent(protocol, ['hi', stored[protocol]]))
    assert.equal(json.match(/kept-\d/g)?.sort(), ['kept-1', 'kept-2', 'kept-3'])
  })

  test(`${protocol}: lone surrogates are replaced and pairs are kept`, async () => {
    const broken = '\ud83d😀'
    const call: Message = {
      role: 'assistant',
      content: [{ type: 'tool_call', id: 'a', name: 'f', input: { x: [broken] } }],
    }
    const json = JSON.stringify(
      await sent(protocol, [broken, call], {
        system: broken,
        tools: [{ name: 'f', description: broken, inputSchema: {} }],
      }),
    )
    assert.is(json.match(/\uFFFD😀/g)?.length, 4)
  })

  test(`${protocol}: reasoning is withheld from another model, and from an interrupted message`, async () => {
    const reply = await read(
      'anthropic',
      messages([[{ type: 'thinking', thinking: 'private', signature: 'signed' }], textBlock('Yes')]),
    )
    const interrupted = reply.messages.map((message) => ({ ...message, interrupted: true }))
    for (const body of [
      await sent(protocol, ['hi', ...reply.messages, 'more'], {}, { model: 'other' }),
      await sent(protocol, ['hi', ...interrupted, 'more']),
    ]) {
      assert.match(JSON.stringify(body), 'Yes')
      assert.not.match(JSON.stringify(body), /private|signed/)
    }
    assert.match(JSON.stringify(reply.messages), /private.*signed/)
  })
}

test("another model's calls get what Gemini, DeepSeek and Mistral insist on", async () => {
  const after = async (provider: string) =>
    (await sent('chat', ['hi', calls('a'), results('a'), 'more'], {}, { provider })).messages
  assert.ok((await after('google'))[1].tool_calls[0].extra_content.google.thought_signature)
  assert.is((await after('deepseek'))[1].reasoning_content, '')
  assert.equal(
    (await after('mistral')).map(({ role }: any) => role),
    ['user', 'assistant', 'tool', 'assistant', 'user'],
  )
})

test.run()
