import fc from 'fast-check'
import {
  answer,
  chain,
  citation,
  collect,
  committed,
  end,
  hostedCall,
  hostedResult,
  generatedFile,
  isEvent,
  loop,
} from 'it-harness'
import { message, redact, reset, stage, step, text, thinkTags, wrap, type Frame, type Stage } from 'it-harness'
import { race, responseCache, start } from 'it-harness'
import { toAgUiEvents } from 'it-harness/chat'
import { guardOutput, mask, redaction } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { memorySessions } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('citations')
const url = 'https://example.com/a'
const image = { type: 'image' as const, mediaType: 'image/png', data: 'iVBORw0KGg' }

const citing = (pieces: string | string[], ...words: string[]) =>
  scripted({ text: pieces, sources: words.map((text) => ({ url, text })) })

/** The words of each citation, once it is known that the frames and the result both point at them. */
async function cited(harness: Stage, prompt = 'hi') {
  const frames: Frame[] = []
  for await (const frame of harness([text(prompt), end()])) frames.push(frame)
  const result = await collect(frames)
  const streamed = frames.flatMap((frame) => (isEvent(frame, 'reply.citation') ? [frame.content.data] : []))
  assert.equal(streamed, result.sources)
  for (const { text, start, end } of streamed) if (text !== undefined) assert.is(result.text.slice(start, end), text)
  return { words: streamed.map(({ text }) => text), all: JSON.stringify(frames), sources: streamed }
}

const replacing = (from: string | RegExp, to: string) =>
  stage({ TEXT: ({ content }) => text(content.text.replace(from, to)) })

test('a result and its messages have no new field when a reply brings nothing more', async () => {
  assert.equal(await collect([text('a'), step('end'), end()]), {
    text: 'a',
    reasoning: '',
    toolCalls: [],
    messages: [{ role: 'assistant', content: [{ type: 'text', text: 'a' }] }],
    usage: { inputTokens: 0, outputTokens: 0 },
    iterations: 1,
    reason: 'end',
  })
})

test('a RESET retracts them, also behind committed()', async () => {
  const frames = [text('a'), citation({ url }), generatedFile(image), reset(), text('b'), step('end'), end()]
  for (const result of [await collect(frames), await collect(committed()(frames))]) {
    assert.equal([result.sources, result.files], [undefined, undefined])
  }
})

test('a result has those of every model call, and offsets into its own text alone', async () => {
  const result = await collect([
    text('First.'),
    citation({ url, text: 'First' }),
    hostedCall({ id: 'h', name: 'search', input: { q: 1 } }),
    step('pause'),
    hostedResult({ id: 'h', name: 'search', output: 'found' }),
    text('A second.'),
    citation({ url, text: 'second' }),
    step('end'),
    end(),
  ])
  assert.equal(result.sources, [
    { url, text: 'First' },
    { url, text: 'second', start: 2, end: 8 },
  ])
  assert.equal(result.hosted, [{ id: 'h', name: 'search', input: { q: 1 }, output: 'found' }])
})

test('an image alone is an answer, and a session keeps it with the sources', async () => {
  const sessions = memorySessions()
  const model = scripted({ files: [image] }, { text: 'Yes.', sources: [{ url, text: 'Yes' }] }, 'Bye.')
  const bot = agent({ model, sessions })
  assert.equal((await bot.run('Draw.', { session: 's' })).files, [image])
  await bot.run('Is it?', { session: 's' })
  assert.is((await bot.run('Thanks.', { session: 's' })).sources, undefined)
  const [, drawing, , answer] = model.requests[2]!.messages as any[]
  assert.equal([drawing.files, answer.sources], [[image], [{ url, text: 'Yes', start: 0, end: 3 }]])
})

test("one model's citations do not become those of the model that reads it", async () => {
  assert.is((await collect(loop(chain(citing('Yes.', 'Yes'), scripted('No.')))([text('hi')]))).sources, undefined)
})

