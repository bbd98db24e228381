import {
  answer,
  chain,
  collect,
  end,
  event,
  keyPatterns,
  param,
  redact,
  stage,
  start,
  subAgent,
  text,
  textOf,
} from 'it-harness'
import { agent } from 'it-harness/harnesses'
import {
  assertLaws,
  checkLayer,
  checkStage,
  inspectTrace,
  scripted,
  sweepCancel,
  sweepSplits,
  traceTo,
} from 'it-harness/testing'
import { once } from 'node:events'
import { readFileSync, statSync, writeFileSync } from 'node:fs'
import * as assert from 'uvu/assert'
import { never, settle } from '../support/streams.ts'
import { suite } from '../support/suite.ts'
import { changesIn, define, newFile, timelineOf, traced, traceSupportRun } from './scenario.ts'

const test = suite('trace')

const SAMPLE = new URL('fixtures/trace-v1.jsonl', import.meta.url)
const SAMPLE_2 = new URL('fixtures/trace-v2.jsonl', import.meta.url)

const shout = stage({ TEXT: ({ content }) => text(content.text.toUpperCase()) })
const entriesOf = (file) =>
  readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .slice(1)
    .map((line) => JSON.parse(line))

test('the timeline gives times, tokens, parallel tools, the retry and the change', async () => {
  const file = newFile()
  await traceSupportRun(file)
  for (const timeline of [timelineOf(file), timelineOf(SAMPLE), timelineOf(SAMPLE_2)]) {
    assert.match(
      timeline,
      'First token: 420 ms\nTokens: 4,780 in (2,900 cached), 201 out\nModel calls: 4\nTool calls: 4',
    )
    assert.match(timeline, 'Run 1: model → tools → redact → output')
    assert.match(timeline, /1\.11 s .* get_order {2}620 ms · {"id":4417}\n +1\.11 s .* track_parcel {2}1\.15 s/)
    assert.match(timeline, /\[failed\].* overloaded\n.* retry {2}waits 500 ms · Overloaded\n/)
  }
  assert.equal(changesIn(file), ['model → redact  "kim@example.com" became "[REDACTED]"'])
})

test('the file is for its owner, and holds no setting that may be a key', async () => {
  const file = newFile()
  writeFileSync(file, 'old', { mode: 0o644 })
  const trace = traceTo(file, { capture: true })
  const settings = { providerOptions: { a: { key: 'hush' } }, metadata: { key: 'hush' }, own: 'hush', maxTokens: 777 }
  const model = chain(trace.tap('request'), scripted('Hello'))
  await agent({ model, extensions: [trace] }).run('Hi', { settings })
  await collect(trace.tap('bare')([param('apiKey', 'hush')]))
  trace.close()
  assert.not.match(readFileSync(file, 'utf8'), 'hush')
  assert.match(readFileSync(file, 'utf8'), '"maxTokens":777')
  assert.is(statSync(file).mode & 0o777, 0o600)
})

test('by default it holds no word that a stage removed, wherever that was split', () => {
  const script = scripted(
    { reasoning: 'So QZ-77.', text: 'It is QZ-77.', calls: [{ name: 'read', input: { a: 'QZ-77' } }] },
    'Bye.',
  )
  return sweepSplits(script, async ({ model, read }) => {
    const options = { model, tools: [define('read', () => 'QZ-77')], stages: [redact(/QZ-\d+/)] }
    const file = await traced(options, (helper) => read(helper.run('Hi')))
    assert.not.match(readFileSync(file, 'utf8'), /Q|Z|-7/)
    assert.match(changesIn(file)[0], /not kept.* became .*REDACTED/)
  })
})

test('text that is only split anew is no change, and a change of the same length is one', async () => {
  const model = () => scripted(['It', ' sends', ' a', ' gift'])
  assert.equal(changesIn(await traced({ model: model(), stages: [redact(keyPatterns)] })), [])
  assert.equal(changesIn(await traced({ model: model(), stages: [shout] })), [
    'model → output  "‹15 characters, not kept›" became "IT SENDS A GIFT"',
  ])
  assert.equal(changesIn(await traced({ model: model(), stages: [shout] }, undefined, { capture: true })), [
    'model → output  "It sends a gift" became "IT SENDS A GIFT"',
  ])
})

