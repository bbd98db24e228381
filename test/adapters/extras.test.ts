/** What comes back beside text and calls, in one shape from every protocol. */
import { createGoogleGenerativeAI } from '@ai-sdk/google'
import { collect, isEvent, tool, webSearch } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { fromAiSdk } from 'it-harness/models'
import { memorySessions, readTranscript } from 'it-harness/sessions'
import { MockLanguageModelV3 } from 'ai6/test'
import { MockLanguageModelV4 } from 'ai/test'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'
import { all, allProtocols, ask, build, chat, completed, delta, messages, parts, read, replying } from './wire.ts'
import { saying, sentAfter, sse, textBlock } from './wire.ts'

const test = suite('what comes back')
const url = 'https://example.com/a'
const PNG = 'iVBORw0KGgoAAAA='
const image = { type: 'image', mediaType: 'image/png', data: PNG }
const done = (output_index: number, item: object) => ({ type: 'response.output_item.done', output_index, item })

for (const protocol of allProtocols) {
  test(`${protocol}: citations point at their words, after characters of any width`, async () => {
    const sources = [
      { url, title: 'A', text: 'Tromsø is north' },
      { url: `${url}2`, title: 'B', text: '東京 😀 is east' },
    ]
    const text = ['😀 Troms', 'ø is north, and 東京 😀 is east.']
    const model = build(protocol, { fetch: mockProvider({ text, sources }).fetch })
    const frames = await all(ask(model))
    const result = await collect(frames)
    const seen = result.sources!.map(({ url, title, start, end }) => ({
      url,
      title,
      text: result.text.slice(start, end),
    }))
    assert.equal([result.text, seen], [text.join(''), sources])
    assert.equal(
      frames.flatMap((frame) => (isEvent(frame, 'reply.citation') ? [frame.content.data] : [])),
      result.sources,
    )
  })

  test(`${protocol}: the response's id is in the result and the session, and in no message`, async () => {
    const sessions = memorySessions()
    const model = build(protocol, { fetch: mockProvider(() => 'ok').fetch })
    const { responseId, messages } = await agent({ model, sessions }).run('hi', { session: 's' })
    assert.match(responseId!, 'mock')
    assert.is((await readTranscript(sessions, 's')).messages[1]!.responseId, responseId)
    assert.not.match(JSON.stringify(messages), 'responseId')
  })
}

test('a citation that comes before its words waits for them, and one that is never reached has none', async () => {
  const cite = (end_index: number) => ({ type: 'url_citation', url_citation: { url, start_index: 0, end_index } })
  const { sources } = await read(
    'chat',
    chat(delta({ annotations: [cite(3), cite(99)] }), delta({ content: 'Yes.' }, 'stop')),
  )
  assert.equal(sources, [{ url, text: 'Yes', start: 0, end: 3 }, { url }])
})

test('citations past the limit keep their source', async () => {
  const annotations = Array.from({ length: 1001 }, () => ({ url, start_index: 0, end_index: 3 }))
  const { sources } = await read('chat', chat(delta({ content: 'Yes.', annotations }, 'stop')))
  assert.equal(sources!.slice(-2), [{ url, text: 'Yes', start: 0, end: 3 }, { url }])
})

test('Responses counts offsets from the start of each part, whether or not it streams', async () => {
  const part = (text: string) => ({ text, annotations: [{ type: 'url_citation', url, start_index: 0, end_index: 3 }] })
  const item = { type: 'message', id: 'm', content: [part('One. '), part('Two.')] }
  const streamed = item.content.flatMap(({ text, annotations: [annotation] }, content_index) => [
    { type: 'response.output_text.delta', item_id: 'm', content_index, delta: text },
    { type: 'response.output_text.annotation.added', item_id: 'm', content_index, annotation },
  ])
  for (const events of [[], [{ type: 'response.output_item.added', output_index: 0, item }, ...streamed]]) {
    const { sources } = await read('responses', sse(...events, done(0, item), completed()))
    assert.equal(
      sources!.map(({ text, start }) => [text, start]),
      [
        ['One', 0],
        ['Two', 5],
      ],
    )
  }
})

test("Perplexity's list of sources counts once, though each chunk repeats it", async () => {
  const listed = { citations: [url], search_results: [{ url, title: 'A', snippet: 'so' }] }
  const { sources } = await read(
    'chat',
    chat({ ...delta({ content: 'a' }), ...listed }, { ...delta({}, 'stop'), ...listed }),
  )
  assert.equal(sources, [{ url, title: 'A', quote: 'so' }])
})

