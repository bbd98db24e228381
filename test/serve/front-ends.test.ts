import { HttpAgent } from '@ag-ui/client'
import { EventSchemas } from '@ag-ui/core/schemas'
import { DefaultChatTransport, readUIMessageStream, type UIMessage } from 'ai'
import { tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { toAgUiEvents, toUIMessageStream } from 'it-harness/serve'
import { scripted, type Reply } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { all, closeServers, gated, KEY, lookupTool, serve } from './support.ts'

const test = suite('front ends')
test.afterEach(closeServers)

const headers = { 'x-api-key': KEY }
const question: UIMessage = { id: '1', role: 'user', parts: [{ type: 'text', text: 'Hello' }] }
const working = () =>
  scripted({ reasoning: 'hm', text: 'Looking.', calls: [{ name: 'lookup' }] }, ['Found ', 'it.'], 'Welcome.')
const shape = ({ parts }: UIMessage) => parts.map((part: any) => part.text ?? part.output ?? part.state ?? part.type)

async function chat(url: string, messages: UIMessage[]) {
  const transport = new DefaultChatTransport({ api: `${url}/v1/agents/bot/ui`, headers })
  const sent = { chatId: 'c', messageId: undefined, abortSignal: undefined }
  const stream = await transport.sendMessages({ ...sent, trigger: 'submit-message', messages })
  return (await all(readUIMessageStream({ stream, terminateOnError: true }))).at(-1)!
}

const agUi = (url: string) =>
  new HttpAgent({
    url: `${url}/v1/agents/bot/ag-ui`,
    headers,
    initialMessages: [{ id: '1', role: 'user', content: 'Hello' }],
  })

test('the AI SDK reads a run, and its message goes back as history', async () => {
  const model = working()
  const { url } = await serve(agent({ model, tools: [lookupTool().tool] }), { showWork: true })
  const reply = await chat(url, [question])
  assert.equal(shape(reply), ['step-start', 'hm', 'Looking.', 'secret 1', 'step-start', 'Found it.'])
  await chat(url, [question, reply, question])
  assert.equal(
    model.requests[2]!.messages.map(({ role }) => role),
    ['user', 'assistant', 'tool', 'assistant', 'user'],
  )
})

test('by default a front end gets the text alone', async () => {
  const bot = () => agent({ model: working(), tools: [lookupTool().tool] })
  assert.equal(shape(await chat((await serve(bot())).url, [question])), [
    'step-start',
    'Looking.',
    'step-start',
    'Found it.',
  ])
  const { newMessages } = await agUi((await serve(bot())).url).runAgent()
  assert.equal(
    newMessages.map(({ content }) => content),
    ['Looking.', 'Found it.'],
  )
})

test('the AG-UI client reads a run, and its messages go back as history', async () => {
  const model = working()
  const client = agUi((await serve(agent({ model, tools: [lookupTool().tool] }), { showWork: true })).url)
  const { newMessages } = await client.runAgent()
  const expected = ['reasoning: hm', 'assistant: Looking.', 'tool: secret 1', 'assistant: Found it.']
  assert.equal(
    newMessages.map(({ role, content }) => `${role}: ${content as string}`),
    expected,
  )
  client.addMessage({ id: '2', role: 'user', content: 'Thanks' })
  assert.is((await client.runAgent()).newMessages[0]!.content, 'Welcome.')
})

test('an AG-UI client’s tool makes the round trip after the agent’s own', async () => {
  const model = scripted({ text: 'Looking.', calls: [{ name: 'lookup' }] }, { calls: [{ name: 'confirm' }] }, 'Done.')
  const client = agUi((await serve(agent({ model, tools: [lookupTool().tool] }))).url)
  const input = {
    tools: [{ name: 'confirm', description: '', parameters: {} }],
    context: [{ description: 'Page', value: 'cart' }],
  }
  const asking = (await client.runAgent(input)).newMessages.at(-1) as { toolCalls: { id: string }[] }
  client.addMessage({ id: '2', role: 'tool', toolCallId: asking.toolCalls[0]!.id, content: 'yes' })
  assert.is((await client.runAgent(input)).newMessages[0]!.content, 'Done.')
  assert.match(JSON.stringify(model.requests[2]), /secret 1.*yes.*Page: cart/)
  assert.is(model.requests[2]!.messages.length, 5)
})

test('a retry ends with an error after text, and is unseen when buffered', async () => {
  const flaky: Reply = { text: 'Wh', error: { message: 'inner', retryable: true } }
  const run = () => agent({ model: scripted(flaky, 'Whole'), retry: { baseDelayMs: 0 } }).run('Hello')
  assert.is((await all(toUIMessageStream(run()))).at(-1)!.type, 'error')
  assert.equal(
    (await all(toAgUiEvents(run()))).slice(-2).map(({ type }) => type),
    ['TEXT_MESSAGE_END', 'RUN_ERROR'],
  )
  const messages = await all(readUIMessageStream({ stream: toUIMessageStream(run(), { buffer: true }) }))
  assert.equal(shape(messages.at(-1)!), ['step-start', 'Whole'])
})

test('failed, pending and cancelled work is valid in both protocols', async () => {
  const tools = [
    tool({ name: 'pay', inputSchema: {}, needsApproval: true, execute: () => 'paid' }),
    tool({ name: 'pick', inputSchema: {}, external: true }),
  ]
  const calls = [{ name: 'missing' }, { name: 'pay' }, { name: 'pick' }]
  const run = () => agent({ model: scripted({ calls }), tools }).run('Hello')
  const reply = (await all(readUIMessageStream({ stream: toUIMessageStream(run()), terminateOnError: true }))).at(-1)!
  assert.equal(shape(reply), ['step-start', 'output-error', 'approval-requested', 'input-available'])

  const cancelled = run()
  cancelled.cancel()
  const outcomes = [run(), cancelled].map(async (frames) => {
    const events = await all(toAgUiEvents(frames))
    events.forEach((event) => EventSchemas.parse(event))
    return (events.at(-1)!.outcome as { type: string }).type
  })
  assert.equal(await Promise.all(outcomes), ['interrupt', 'cancelled'])
})

test('cancelling a converted stream stops a run that is stalled', async () => {
  const gate = gated()
  const run = agent({ model: gate.model }).run('Hello')
  const reader = toUIMessageStream(run).getReader()
  while ((await reader.read()).value!.type !== 'text-delta');
  void reader.read()
  await reader.cancel()
  assert.equal([(await run).reason, gate.cancelled], ['aborted', 1])
})

test.run()