test('the words that left the agent unchanged are shown in the lane of the model too', async () => {
  const file = await traced({ model: scripted(['It', ' sends', ' a gift']), stages: [redact(keyPatterns)] })
  assert.match(inspectTrace(file).html(), '"Reply":"It sends a gift"')
})

test('taps show what each stage changed, dropped or changed in place', async () => {
  const file = newFile()
  const { tap, close } = traceTo(file)
  const mutate = stage({ TEXT: (frame) => void (frame.content.text += '!') })
  const drop = stage({ TEXT: () => null })
  await collect(
    chain(tap('in'), shout, tap('shout'), mutate, tap('mutate'), tap('same'), drop, tap('drop'))([text('a b'), end()]),
  )
  close()
  assert.equal(
    changesIn(file).sort((a, b) => a.localeCompare(b)),
    ['in → shout  "a b" became "A B"', 'same → drop  "A B!" became ""', 'shout → mutate  "B" became "B!"'],
  )
})

test('concurrent runs stay apart, in an agent and under start', async () => {
  const prompts = ['one', 'two', 'three']
  const model = scripted(({ messages }) => textOf(messages[0]).split(''))
  const together = (run) => Promise.all(prompts.map((prompt) => run(prompt)))
  const ofAgent = await traced({ model, stages: [shout] }, (helper) => together(helper.run), { capture: true })
  const file = newFile()
  const { tap, close } = traceTo(file)
  await together((prompt) => start(chain(model, tap('model'), shout, tap('output')), prompt))
  close()
  const expected = prompts.map((word) => `model → output  "${word}" became "${word.toUpperCase()}"`)
  assert.equal([changesIn(ofAgent), changesIn(file)], [expected, expected])
})

test('a cancel at any frame loses nothing, and is marked', () =>
  sweepCancel(scripted({ text: ['a', 'b'], calls: [{ name: 'time' }] }, 'Noon.'), async ({ model, signal, read }) => {
    let frames
    const file = await traced({ model, tools: [define('time', () => 12)] }, async (helper) => {
      ;({ frames } = await read(helper.run('Hi', { signal })))
    })
    if (frames.length === 1 && entriesOf(file).length === 0) return // It never began.
    const written = entriesOf(file).filter(({ type, span }) => type === 'frame' && span === 1)
    assert.equal(
      written.map(({ frame }) => frame),
      frames,
    )
    assert.is(/│ cancel/.test(timelineOf(file)), frames.at(-1).type === 'ABORT')
  }))

test('a run that is under way, or whose process died, reads as unfinished', async () => {
  const file = newFile()
  const helper = agent({
    model: scripted({ calls: [{ name: 'wait' }] }),
    tools: [define('wait', never)],
    extensions: [traceTo(file)],
  })
  const run = helper.run('Hi')
  void run.then(() => {})
  await settle()
  assert.match(timelineOf(file), /wait {2}\[unfinished\]/)
  await helper.close()
  assert.match(timelineOf(file), /wait {2}\[cancelled\]/)
})

test('a bigint or a cycle in an event is put in words, and the trace goes on', async () => {
  const twice = { id: 1n }
  const data = { twice: [twice, twice], self: {} }
  data.self = data
  const tools = [define('count', (_, { emit }) => emit({ type: 'EVENT', content: { name: 'rows', data } }))]
  for (const capture of [false, true]) {
    const model = scripted({ calls: [{ name: 'count' }] }, 'Done.')
    const file = await traced({ model, tools }, undefined, { capture })
    assert.match(readFileSync(file, 'utf8'), '{"twice":[{"id":"1n"},{"id":"1n"}],"self":"[Circular]"}')
    assert.match(timelineOf(file), 'END · end')
  }
})

test('a frame that cannot be written ends the trace, and not the run', async () => {
  const { tap } = traceTo(newFile())
  const warned = once(process, 'warning')
  const data = { toJSON: () => assert.unreachable('No') }
  const result = await collect(tap('a')([{ type: 'EVENT', content: { name: 'odd', data } }, text('Hi'), end()]))
  assert.is(result.text, 'Hi')
  assert.match((await warned)[0].message, 'the run goes on')
})

