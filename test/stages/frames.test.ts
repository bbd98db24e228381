import {
  abort,
  chain,
  collect,
  committed,
  end,
  error,
  event,
  message,
  param,
  reasoning,
  redact,
  reset,
  step,
  text,
  toolCall,
  toolInput,
  toolResult,
} from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('redact and committed: frames')

const SECRET = 'sk-abcdef'
const hide = redact([/\bsk-[a-z]{6}/, /\d{16}/])
const call = { id: 'c1', name: 'send' }
const usage = { inputTokens: 1, outputTokens: 2 }
const origin = { provider: 'p', model: 'm' }

async function through(stage, frames) {
  const output = []
  for await (const frame of stage(frames)) output.push(frame)
  return output
}

function splits(whole) {
  return Array.from({ length: whole.length + 1 }, (_, at) => [whole.slice(0, at), whole.slice(at)])
}

test('ordinary text leaves before the next piece is read', async () => {
  const seen = []
  async function* source() {
    yield text('Hello there, ')
    assert.equal(seen, ['Hello there, '])
    yield text('use sk-a')
    assert.equal(seen, ['Hello there, ', 'use '])
  }
  for await (const { content } of hide(source())) seen.push(content.text)
  assert.is(seen.at(-1), 'sk-a')
})

test('other frames between the pieces hide nothing, and keep their place', async () => {
  for (const between of [event('ping'), reasoning('hm'), toolCall({ ...call, input: {} })]) {
    for (const [head, tail] of splits(`a ${SECRET} b`)) {
      assert.is((await collect(hide([text(head), between, text(tail), end()]))).text, 'a [REDACTED] b')
    }
    const clean = [text('use sk'), between, text('ill.'), end()]
    assert.equal(await through(hide, clean), [text('use '), text('sk'), ...clean.slice(1)])
  }
})

test('a secret in single characters, each followed by another frame, is still found', async () => {
  const long = 'x'.repeat(100)
  const frames = Array.from(long).flatMap((each) => [text(each), event('ping')])
  assert.is((await collect(redact([long])(frames))).text, '[REDACTED]')
})

test('frames wait behind held text only so long, and the rest of the secret is still replaced', async () => {
  let read = 0
  async function* source() {
    yield text('sk-')
    for (; read < 100; read++) yield event('ping')
    yield text('abcdef.')
  }
  const texts = []
  for await (const { type, content } of hide(source())) if (type === 'TEXT') texts.push([content.text, read])
  assert.equal(texts, [
    ['sk-', 32],
    ['[REDACTED].', 100],
  ])
})

test('RESET drops held text and keeps other frames', async () => {
  const frames = [text('sk-abc'), event('ping'), toolInput(call, '{"a":"sk-'), reset({ usage }), text('def'), end()]
  assert.equal(await through(hide, frames), [event('ping'), reset({ usage }), text('def'), end()])
})

test('held text leaves before an ERROR, an ABORT or a throw', async () => {
  for (const terminal of [abort('stop'), error({ message: 'no', source: 'm' })]) {
    assert.equal(await through(hide, [text('sk-a'), terminal]), [text('sk-a'), terminal])
    assert.equal(await through(hide, [text(SECRET), terminal]), [text('[REDACTED]'), terminal])
  }
  const seen = []
  async function* failing() {
    yield text('sk')
    throw new Error('gone')
  }
  try {
    for await (const frame of hide(failing())) seen.push(frame)
  } catch (thrown) {
    seen.push(thrown.message)
  }
  assert.equal(seen, [text('sk'), 'gone'])
})

test('a cancel of an agent loses none of the held text', async () => {
  const model = () => scripted({ text: `${SECRET} and sk`, hang: true })
  for (const parts of [{ model: chain(model(), hide) }, { model: model(), stages: [hide] }]) {
    const run = agent(parts).run('hi')
    for await (const _ of run) run.cancel()
    assert.equal([(await run).text, (await run).reason], ['[REDACTED] and sk', 'aborted'])
  }
})

test('tool input is decoded, so its pieces add up to the redacted call', async () => {
  const json = String.raw`{"a":"x\n${SECRET}","b":["\u0073k-abcdef \"😀\" \\"],"${SECRET}":4111111111111111,"n":1}`
  const want = { a: 'x\n[REDACTED]', b: ['[REDACTED] "😀" \\'], '[REDACTED]': '[REDACTED]', n: 1 }
  for (const pieces of [...splits(json), json.split('')]) {
    const frames = [...pieces.map((piece) => toolInput(call, piece)), toolCall({ ...call, input: JSON.parse(json) })]
    const output = await through(hide, frames)
    assert.equal(output.pop().content.input, want)
    assert.is(output.map(({ content }) => content.text).join(''), JSON.stringify(want))
  }
})