const query = { query: 'rain' }
const SEARCHES = {
  anthropic: messages([
    [{ type: 'server_tool_use', id: 's', name: 'web_search', input: query }],
    [{ type: 'web_search_tool_result', tool_use_id: 's', content: [{ url, encrypted_content: 'sealed' }] }],
    textBlock('Yes.'),
  ]),
  responses: sse(
    done(0, { type: 'web_search_call', id: 's', action: { ...query, sources: [{ url }] } }),
    done(1, { type: 'message', content: [{ text: 'Yes.' }] }),
    completed(),
  ),
  gemini: parts([
    { toolCall: { id: 's', toolType: 'GOOGLE_SEARCH_WEB', args: query } },
    { toolResponse: { id: 's', response: [{ url }] } },
    { text: 'Yes.' },
  ]),
  chat: chat(
    delta({ executed_tools: [{ type: 'web_search', arguments: JSON.stringify(query) }] }),
    delta({ executed_tools: [{ type: 'web_search', arguments: JSON.stringify(query), output: [{ url }] }] }),
    delta({ content: 'Yes.' }, 'stop'),
  ),
}

for (const protocol of allProtocols) {
  test(`${protocol}: a hosted call is shown, and a local tool of its name does not run`, async () => {
    const local = tool({ name: 'web_search', inputSchema: {}, execute: () => assert.unreachable() })
    for (const tools of [[local], [webSearch()]]) {
      const { fetch, requests } = replying(SEARCHES[protocol])
      const { text, reason, toolCalls, hosted } = await agent({ model: build(protocol, { fetch }), tools }).run('Rain?')
      assert.equal([text, reason, toolCalls, requests.length], ['Yes.', 'end', [], 1])
      assert.equal(
        hosted!.map(({ id: _, ...call }) => call),
        [{ name: 'web_search', input: query, output: [{ url }] }],
      )
    }
  })
}

test("Anthropic's failed search is an error, and a file that its code wrote has its id", async () => {
  const { hosted, files } = await read(
    'anthropic',
    messages([
      [{ type: 'web_search_tool_result', tool_use_id: 'a', content: { type: 'web_search_tool_result_error' } }],
      [{ type: 'bash_code_execution_tool_result', tool_use_id: 'b', content: { content: [{ file_id: 'file_1' }] } }],
    ]),
  )
  assert.equal(
    hosted!.map(({ name, isError }) => [name, isError]),
    [
      ['web_search', true],
      ['bash_code_execution', undefined],
    ],
  )
  assert.equal(files, [{ type: 'document', fileId: 'file_1' }])
})

test('a generated image is stored once, and goes back to the provider that needs it', async () => {
  const item = { type: 'image_generation_call', id: 'ig', result: PNG }
  const part = { inlineData: { mimeType: 'image/png', data: PNG }, thoughtSignature: 'sig' }
  const replies = {
    responses: sse(done(0, item), completed()),
    gemini: parts([part]),
    chat: chat(delta({ images: [{ image_url: { url: `data:image/png;base64,${PNG}` } }] }, 'stop')),
  }
  for (const [protocol, reply] of Object.entries(replies)) {
    const model = build(protocol as 'chat', { fetch: replying(reply).fetch })
    const { files, messages, reason } = await agent({ model }).run('Draw.')
    assert.equal([files, reason, JSON.stringify(messages).split(PNG).length - 1], [[image], 'end', 1], protocol)
  }
  assert.equal((await sentAfter('responses', replies.responses)).input[1], item)
  assert.equal((await sentAfter('gemini', replies.gemini)).contents[1].parts, [part])
})

