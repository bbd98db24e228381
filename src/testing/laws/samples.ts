/** The inputs that the kit tries on any stage. */
import { abort, end, error, event, message, param, reasoning, reset, step, text } from '../../frames/factories.ts'
import { toolCall, toolInput, toolResult } from '../../frames/factories.ts'
import { FrameType, type Frame } from '../../frames/types.ts'

/** A frame of a type that no stage knows, so that every transform has to pass it on. */
export function foreign(index: number): Frame {
  return { type: 'UNKNOWN', content: { index } } as unknown as Frame
}

export function isForeign(frame: Frame): boolean {
  return !(frame.type in FrameType)
}

const call = { id: 'call_1', name: 'lookup', input: { city: 'Oslo' } }
const TOOLS = [{ name: 'example', inputSchema: { type: 'object', properties: {} } }]
const usage = { inputTokens: 12, outputTokens: 5 }
const refused = { message: 'Refused', source: 'model', kind: 'invalid_request', retryable: false }
const finish = [step('end', { usage }), end()]

export const WORDS = [text('Alpha one. '), text('Bravo two.\n')]

/** Everything that a transform may meet. */
export const STREAMS: Frame[][] = [
  [...WORDS, ...finish],
  [
    foreign(1),
    param('example', { nested: [1] }),
    param('tools', TOOLS),
    message({ role: 'user', content: 'Charlie asks.' }),
    foreign(2),
    foreign(3),
    reasoning('Delta thinks. '),
    text('Echo says '),
    event('example', { nested: [2] }),
    text('foxtrot '),
    foreign(4),
    text('golf.'),
    toolInput(call, JSON.stringify(call.input)),
    toolCall(call),
    step('tool_use', { usage }),
    toolResult(call, { degrees: 4 }),
    { type: 'STATE', content: { iteration: 1, running: true, aborted: false, completed: false, maxIterations: 9 } },
    text('Hotel is last'),
    finish[0]!,
    foreign(5),
    end(),
  ],
  [text('India has no step'), end()],
  [toolCall(call), step('tool_use'), end('tool_use')],
  [text('Juliett is a draft'), toolCall(call), reset({ reason: 'retry' }), text('Kilo is final.'), ...finish],
  [text('Lima fails'), error(refused)],
  [text('Mike is stopped'), abort('Stopped')],
  [
    reasoning('Quebec is signed.', { opaque: 'signature' }),
    toolCall(call),
    step('tool_use'),
    toolResult(call, 'Not found', { isError: true }),
    end('tool_use'),
  ],
]

export const USAGE = { ...usage, cacheReadTokens: 3, cacheWriteTokens: 2, reasoningTokens: 1 }

/** Usage on each type of frame that may carry it. */
export const BILLED: Frame[][] = [
  [...WORDS, step('end', { usage: USAGE }), end()],
  [toolCall(call), step('tool_use', { usage: USAGE }), toolResult(call, 'Found'), text('Romeo.'), ...finish],
  [text('Sierra is a draft'), reset({ reason: 'retry', usage: USAGE }), ...WORDS, ...finish],
  [reset({ reason: 'retry', usage: USAGE }), ...WORDS, ...finish],
  [event('usage', undefined, USAGE), ...WORDS, ...finish],
  [...WORDS, end('end', { usage: USAGE })],
  [toolCall(call), toolResult(call, 'Found'), end('tool_use', { usage: USAGE })],
  [text('Tango fails'), error({ ...refused, usage: USAGE })],
  [text('Uniform is stopped'), abort('Stopped', { usage: USAGE })],
]

/** Requests, for a stage that answers. */
export const REQUESTS: Frame[][] = [
  [...WORDS, end()],
  [text('Charlie sends no END.')],
  [
    foreign(1),
    param('system', 'Be brief.'),
    param('tools', TOOLS),
    message({ role: 'user', content: 'Delta asks.' }),
    message({ role: 'assistant', content: 'Echo answers.' }),
    event('example', { nested: [2] }),
    foreign(2),
    text('Foxtrot asks again.'),
    end(),
  ],
]

/** Text with the sort of thing that stages look for. */
export const PROSE = `Hello world!  The quick brown fox saw a cat, a dog and foo bar baz. Is that a bad word, damn it?
TODO: the colour of this test is confidential, classified and forbidden.
My secret password is hunter2, the SECRET token is sk-abc123DEF456ghi789jkl012, and the API key is AKIAIOSFODNN7EXAMPLE.

Write to ada@example.com, see https://example.com/a?b=1&amp;c, or call 555-123-4567 (123-45-6789, 4111 1111 1111 1111).\r
<think>It's "naïve" -- 日本語 😀...</think> **Bold**, [a link](x), {{name}} and \`code\`:
\`\`\`json
{"total": 12.50}
\`\`\`
`

export function asReply(words: string): Frame[] {
  return [text(words), ...finish]
}

/** A reply that goes on after these words, so that a guard has something to stop. */
export function goingOn(words: string): Frame[] {
  return [text(words), text(' More.\n'), toolCall(call), step('tool_use', { usage }), end('tool_use')]
}

function retried(draft: string, final: string): Frame[][] {
  const retraction = [text(draft), reset({ reason: 'retry' }), ...asReply(final)]
  return [retraction, [text('Kept. '), step('pause'), reasoning(draft), toolCall(call), ...retraction]]
}

/** Replies with a RESET in the middle of something: an open tag, a long text, and each of the `phrases`. */
export function interruptions(phrases: string[]): Frame[][] {
  return [
    ...retried('A draft <think>with ```half a sec', `ret. ${PROSE}`),
    ...retried(PROSE.repeat(16), PROSE),
    ...phrases.flatMap((words) => retried(words.slice(0, words.length >> 1), words.slice(words.length >> 1))),
  ]
}

/** A stream in which a stage that works sentence by sentence, or step by step, always has something to give. */
export function longStream(length: number): Frame[] {
  const unit = (index: number): Frame[] => [foreign(index), text(`This is line ${index}.\n\n`), step('pause')]
  return [...Array.from({ length: Math.ceil(length / 3) }, (_, index) => unit(index * 3)).flat(), end()]
}
