/** The official SDKs fold each protocol's stream into what its JSON holds. */
import Anthropic from '@anthropic-ai/sdk'
import OpenAI from 'openai'
import * as assert from 'uvu/assert'
import { chatEncoding } from '../../src/wire/chat.ts'
import { messagesEncoding } from '../../src/wire/messages.ts'
import type { Encoding, Ending, Head, Piece } from '../../src/wire/reply.ts'
import { responsesEncoding } from '../../src/wire/responses.ts'
import { suite } from '../support/suite.ts'
import { hello } from './support.ts'

const test = suite('wire')

const head: Head = { id: '1', model: 'm', created: 1, includeUsage: true, sign: (text) => `signed ${text}` }
const usage = { inputTokens: 9, outputTokens: 4, cacheReadTokens: 2, cacheWriteTokens: 1, reasoningTokens: 3 }
const ending: Ending = { type: 'end', reason: 'tool_use', usage }
const pieces: Piece[] = [
  { type: 'reasoning', text: 'Hm' },
  { type: 'text', text: 'Two\n\n' },
  { type: 'text', text: 'calls.' },
  { type: 'refusal', text: 'No.' },
  { type: 'call', id: 'a', name: 'f', fragments: ['', '{"a"', ':1}'] },
  { type: 'call', id: 'b', name: 'f', fragments: ['{}'] },
]

function streaming(encoding: Encoding) {
  const encoder = encoding.stream(head)
  const events = [...encoder.start(), ...pieces.flatMap(encoder.add), ...encoder.end(ending)]
  const fetch = async () => new Response(events.join(''), { headers: { 'content-type': 'text/event-stream' } })
  return { apiKey: 'key', fetch }
}

/** Without what the SDKs' helpers add. */
const plain = (value: unknown) =>
  JSON.parse(JSON.stringify(value, (key, each) => (/parsed|^output_text$/.test(key) ? undefined : each)))

const model = 'm'
const folds: [string, Encoding, (options: ReturnType<typeof streaming>) => Promise<unknown>][] = [
  [
    'Chat',
    chatEncoding,
    (options) => new OpenAI(options).chat.completions.stream({ model, messages: hello }).finalChatCompletion(),
  ],
  [
    'Responses',
    responsesEncoding,
    (options) => new OpenAI(options).responses.stream({ model, input: hello }).finalResponse(),
  ],
  [
    'Messages',
    messagesEncoding,
    (options) => new Anthropic(options).messages.stream({ model, max_tokens: 1, messages: hello }).finalMessage(),
  ],
]

for (const [name, encoding, fold] of folds) {
  test(`a stream of ${name} adds up to its JSON`, async () => {
    assert.equal(plain(await fold(streaming(encoding))), plain(encoding.json(head, pieces, ending)))
  })
}

test.run()