test("they follow their words behind a user's own TEXT handler", async () => {
  const reply = ['Ask Bob. ', 'Bob knows the way home. ', 'It is far.']
  const behind = async (transform: Stage) =>
    (await cited(chain(citing(reply, 'Bob knows the way home.', 'It is far'), transform))).words
  assert.equal(await behind(replacing(/Bob/g, 'a friend')), ['a friend knows the way home.', 'It is far'])
  assert.equal(await behind(stage({ TEXT: ({ content }) => text(content.text.toUpperCase()) })), [
    'BOB KNOWS THE WAY HOME.',
    'IT IS FAR',
  ])
  assert.equal(await behind(replacing(/Bob knows.*/, 'Nothing to see here! ')), [undefined, 'It is far'])
  const holding = stage(() => {
    let said = ''
    return { TEXT: ({ content }) => ((said += content.text), null), STEP: (frame) => [text(`> ${said}`), frame] }
  })
  assert.equal(await behind(holding), ['Bob knows the way home.', 'It is far'])
})

test('words that occur twice keep their own place', async () => {
  const model = scripted({ text: 'So: yes and then yes', sources: [{ url, text: 'yes', start: 17 }] })
  const { sources } = await cited(chain(model, replacing('So:', 'To put it at some length:')))
  assert.equal(sources, [{ url, text: 'yes', start: 39, end: 42 }])
})

test('behind a generator, the fold finds the words or drops them', async () => {
  const editing: Stage = async function* (frames) {
    for await (const frame of frames)
      yield frame.type === 'TEXT' ? text(frame.content.text.replace('One', 'Three')) : frame
  }
  const { sources } = await collect(chain(citing('One. Two.', 'One', 'Two'), editing)([text('hi')]))
  assert.equal(sources, [{ url }, { url, text: 'Two', start: 7, end: 10 }])
})

test('a generator’s old words leave no run, even if it holds its text back', async () => {
  const censoring: Stage = async function* (frames) {
    let held = ''
    for await (const frame of frames) {
      if (frame.type === 'STEP') yield text(held.replace('Secret', '*'))
      if (frame.type === 'TEXT') held += frame.content.text
      else yield frame
    }
  }
  const model = () => citing(['Sec', 'ret. Two.'], 'Secret', 'Two')
  const harnesses: Stage[] = [
    agent({ model: model(), stages: [censoring] }),
    agent({ model: model(), layers: [(inner) => chain(inner, censoring)] }),
    (input) => start(chain(model(), censoring), input),
  ]
  for (const harness of harnesses) {
    const { words, all } = await cited(harness)
    assert.equal(words, [undefined, 'Two'])
    assert.not.match(all, 'Secret')
  }
  const served: unknown[] = []
  for await (const { value } of toAgUiEvents(chain(model(), censoring)([text('hi')]))) if (value) served.push(value)
  assert.equal(served, [{ url }, { url, text: 'Two', start: 3, end: 6 }])
})

test('no part of a redacted secret lives on in a citation, wherever its edges and the pieces fall', async () => {
  const said = 'The key is sk-QZXJQZXJ and it opens the door.'
  const place = fc.integer({ min: 0, max: said.length })
  await fc.assert(
    fc.asyncProperty(place, place, place, async (a, b, split) => {
      const [start, stop] = [Math.min(a, b), Math.max(a, b)]
      const source = { url, title: 'On sk-QZXJQZXJ', text: said.slice(start, stop), start }
      const model = scripted({ text: [said.slice(0, split), said.slice(split)], sources: [source] })
      const { all, words } = await cited(chain(model, redact(/sk-[A-Z]+/)))
      assert.not.match(all, /sk-|QZ|ZX|XJ|JQ/)
      if (start <= 11 && stop >= 22) assert.is(words[0], source.text.replace('sk-QZXJQZXJ', '[REDACTED]'))
    }),
    { seed: 17, numRuns: 150 },
  )
})

test('redaction moves the citations of a message, and leaves offsets and ids alone', async () => {
  const { messages } = await collect(citing('Call 5551234 now. It is open.', 'Call 555', 'It is open')([text('hi')]))
  const result = await collect(
    redact(/\d+/)([message(messages[0]!), hostedCall({ id: 'c1', name: 'f', input: 7 }), end()]),
  )
  assert.equal(
    result.sources?.map(({ text }) => text),
    ['Call [REDACTED]', 'It is open'],
  )
  assert.is((result.messages[0] as any).sources[1].start, 21)
  assert.equal(result.hosted, [{ id: 'c1', name: 'f', input: '[REDACTED]' }])
  const model = citing('Key sk-1 works.', 'Key sk-1 works')
  assert.equal((await cited(agent({ model, extensions: [redaction(/sk-\d/)] }))).words, ['Key [REDACTED] works'])
})

