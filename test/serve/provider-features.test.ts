/** Citations, settings and the providers' own tools, from a real client through a served agent to a strict provider. */
import { agent } from 'it-harness/harnesses'
import { resolveModel } from 'it-harness/models'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'
import { closeServers, failure, hello, lookupTool, serve } from './support.ts'

const test = suite('served citations and tools')
test.afterEach(closeServers)

const url = 'https://example.com/a'
const cited = { text: ['😀 It is ', 'cold today.'], sources: [{ url, title: 'A', text: 'is cold' }] }

/** Its answer has two paragraphs, and a failed attempt before them cites another page. */
function citingAgent() {
  const lost = { sources: [{ url: 'https://example.com/lost' }], reasoning: 'Hm.', error: { status: 500 } }
  const model = scripted(lost, { text: 'It is cold?', calls: [{ name: 'lookup' }] }, cited)
  return agent({ model, tools: [lookupTool().tool], retry: { baseDelayMs: 0 } })
}

for (const stream of [false, true]) {
  const wordsAt = (text: string, { start_index, end_index }: any) => [
    Array.from(text).slice(start_index, end_index).join(''),
    start_index,
  ]

  test(`Chat and Responses annotate the cited words (stream: ${stream})`, async () => {
    const chat = (await serve(citingAgent())).openai.chat.completions
    const ask = { model: 'bot', messages: hello }
    const { message } = (await (stream ? chat.stream(ask).finalChatCompletion() : chat.create(ask))).choices[0]!
    assert.equal(
      message.annotations!.map((each) => wordsAt(message.content!, each.url_citation)),
      [['is cold', 18]],
    )

    const { responses } = (await serve(citingAgent())).openai
    const body = { model: 'bot', input: 'hi' }
    const { output } = await (stream ? responses.stream(body).finalResponse() : responses.create(body))
    const [{ text, annotations }] = (output[0] as any).content
    assert.equal(
      annotations.map((each: any) => [each.url, ...wordsAt(text, each)]),
      [[url, 'is cold', 18]],
    )
  })

  test(`Messages cites no other words, and takes its own reply back (stream: ${stream})`, async () => {
    const ask = async (bot: any, messages: any[]) => {
      const client = (await serve(bot)).anthropic.messages
      const body = { model: 'bot', max_tokens: 99, messages }
      return (await (stream ? client.stream(body).finalMessage() : client.create(body))).content as any[]
    }
    const content = await ask(citingAgent(), hello)
    assert.is(content.map(({ text }) => text).join(''), 'It is cold?\n\n😀 It is cold today.')
    const blocks = content.filter(({ citations }) => citations).map(({ text, citations }) => [text, citations[0].url])
    assert.equal(blocks, [[stream ? '' : 'is cold', url]])
    assert.is((await ask(scripted('Yes.'), [...hello, { role: 'assistant', content }, ...hello]))[0].text, 'Yes.')
  })
}

async function behind(name: string, lines: any[], allowedSettings?: string[]) {
  const { fetch, requests } = mockProvider(...lines)
  return {
    requests,
    ...(await serve(agent({ model: resolveModel(name, { apiKey: 'k', fetch }) }), { allowedSettings })),
  }
}

test("a Chat client's sampling and strict tool reach the provider", async () => {
  const { openai, requests } = await behind('openrouter/some/model', ['ok'])
  const parameters = { type: 'object', properties: {}, required: [], additionalProperties: false }
  const sampling = { top_p: 0.5, seed: 7, presence_penalty: 1, parallel_tool_calls: false, prompt_cache_key: 'k' }
  const tools = [{ type: 'function' as const, function: { name: 'f', strict: true, parameters } }]
  await openai.chat.completions.create({ model: 'bot', messages: hello, tools, ...sampling })
  assert.equal({ ...requests[0]!.body, ...sampling, tools }, requests[0]!.body)
})

test("a client's hosted tool reaches any provider if the operator allows it, without what names stored things", async () => {
  const tools = [
    { type: 'web_search', search_context_size: 'low' },
    { type: 'code_interpreter', container: 'cntr_other' },
  ]
  const request = [{ input: 'hi', tools }, { path: '/v1/responses' }] as const
  const allowed = ['webSearch', 'codeExecution']
  const openai = await behind('openai/gpt-4o', ['ok'], allowed)
  assert.is((await openai.post(...request)).status, 200)
  assert.equal(openai.requests[0]!.body.tools, [tools[0], { type: 'code_interpreter', container: { type: 'auto' } }])

  const gemini = await behind('gemini/gemini-3.8-flash', [cited, cited], allowed)
  const search = { type: 'web_search_20250305', name: 'web_search' } as const
  const { content } = await gemini.anthropic.messages.create({
    model: 'bot',
    max_tokens: 9,
    messages: hello,
    tools: [search],
  })
  await gemini.openai.chat.completions.create({ model: 'bot', messages: hello, web_search_options: {} })
  assert.equal(
    gemini.requests.map(({ body }) => body.tools),
    [[{ googleSearch: {} }], [{ googleSearch: {} }]],
  )
  assert.match(JSON.stringify(content), url)

  const closed = await behind('openai/gpt-4o', [], ['webSearch'])
  assert.is((await failure(closed.post(...request))).param, 'tools[1].type')
})

for (const name of ['openai/gpt-5.4', 'anthropic/claude-sonnet-4-6']) {
  test(`a Responses client's shell, patch and search make the round trip to ${name}`, async () => {
    const calls = [
      { name: 'shell', input: { commands: ['ls'] } },
      { name: 'apply_patch', input: { type: 'delete_file', path: 'a' } },
      { name: 'tool_search', input: { q: 'x' } },
    ]
    const { openai, requests } = await behind(name, [{ calls }, 'Done.'])
    const tools: any[] = [{ type: 'shell' }, { type: 'apply_patch' }, { type: 'tool_search', execution: 'client' }]
    const { output } = await openai.responses.stream({ model: 'bot', input: hello, tools }).finalResponse()
    const [shell, patch, search] = output as any[]
    assert.equal(
      [shell.action, patch.operation, search.arguments],
      calls.map(({ input }) => input),
    )
    const answers: any[] = [
      {
        type: 'shell_call_output',
        call_id: shell.call_id,
        output: [{ stdout: 'a.txt', stderr: '', outcome: { type: 'exit', exit_code: 0 } }],
      },
      { type: 'apply_patch_call_output', call_id: patch.call_id, status: 'failed', output: 'Gone' },
      {
        type: 'tool_search_output',
        call_id: search.call_id,
        execution: 'client',
        tools: [{ type: 'function', name: 'found' }],
      },
    ]
    const last = await openai.responses.create({
      model: 'bot',
      input: [...hello, ...(output as any[]), ...answers],
      tools,
    })
    assert.is(last.output_text, 'Done.')
    assert.match(JSON.stringify(requests[1]!.messages.at(-1)), /a\.txt.*Gone.*now available/)
    assert.is(requests[1]!.body.tools.at(-1).name, 'found')
  })
}

test.run()
