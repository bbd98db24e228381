import * as ai7 from 'ai'
import * as ai6 from 'ai6'
import { approve, awaitingApproval, type Message } from 'it-harness'
import {
  fromModelMessages,
  fromUIMessages,
  toAgUiEvents,
  toModelMessages,
  toUIMessages,
  toUIMessageStream,
} from 'it-harness/chat'
import { agent } from 'it-harness/harnesses'
import { memorySessions, readTranscript } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { plain, refundTool, shape } from './page.ts'
import { all } from './support.ts'

const test = suite('conversions')

const picture = { type: 'image', mediaType: 'image/png', data: 'AAAA' } as const
const result = (id: string, output: any, rest?: object) => ({
  type: 'tool_result' as const,
  id,
  name: 'f',
  output,
  ...rest,
})
const conversation: Message[] = [
  {
    role: 'user',
    content: [
      { type: 'text', text: 'Hi' },
      picture,
      { type: 'document', mediaType: 'application/pdf', url: 'https://a.example/a', name: 'a.pdf' },
    ],
  },
  {
    role: 'assistant',
    content: ['a', 'b', 'c', 'd'].map((id) => ({ type: 'tool_call', id, name: 'f', input: { id } })),
  },
  {
    role: 'tool',
    content: [
      result('a', '{"a":1}'),
      result('b', '[12345678901234567890]'),
      result('c', 'No', { isError: true }),
      result('d', [picture]),
    ],
  },
  { role: 'assistant', content: [{ type: 'text', text: 'Done.' }] },
]

for (const ai of [ai7, ai6] as (typeof ai7)[]) {
  test(`ai ${ai === ai7 ? 7 : 6} accepts both forms, and both come back the same`, async () => {
    const ui = await toUIMessages(conversation)
    await ai.validateUIMessages({ messages: ui })
    assert.equal((ui[1]!.parts[1] as any).output, { a: 1 })
    assert.equal(plain(fromUIMessages(ui)), conversation)
    const model = toModelMessages(conversation)
    for (const message of model) assert.ok(ai.modelMessageSchema.safeParse(message).success)
    assert.equal(plain(fromModelMessages(model)), conversation)
    const theirs = fromModelMessages(await ai.convertToModelMessages(ui))
    assert.equal(
      theirs.map(({ role }) => role),
      ['user', 'assistant', 'tool', 'assistant'],
    )
    assert.equal(plain(theirs.slice(0, 2)), conversation.slice(0, 2))
  })
}

test('signed reasoning and files survive model messages, in each way that a file is written', () => {
  const signed: Message[] = [
    {
      role: 'assistant',
      content: [{ type: 'reasoning', text: 'hm', opaque: { block: 1 }, origin: { provider: 'p', model: 'm' } }],
      files: [picture],
    },
  ]
  assert.equal(fromModelMessages(toModelMessages(signed)), signed)
  const sources = [
    new Uint8Array(3),
    new ArrayBuffer(3),
    'AAAA',
    'data:image/png;base64,AAAA',
    { type: 'data', data: 'AAAA' },
  ]
  const content = sources.map((image) => ({ type: 'image', image, mediaType: 'image/png' }))
  assert.equal(
    fromModelMessages([{ role: 'user', content }])[0]!.content,
    sources.map(() => picture),
  )
})

test('an assistant keeps its files, with words or without, and a model can go on from there', async () => {
  const own = { type: 'image', url: '/files/1.png', mediaType: 'image/png' } as const
  const asked: Message = { role: 'user', content: [{ type: 'text', text: 'Draw' }] }
  const drawn: Message[] = [
    asked,
    { role: 'assistant', content: [], files: [picture] },
    asked,
    { role: 'assistant', content: [{ type: 'text', text: 'Here.' }], files: [picture] },
  ]
  assert.equal(fromUIMessages(await toUIMessages(drawn)), drawn)
  assert.equal(fromModelMessages(toModelMessages(drawn)), drawn)
  const stored = [{ role: 'assistant', parts: [{ ...own, type: 'file' }] }]
  assert.equal(fromUIMessages(stored), [{ role: 'assistant', content: [], files: [own] }])
  const bot = agent({ model: scripted('More.'), sessions: memorySessions() })
  assert.is((await bot.run([...drawn, asked], { session: 's' })).text, 'More.')
})

test('what cannot be converted is named', () => {
  assert.equal(fromUIMessages([]), [])
  assert.throws(() => fromModelMessages([{ role: 'system', content: 'x' }]), /messages\[0\] is a system message/)
  assert.throws(
    () => fromUIMessages([{ role: 'user', content: 'x' } as any]),
    (thrown: Error) => thrown instanceof TypeError && /parts/.test(thrown.message),
  )
})

test('a session shows with its ids and its approval, and its resumed run needs no earlier message', async () => {
  const sessions = memorySessions()
  const bot = agent({
    model: scripted({ calls: [{ name: 'refund', input: { euros: 80 } }] }, 'Done.'),
    tools: [refundTool().tool],
    sessions,
  })
  await bot.run('Refund', { session: 's' })
  const { messages, pending } = await readTranscript(sessions, 's')
  const ui = await toUIMessages(messages, { pending })
  assert.equal([ui[0]!.id, shape(ui[1])], [messages[0]!.id, ['approval-requested']])
  const stream = toUIMessageStream(bot.run([], { session: 's', decisions: awaitingApproval(pending).map(approve) }))
  const shown: any = (await all(ai7.readUIMessageStream({ stream, terminateOnError: true }))).at(-1)
  assert.equal(shown.parts[0].input, { euros: 80 })
})

test('a run whose retry cannot be shown ends with its cause', async () => {
  for (const convert of [toUIMessageStream, toAgUiEvents] as ((frames: any) => ReadableStream)[]) {
    const run = agent({ model: scripted({ text: 'Half', error: { kind: 'overloaded' } }, 'Whole') }).run('Hi')
    await all(convert(run))
    assert.equal([(await run).reason, (await run).error?.kind], ['error', 'overloaded'])
  }
})

test.run()
