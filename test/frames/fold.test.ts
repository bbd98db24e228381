import fc from 'fast-check'
import {
  abort,
  collect,
  createHarnessErrorFrame,
  end,
  error,
  event,
  HarnessError,
  openCalls,
  reasoning,
  reset,
  step,
  text,
  toolCall,
  toolResult,
  type Frame,
} from 'it-harness'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('the fold')
const call = (id: string) => ({ id, name: 'look', input: {} })
const usage = (inputTokens: number, outputTokens: number) => ({ inputTokens, outputTokens })

test('gives the last call, all messages and the summed usage', async () => {
  const result = await collect([
    reasoning('Hm'),
    toolCall(call('a')),
    toolCall(call('b')),
    step('tool_use', { usage: usage(1, 2) }),
    toolResult(call('b'), 'B'),
    toolResult(call('a'), { n: 1 }),
    event('child', undefined, usage(100, 0)),
    text('Do'),
    text('ne'),
    step('end', { usage: { ...usage(10, 20), cacheReadTokens: 0 } }),
    end(),
  ])
  assert.equal([result.text, result.reasoning, result.toolCalls, result.iterations], ['Done', '', [], 2])
  assert.equal(result.usage, { inputTokens: 111, outputTokens: 22, cacheReadTokens: 0 })
  assert.equal(
    result.messages[1]!.content.map((block: any) => block.output),
    ['{"n":1}', 'B'],
  )
})

test('a RESET retracts output and keeps its usage', async () => {
  const result = await collect([text('no'), toolCall(call('a')), reset({ usage: usage(5, 1) }), text('yes'), end()])
  assert.equal([result.text, result.toolCalls, result.usage], ['yes', [], usage(5, 1)])
})

test('a stop keeps the text shown and drops calls that were not final', async () => {
  const { messages, reason } = await collect([text('Half'), toolCall(call('a')), abort()])
  assert.equal(
    [reason, messages],
    ['aborted', [{ role: 'assistant', content: [{ type: 'text', text: 'Half' }], interrupted: true }]],
  )
})

test('a stream with no terminal is an error', async () => {
  const { reason, error } = await collect([text('Half')])
  assert.equal([reason, error?.kind], ['error', 'truncated'])
})

test('an ABORT that carries an error is an error', async () => {
  assert.is((await collect([abort('x', { error: { message: 'x', source: 's' } })])).reason, 'error')
})

test('the model sees 64 KiB of a result, cut between characters', async () => {
  const { messages } = await collect([
    toolCall(call('a')),
    step('tool_use'),
    toolResult(call('a'), '😀'.repeat(20_000)),
    end(),
  ])
  const { output } = messages[1]!.content[0] as { output: string }
  assert.ok(Buffer.byteLength(output) <= 65_536 && Buffer.byteLength(output) > 65_500)
  assert.match(output, /😀\n\[Result truncated: the full size is 80000 bytes/)
})

const turn = fc.record({
  words: fc.string({ unit: 'grapheme' }),
  thought: fc.string(),
  calls: fc.nat(3),
  failed: fc.option(fc.string()),
})
const conversation = fc.array(turn, { maxLength: 4 }).map((turns) =>
  turns.flatMap(({ words, thought, calls, failed }, index): Frame[] => {
    const made = Array.from({ length: calls }, (_, each) => call(`${index}.${each}`))
    const attempt = failed === null ? [] : [text(failed), toolCall(call('retracted')), reset()]
    return [
      ...attempt,
      reasoning(thought),
      text(words),
      ...made.map(toolCall),
      step('tool_use'),
      ...made.toReversed().map((each) => toolResult(each, 'ok')),
    ]
  }),
)

test('property: where text was split changes nothing, and the input is left alone', async () => {
  const property = fc.asyncProperty(conversation, fc.nat(10), async (frames, at) => {
    const before = structuredClone(frames)
    const split = frames.flatMap((frame) =>
      frame.type === 'TEXT' || frame.type === 'REASONING'
        ? [frame.content.text.slice(0, at), frame.content.text.slice(at)].map((piece) => ({
            ...frame,
            content: { text: piece },
          }))
        : [frame],
    )
    assert.equal(await collect([...split, end()]), await collect([...frames, end()]))
    assert.equal(frames, before)
  })
  await fc.assert(property, { seed: 3 })
})

test('property: stopped anywhere, each kept call has one result', async () => {
  const stop = fc.constantFrom<Frame>(abort(), error({ message: 'x', source: 's' }))
  const property = fc.asyncProperty(conversation, fc.nat(30), stop, async (frames, at, terminal) => {
    const { messages } = await collect([...frames.slice(0, at), terminal])
    const ids = (type: string) =>
      messages.flatMap(({ content }) => content.flatMap((block: any) => (block.type === type ? [block.id] : [])))
    assert.equal(ids('tool_result'), ids('tool_call'))
    assert.equal(openCalls(messages), [])
    assert.not(ids('tool_call').includes('retracted'))
  })
  await fc.assert(property, { seed: 4 })
})

test('createHarnessErrorFrame is exact for an Error, and takes anything', () => {
  assert.equal(createHarnessErrorFrame(new Error('x')), { type: 'ERROR', content: { message: 'x', source: 'harness' } })
  const content = { message: 'slow', source: 'p', kind: 'timeout' }
  assert.equal(createHarnessErrorFrame(new HarnessError(content)).content, content)
  const circular: any = {}
  circular.self = circular
  const revoked = Proxy.revocable({}, {})
  revoked.revoke()
  for (const thrown of [undefined, null, 1n, Symbol('s'), Object.create(null), circular, revoked.proxy]) {
    assert.type(createHarnessErrorFrame(thrown, 'test').content.message, 'string')
  }
})

test.run()
