import { collect, text, textOf, tool, wrap } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { agent } from 'it-harness/harnesses'
import { assertLaws, checkLayer, checkStage, recording, scripted, sweepSplits } from 'it-harness/testing'
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { all, deferred } from '../support/streams.ts'
import { suite } from '../support/suite.ts'
import { newFile } from '../trace/scenario.ts'

const test = suite('recording')

const { CI } = process.env
test.before(() => delete process.env.CI)
test.after(() => CI && (process.env.CI = CI))

const SAMPLE = new URL('fixtures/recording-v1.jsonl', import.meta.url)

const unreachable = () => scripted(() => assert.unreachable('The model was called'))
const echo = () => scripted(({ messages }) => `You said ${textOf(messages[0])}`)
const taped = (file, model, options = {}, recordingOptions?) =>
  agent({ model: wrap(model, recording(file, recordingOptions)), retry: { baseDelayMs: 0 }, ...options })
const timeTool = (execute) => tool({ name: 'time', inputSchema: { type: 'object' }, execute })

test('a replay gives the same frames with no network, and the file holds no key', async () => {
  const file = newFile('deep/tape.jsonl')
  const key = `sk-ant-${'a1'.repeat(20)}`
  const settings = {
    providerOptions: { anthropic: { token: 'hush-1' } },
    metadata: { cookie: 'hush-2' },
    own: 'hush-3',
  }
  const run = (fetch) => {
    const model = anthropic({ model: 'm', apiKey: 'hush-4', headers: { 'x-team': 'hush-5' }, fetch })
    return all(taped(file, model, { tools: [timeTool(() => key)] }).run(`Use ${key}`, { settings }))
  }
  const recorded = await run(mockProvider({ reasoning: 'Hm.', calls: [{ name: 'time' }] }, 'Noon.').fetch)
  assert.equal(await run(() => assert.unreachable('The network was used')), recorded)
  assert.is((await collect(recorded)).text, 'Noon.')
  assert.not.match(readFileSync(file, 'utf8'), /hush|sk-ant/)
  assert.is(statSync(file).mode & 0o777, 0o600)
})

test('concurrent runs replay in any order', async () => {
  const file = newFile()
  const prompts = Array.from({ length: 20 }, (_, index) => `number ${index}`)
  const runAll = (helper, list) => Promise.all(list.map(async (prompt) => (await helper.run(prompt)).text))
  const recorded = await runAll(taped(file, echo()), prompts)
  assert.is(recorded[7], 'You said number 7')
  assert.equal(await runAll(taped(file, unreachable()), prompts.toReversed()), recorded.toReversed())
})

test('identical requests replay in order, and the last answer repeats', async () => {
  const file = newFile()
  const recorded = await all(taped(file, scripted({ text: 'ha', error: { status: 529 } }, 'Hello')).run('Hi'))
  const replay = taped(file, unreachable())
  assert.equal(await all(replay.run('Hi')), recorded)
  assert.ok(recorded.some(({ type }) => type === 'RESET'))
  assert.equal(await all(replay.run('Hi')), recorded.slice(2))
})

test('identical calls side by side replay in the order in which they began, not ended', async () => {
  const file = newFile()
  const [second, secondTool] = [deferred(), deferred()]
  async function both(inner, execute) {
    const tape = recording(file)
    const ask = async () => (await collect(wrap(inner, tape)([text('Hi')]))).text
    const call = async () => (await tape.toolLayer(execute)({ id: 'a', name: 'time', input: {} }, {})).output
    return Promise.all([ask(), ask().finally(second.resolve), call(), call().finally(secondTool.resolve)])
  }
  const outputs = [secondTool.promise.then(() => 'late'), 'early']
  const model = scripted(() => second.promise.then(() => 'slow'), 'fast')
  const recorded = await both(model, async () => ({ output: await outputs.shift() }))
  assert.equal(recorded, ['slow', 'fast', 'late', 'early'])
  assert.equal(await both(unreachable(), assert.unreachable), recorded)

  writeFileSync(file, readFileSync(file, 'utf8').replaceAll(/"began":\d+,/g, ''))
  assert.equal(await both(unreachable(), assert.unreachable), ['fast', 'slow', 'early', 'late'])
})

test('a changed request says where it first differs from the nearest', async () => {
  const file = newFile()
  const first = taped(file, echo(), { system: 'Be brief.' })
  for (const prompt of ['Sing a song about the sea', 'What is the capital of France?']) await first.run(prompt)
  const problem = async (prompt, options?) =>
    (await taped(file, unreachable(), { system: 'Be brief.', ...options }).run(prompt)).error!.message

  assert.match(
    await problem('What is the capital of Spain?'),
    "at messages[0].content[0].text: recorded 'What is the capital of France?', but now 'What is the capital of Spain?'",
  )
  assert.match(await problem('Sing a song about the sea', { system: 'Be kind.' }), 'at system[0].text:')
  assert.match(
    await problem('Sing a song about the sea', { settings: { maxTokens: 5 } }),
    'at maxTokens: recorded nothing, but now 5',
  )
  assert.match(await problem('Other'), file)
})

test('the order of keys, cache marks and the session do not count', async () => {
  const file = newFile()
  await taped(file, echo(), { settings: { maxTokens: 5, temperature: 0 } }).run('Hi')
  const other = taped(file, unreachable(), { settings: { temperature: 0, maxTokens: 5 }, cache: false })
  assert.is((await other.run('Hi', { metadata: { user: 2 } })).text, 'You said Hi')
})