test('control characters never reach the timeline', async () => {
  const nasty = '\u001b[2J\u009b\u202e\r\n\u2028\u0007'
  const model = scripted({ calls: [{ name: nasty, input: nasty }] }, { error: nasty })
  const timeline = timelineOf(await traced({ model }))
  assert.match(timeline, '\\u001b[2J\\u009b\\u202e')
  assert.not.match(timeline, /[^\P{Cc}\n]|[\u202e\u2028]/u)
  assert.is(timeline.split('Run 1')[1].trimEnd().split('\n').length, 5)
})

test('a file as people save it reads the same, and a damaged one names its line', () => {
  const file = newFile()
  const clean = readFileSync(SAMPLE, 'utf8')
  for (const saved of [`\uFEFF${clean.replaceAll('\n', '\r\n\r\n')}`, `${clean}{"at":1,"sp`, clean.trimEnd()]) {
    writeFileSync(file, saved)
    assert.is(timelineOf(file), timelineOf(SAMPLE))
  }
  const lines = clean.split('\n')
  const damaged = [
    '{"at":',
    'null',
    '{"at":1,"span":99,"type":"close"}',
    '{"at":1,"span":1,"type":"frame","id":1}',
    lines[1],
  ]
  for (const line of damaged) {
    writeFileSync(file, lines.with(4, line).join('\n'))
    assert.throws(
      () => inspectTrace(file),
      ({ message }) => message.startsWith(`${file} is damaged at line 5`),
    )
  }
  writeFileSync(file, clean.replace('"version":1', '"version":3'))
  assert.throws(() => inspectTrace(file), /format version 3/)
  assert.throws(
    () => inspectTrace(new URL('../testing/fixtures/recording-v1.jsonl', import.meta.url)),
    /not the header of a trace/,
  )
})

test('a frame or a part of any content is read without a crash', () => {
  const file = newFile()
  for (const sample of [SAMPLE, SAMPLE_2]) {
    const [header, ...lines] = readFileSync(sample, 'utf8').trim().split('\n')
    for (const odd of [null, 5, 'x', [], [null], { toString: 1, valueOf: 1 }]) {
      const spoil = (content) =>
        Object.fromEntries(Object.keys(content).map((key) => [key, key === 'phase' ? content.phase : odd]))
      const spoiled = lines
        .map((line) => JSON.parse(line))
        .map(({ frame, value, ...rest }) => ({
          ...rest,
          frame: frame && { ...frame, content: spoil(frame.content) },
          value: value && spoil(value),
        }))
      writeFileSync(file, [header, ...spoiled.map((line) => JSON.stringify(line))].join('\n'))
      assert.match(timelineOf(file), 'Model calls: 4')
    }
  }
})

test('a request that names a missing part is damage', () => {
  const file = newFile()
  writeFileSync(file, readFileSync(SAMPLE_2, 'utf8').replace(/"added":\[\[\d+,\d+/, '"added":[[0,99999999'))
  assert.throws(() => inspectTrace(file), /damaged at line \d+: it refers to a part/)
})

test('sound is never written, with capture or without, nor from a sub-agent', async () => {
  const sound = { type: 'AUDIO', content: { data: 'QUJD'.repeat(5000), mediaType: 'audio/pcm' } }
  const speaker = answer(() => [sound, text('Hi'), end()])
  for (const capture of [true, false]) {
    const tools = [subAgent({ name: 'speak', agent: speaker })]
    const model = scripted({ calls: [{ name: 'speak', input: { task: 'Go' } }] }, 'Done.')
    for (const file of [
      await traced({ model: speaker }, undefined, { capture }),
      await traced({ model, tools }, undefined, { capture }),
    ]) {
      assert.not.match(readFileSync(file, 'utf8'), 'QUJD')
      assert.match(readFileSync(file, 'utf8'), '{"mediaType":"audio/pcm"}},"withheld":20000')
    }
  }
})

test('its parts obey the laws', async () => {
  const trace = traceTo(newFile())
  await assertLaws(checkStage(trace.tap('a')))
  await assertLaws(checkLayer(trace.modelLayer))
  await assertLaws(checkStage(agent({ model: scripted('Hello'), extensions: [trace] })))
  trace.close()
})

test("the calls that ran on the model's side are counted apart", async () => {
  const hosted = (id: string) => event('reply.hosted_call', { id, name: 'execute', input: {} })
  const file = await traced({ model: answer(() => [hosted('a'), hosted('b'), text('Done.'), end()]) })
  assert.match(timelineOf(file), 'Tool calls: 0\nHosted calls: 2\n')
})

test.run()