test('they follow their words behind mask, a guard and think tags', async () => {
  const masked = wrap(citing('Write to [EMAIL_1]. Soon.', '[EMAIL_1]', 'Soon'), mask())
  assert.equal((await cited(masked, 'I am ann@example.com')).words, ['ann@example.com', 'Soon'])
  const guard = guardOutput((words) => ({ rewrite: words.replace('hunter2', 'kept from you') }))
  const guarded = await cited(chain(citing('The password is hunter2 today.', 'The password is hunter2 today'), guard))
  assert.equal(guarded.words, ['The password is kept from you today'])
  const thinking = wrap(citing('<think>Let me see.</think>It is so.', 'Let me', 'It is so'), thinkTags())
  assert.equal((await cited(thinking)).words, [undefined, 'It is so'])
})

test('a citation in the middle of thoughts does not end them', async () => {
  const model: Stage = async function* () {
    yield* [citation({ url }), text('<think>a'), citation({ url }), text('b</think>c'), step('end'), end()]
  }
  const { reasoning, text: said, sources } = await collect(wrap(model, thinkTags())([text('hi')]))
  assert.equal([reasoning, said, sources?.length], ['ab', 'c', 2])
})

test('log probabilities leave only with the text that they spell', async () => {
  const logprobs = ['sk', '-1'].map((token) => ({ token, logprob: -1 }))
  const behind = (transform: Stage) => collect(transform([text('sk-1'), step('end', { logprobs }), end()]))
  const blocking = guardOutput(() => ({ stop: 'no' }))
  for (const transform of [redact('sk-1'), replacing('sk', ''), guardOutput(() => ({ rewrite: 'x' })), blocking]) {
    assert.is((await behind(transform)).logprobs, undefined)
  }
  for (const transform of [redact('other'), replacing('other', ''), guardOutput(() => {})]) {
    assert.equal((await behind(transform)).logprobs, logprobs)
  }
})

test('behind a generator written by hand, no token of a changed word is on a frame, in the result or stored', async () => {
  const logprobs = ['Key', ' sk', '-1', ' ok'].map((token) => ({ token, logprob: -1 }))
  const model = answer(() => [text('Key sk-1 ok'), step('end', { logprobs }), end()])
  for (const [shown, kept] of [['Key *** ok'], [''], ['Key', logprobs.slice(0, 1)]] as const) {
    const byHand: Stage = async function* (input) {
      for await (const frame of input) yield frame.type === 'TEXT' ? text(shown) : frame
    }
    const sessions = memorySessions()
    const run = agent({ model, stages: [byHand], sessions }).run('Hi', { session: 's' })
    const frames: Frame[] = []
    for await (const frame of run) frames.push(frame)
    assert.equal((await run).logprobs, kept)
    assert.not.match(JSON.stringify([frames, await sessions.read('s')]), ' sk')
  }
})

test('tokens that split a character still spell it, and no other', async () => {
  const kept = async (said: string, tokens: string[]) => {
    const logprobs = tokens.map((token) => ({ token, logprob: -1 }))
    return (await collect([text(said), step('end', { logprobs }), end()])).logprobs?.length
  }
  for (const split of [
    ['\\xe2\\x82', '\\xac'],
    ['bytes:\\xe2\\x82', '<0xAC>'],
    ['\ufffd', ''],
  ]) {
    assert.is(await kept('李 5 €', ['李', '▁5', ' ', ...split, '<|im_end|>']), 5)
    assert.is(await kept('某 5 €', ['李', '▁5', ' ', ...split]), undefined)
  }
})

test('they come through the layers that hold or replay a reply', async () => {
  const reply = {
    text: 'Yes.',
    sources: [{ url, text: 'Yes' }],
    files: [image],
    hosted: [{ id: 'h', name: 'f', input: 1, output: 2 }],
  }
  const lost = { sources: [{ url: 'https://example.com/lost' }], error: { status: 500 } }
  const cached = wrap(scripted(reply), responseCache())
  const retried = agent({ model: scripted(lost, reply), retry: { baseDelayMs: 0 } })
  for (const harness of [cached, cached, retried, race(scripted({ hang: true }), scripted(reply))]) {
    const { sources, files, hosted } = await collect(harness([text('hi'), end()]))
    assert.equal([sources, files, hosted], [[{ url, text: 'Yes', start: 0, end: 3 }], reply.files, reply.hosted])
  }
})

test.run()