test('the committed sample replays, with its tool result', async () => {
  const tape = recording(SAMPLE)
  const tools = [timeTool(() => assert.unreachable('The tool ran'))]
  const result = await agent({ model: wrap(unreachable(), tape), tools, toolLayers: [tape.toolLayer] }).run('Time?')
  assert.equal([result.text, result.messages[1].content[0].output], ['It is noon.', '12:00'])
})

test('tool results are recorded, failures too, and a new call says that it is not', async () => {
  const file = newFile()
  let runs = 0
  const time = timeTool(({ zone }) => (runs++, zone === 'Mars' ? Promise.reject(new Error('No clock')) : { hour: 12 }))
  const outputs = async (...zones) => {
    const model = scripted({ calls: zones.map((zone) => ({ name: 'time', input: { zone } })) }, 'Done.')
    const { messages } = await agent({ model, tools: [time], toolLayers: [recording(file).toolLayer] }).run('Hi')
    return messages[1].content.map(({ output, isError }) => [output, isError])
  }
  const recorded = await outputs('UTC', 'Mars')
  assert.equal(await outputs('Mars', 'UTC'), recorded.toReversed())
  assert.match((await outputs('UTD'))[0][0], "at input.zone: recorded 'UTC', but now 'UTD'")
  assert.is(runs, 2)
})

test('a cancelled call replays as far as it came', async () => {
  const file = newFile()
  const cancelled = async (model) => {
    const run = taped(file, model).run('Hi')
    for await (const _ of run) run.cancel()
    return run
  }
  const recorded = await cancelled(scripted({ text: 'Once', hang: true }))
  assert.equal([recorded.text, recorded.reason], ['Once', 'aborted'])
  assert.equal(await cancelled(unreachable()), recorded)
  assert.match((await taped(file, unreachable()).run('Hi')).error!.message, 'was stopped here')
})

test('with CI set it never records', async () => {
  const [missing, file] = [newFile(), newFile()]
  await taped(file, echo()).run('Hi')
  const before = readFileSync(file, 'utf8')
  process.env.CI = 'true'
  try {
    assert.throws(() => recording(missing, { mode: 'record' }), /with CI set/)
    assert.is((await taped(file, unreachable(), {}, { mode: 'record' }).run('New')).error!.kind, 'not_recorded')
  } finally {
    delete process.env.CI
  }
  assert.equal([existsSync(missing), readFileSync(file, 'utf8')], [false, before])
})

test('a mode replaces the file, or insists on it', async () => {
  const file = newFile()
  assert.throws(() => recording(file, { mode: 'replay' }), /There is no file/)
  assert.throws(() => recording(file, { mode: 'play' }), /mode must be/)
  await taped(file, scripted('Old')).run('Hi')
  await taped(file, scripted('New'), {}, { mode: 'record' }).run('Hi')
  assert.is((await taped(file, unreachable()).run('Hi')).text, 'New')
})

test('a secret stays out of the file wherever it is split, and the run still replays', () =>
  sweepSplits(
    scripted({ text: 'It is QZ-77.', calls: [{ name: 'time', input: { a: 'QZ-77' } }] }, 'Done.'),
    async ({ model, read }) => {
      const file = newFile()
      const run = (inner) =>
        taped(file, inner, { tools: [timeTool(() => 'QZ-77')] }, { redact: /QZ-\d+/ }).run('QZ-77?')
      await read(run(model))
      assert.not.match(readFileSync(file, 'utf8'), /Q|Z|77/)
      assert.is((await run(unreachable())).text, 'Done.')
    },
  ))

test('a file as people save it still replays, and a damaged one names its line', async () => {
  const file = newFile()
  await collect(wrap(scripted('Hello'), recording(file))([text('Hi')]))
  const [header, line] = readFileSync(file, 'utf8').split('\n')
  for (const saved of [
    `\uFEFF${header}\r\n\r\n${line}\r\n`,
    `${header}\n${line}\n${line.slice(0, 30)}`,
    `${header}\n${line}`,
  ]) {
    writeFileSync(file, saved)
    assert.is((await collect(wrap(unreachable(), recording(file))([text('Hi')]))).text, 'Hello')
  }
  const damaged = [
    [`${header}\n\n${line.slice(0, 30)}\n${line}\n`, 'is damaged at line 3'],
    [`${header}\n${line.replace('"text":"Hello"', '"text":5')}\n`, 'is damaged at line 2'],
    [`${line}\n`, 'is damaged at line 1'],
    ['', 'is damaged at line 1'],
    [`${header.replace('1', '2')}\n{}\n`, 'has format version 2'],
  ]
  for (const [saved, problem] of damaged) {
    writeFileSync(file, saved)
    assert.throws(
      () => recording(file),
      ({ message }) => message.startsWith(`${file} ${problem}`),
    )
  }
})

test('it obeys the laws, recording and replaying', async () => {
  const file = newFile()
  await assertLaws(checkLayer(recording(file)))
  const replay = wrap(unreachable(), recording(SAMPLE))
  await assertLaws(checkStage(agent({ model: replay, tools: [timeTool(() => '12:00')] }), { inputs: ['Time?'] }))
})

test.run()