test('log probabilities come only when asked for', async () => {
  const logprobs = [{ token: 'a', logprob: -1, bytes: [97], top_logprobs: [{ token: 'b', logprob: -2 }] }]
  const message = { type: 'message', id: 'm', content: [{ text: 'a', logprobs }] }
  const logprobsResult = {
    chosenCandidates: [{ token: 'a', logProbability: -1 }],
    topCandidates: [{ candidates: [{ token: 'b', logProbability: -2 }] }],
  }
  const replies = {
    chat: chat({ choices: [{ delta: { content: 'a' }, logprobs: { content: logprobs }, finish_reason: 'stop' }] }),
    responses: sse(
      { type: 'response.output_item.added', output_index: 0, item: message },
      { type: 'response.output_text.delta', item_id: 'm', delta: 'a', logprobs },
      done(0, message),
      completed(),
    ),
    gemini: parts([{ text: 'a' }], { logprobsResult }),
  }
  for (const [protocol, reply] of Object.entries(replies)) {
    const options = {
      settings: { logprobs: 1 },
      provider: protocol === 'gemini' ? 'vertex' : 'openai',
      baseURL: 'http://127.0.0.1:9',
    }
    const result = await read(protocol as 'chat', reply, options)
    assert.is(result.error, undefined)
    assert.equal(result.logprobs, [{ token: 'a', logprob: -1, top: [{ token: 'b', logprob: -2 }] }], protocol)
  }
  assert.is((await read('chat', replies.chat)).logprobs, undefined)
})

const finish = {
  type: 'finish',
  finishReason: { unified: 'stop', raw: 'stop' },
  usage: { inputTokens: {}, outputTokens: {} },
}
const streaming = (...all: object[]) =>
  ({ doStream: async () => ({ stream: ReadableStream.from([...all, finish]) }) }) as any

for (const [name, Model, data] of [
  ['ai 6', MockLanguageModelV3, Buffer.from(PNG, 'base64')],
  ['ai 7', MockLanguageModelV4, { type: 'data', data: PNG }],
] as const) {
  test(`a model of ${name} gives the same shape, and gets its file back`, async () => {
    const inner = new Model(
      streaming(
        { type: 'response-metadata', id: 'r1' },
        { type: 'tool-call', toolCallId: 's', toolName: 'search', input: '{"q":1}', providerExecuted: true },
        { type: 'tool-result', toolCallId: 's', toolName: 'search', result: 'found' },
        { type: 'source', sourceType: 'url', id: '1', url, title: 'A' },
        { type: 'file', mediaType: 'image/png', data },
      ),
    )
    const model = fromAiSdk(inner, { settings: { topK: 3 } })
    const { sources, hosted, files, responseId, messages } = await collect(ask(model))
    assert.equal([sources, files, responseId], [[{ url, title: 'A' }], [image], 'r1'])
    assert.equal(hosted, [{ id: 's', name: 'search', input: { q: 1 }, output: 'found' }])
    await collect(ask(model, ['hi', ...messages, 'More.']))
    assert.match(JSON.stringify(inner.doStreamCalls[1]!.prompt), PNG)
    assert.is(inner.doStreamCalls[0]!.topK, 3)
  })
}

test("the citations of an AI SDK text outrank the list of sources, and Google's model gives its grounding", async () => {
  const citations = [{ source: { url }, startIndex: 0, endIndex: 3, citedText: 'so' }]
  const text = (delta: string, end = {}) => [
    { type: 'text-start' },
    { type: 'text-delta', delta },
    { type: 'text-end', ...end },
  ]
  const inner = new MockLanguageModelV4(
    streaming({ type: 'source', url }, ...text('Well. '), ...text('Yes.', { citations })),
  )
  assert.equal((await collect(ask(fromAiSdk(inner)))).sources, [{ url, quote: 'so', text: 'Yes', start: 6, end: 9 }])

  const { fetch } = mockProvider({ text: 'Yes.', sources: [{ url, title: 'A', text: 'Yes' }] })
  const google = createGoogleGenerativeAI({ apiKey: 'k', fetch })('gemini-3.8-flash')
  assert.equal(
    (await collect(ask(fromAiSdk(google)))).sources?.map((each) => each.url),
    [url],
  )
})

test('a long number goes back through the AI SDK as a number, where Node can write one', async () => {
  const { fetch, requests } = replying(saying('gemini', 'ok'))
  const call = { type: 'tool_call', id: 'c', name: 'f', input: {}, malformed: '{"id":1234567890123456789}' } as const
  let body = ''
  const google = createGoogleGenerativeAI({
    apiKey: 'k',
    fetch: (url, init) => ((body = init!.body as string), fetch(url, init)),
  })
  await collect(ask(fromAiSdk(google('gemini-2.5-flash')), ['hi', { role: 'assistant', content: [call] }]))
  assert.is(requests.length, 1)
  assert.match(body, 'rawJSON' in JSON ? '"id":1234567890123456789' : '"id":"1234567890123456789"')
})

test.run()