test('every frame that has words is covered, and ids and counts are not touched', async () => {
  const build = (word) => [
    param('system', [{ type: 'text', text: word }]),
    message({ role: 'user', content: [{ type: 'document', text: word }] }),
    message({ role: 'tool', content: [{ type: 'tool_result', ...call, output: word }] }),
    toolCall({ id: '4111111111111111', name: 'send', input: {}, malformed: word }),
    toolResult(call, { deep: [word], mediaType: 'text/plain', data: word }),
    toolResult(call, { type: 'image', mediaType: 'image/png', data: '4111111111111111' }),
    event('progress', { note: word }, usage),
    step('refusal', { refusal: word, usage: { inputTokens: 4111111111111111, outputTokens: 0 } }),
    reset({ error: { message: word, source: 'm' } }),
    error({ message: word, source: 'm', cause: { message: word, source: 'm' } }),
    abort(word, { error: { message: word, source: 'm' } }),
    end('end', { detail: word, output: [word], pending: [{ ...call, input: word, awaiting: 'result', state: word }] }),
  ]
  const input = build(SECRET)
  assert.equal(await through(hide, input), build('[REDACTED]'))
  assert.equal(input, build(SECRET))
})

test('reasoning keeps its signature only while it is unchanged', async () => {
  const signed = (words) => [reasoning(words), reasoning('', { opaque: 'sig', origin })]
  const blocks = async (frames) => (await collect(hide([...frames, step('end'), end()]))).messages[0].content
  assert.equal(await blocks(signed('use sk')), [{ type: 'reasoning', text: 'use sk', opaque: 'sig', origin }])
  assert.equal(await blocks([...signed(SECRET), ...signed('.')]), [{ type: 'reasoning', text: '[REDACTED].' }])
  assert.equal(await blocks([reasoning('a', { opaque: { summary: SECRET }, origin })]), [
    { type: 'reasoning', text: 'a' },
  ])
  const stored = message({ role: 'assistant', content: [{ type: 'reasoning', text: SECRET, opaque: 'sig', origin }] })
  assert.equal((await through(hide, [stored]))[0].content.content, [{ type: 'reasoning', text: '[REDACTED]' }])
})

test("each sub-agent's text is followed across its events", async () => {
  const from = (id, frame, spent) => event('subagent', { path: [id], frame }, spent)
  const output = await through(hide, [
    from('a', text('sk-abc')),
    from('b', text('sk-')),
    from('a', text('def')),
    from('a', step('end', { usage }), usage),
    end(),
  ])
  assert.equal(output, [
    from('a', text('[REDACTED]')),
    from('a', step('end', { usage }), usage),
    from('b', text('sk-')),
    end(),
  ])
})

test('committed holds output until its STEP, and never shows a failed attempt', async () => {
  const seen = []
  async function* source() {
    yield* [text('bad'), event('ping'), reset({ usage }), text('good')]
    assert.equal(seen, [event('ping'), reset({ usage })])
    yield* [step('end'), end()]
  }
  for await (const frame of committed()(source())) seen.push(frame)
  assert.equal(seen.slice(2), [text('good'), step('end'), end()])
})

test('committed leaves the result as it was', async () => {
  for (const last of [[end()], [abort()], [error({ message: 'no', source: 'm' })], []]) {
    const frames = [toolCall({ ...call, input: {} }), toolResult(call, 'ok'), text('half'), ...last]
    assert.equal(await collect(chain(committed())(frames)), await collect(frames))
  }
})

test('ciphertext and ids that match by chance cost no signature, and words beside them do', async () => {
  const carrying = (opaque) => {
    const block = { type: 'reasoning', text: 'hm', opaque, origin }
    return [
      reasoning('hm', { opaque, origin }),
      message({ role: 'assistant', content: [block] }),
      end('tool_use', { pending: [{ ...call, input: {}, awaiting: 'approval', state: { blocks: [block] } }] }),
    ]
  }
  const sealed = carrying({
    item: { id: SECRET, encrypted_content: SECRET },
    blocks: [{ signature: SECRET }, { type: 'redacted_thinking', data: SECRET }],
  })
  assert.equal(await through(hide, sealed), sealed)
  for (const opaque of [{ source: { type: 'text', data: SECRET } }, { block: { input: { signature: SECRET } } }]) {
    assert.not.match(JSON.stringify(await through(hide, carrying(opaque))), /sk-|opaque/)
  }
})

test.run()
