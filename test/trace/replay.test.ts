import { chain, stage, subAgent, text, wrap } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { memorySessions } from 'it-harness/sessions'
import { recording, replayTrace, saveRecording, scripted } from 'it-harness/testing'
import { readFileSync } from 'node:fs'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { define, newFile, traced } from './scenario.ts'

const test = suite('replaying a trace')

const CAPTURE = { capture: true }
const KEY = `sk-ant-api03-${'a1B2'.repeat(20)}`
const calling = (name, input = {}) => ({ calls: [{ name, input }] })

/** An agent over `tape` whose live model gives `script`. `ran` lists the tools that really run. */
function over(tape, script, options = {}) {
  const ran: string[] = []
  const live = scripted(...script)
  const tools = ['find', 'pay'].map((name) => define(name, () => (ran.push(name), `${name}: live`)))
  return { ran, live, helper: agent({ model: wrap(live, tape), tools, toolLayers: [tape.toolLayer], ...options }) }
}

const tools = ['find', 'pay'].map((name) => define(name, () => `${name}: ${KEY}`))
const purchase = () => traced({ model: scripted(calling('find'), calling('pay'), 'Wrong.'), tools }, undefined, CAPTURE)

test('a failure replays, and passes once it is mended, from the trace or from its recording', async () => {
  const stages = [
    stage({ STEP: ({ content }) => (content.reason === 'end' ? assert.unreachable('Broken') : undefined) }),
  ]
  const file = await traced({ model: scripted(calling('find'), 'Found.'), tools, stages }, undefined, CAPTURE)
  const saved = newFile('saved.jsonl')
  await saveRecording(file, saved)
  assert.not.match(readFileSync(saved, 'utf8'), KEY)
  for (const open of [() => replayTrace(file), () => recording(file), () => recording(saved)]) {
    assert.match((await over(open(), [], { stages }).helper.run('Hi')).error!.message, 'Broken')
    const { helper, ran, live } = over(open(), [])
    const { text, reason } = await helper.run('Hi')
    assert.equal([text, reason, ran, live.requests], ['Found.', 'end', [], []])
  }
})

test('it goes live at the chosen call, under another prompt, and repeats no earlier tool', async () => {
  const file = await purchase()
  const last = over(replayTrace(file, { liveFrom: 3 }), ['Right.'], { system: 'Be right.' })
  assert.equal([(await last.helper.run('Hi')).text, last.ran, last.live.requests.length], ['Right.', [], 1])
  assert.match(JSON.stringify(last.live.requests[0]), /find: sk-ant.*Be right/)

  const second = over(replayTrace(file, { liveFrom: 2 }), [calling('find'), calling('pay'), 'Right.'])
  assert.equal([(await second.helper.run('Hi')).text, second.ran], ['Right.', ['find', 'pay']])
})

test('a run that strays before that call is refused, and pays nothing', async () => {
  const { helper, live } = over(replayTrace(await purchase(), { liveFrom: 3 }), ['Paid for'])
  const { error } = await helper.run('Ho')
  assert.match(error!.message, /before the call that goes live.*messages\[0\]/)
  assert.equal([error!.kind, live.requests], ['not_recorded', []])
})

test('it can go live inside a sub-agent', async () => {
  const scout = (options) => subAgent({ name: 'scout', agent: agent({ tools, ...options }) })
  const outer = () => scripted(calling('scout', { task: 'Go' }), 'Old.')
  const options = (trace) => ({
    model: outer(),
    tools: [scout({ model: scripted(calling('find'), 'Lost.'), extensions: [trace] })],
  })
  const tape = replayTrace(await traced(options, undefined, CAPTURE), { liveFrom: 3 })
  const inner = over(tape, ['Found.'])
  const { helper } = over(tape, ['New.'], { tools: [subAgent({ name: 'scout', agent: inner.helper })] })
  const { text, messages } = await helper.run('Hi')
  assert.equal([text, messages[1].content[0].output, inner.ran], ['New.', 'Found.', []])
})

test('a later turn of a session replays alone, from its messages', async () => {
  const options = { model: scripted('One.', 'Two.'), tools, sessions: memorySessions() }
  const talk = async (helper) => [
    await helper.run('First', { session: 'a' }),
    await helper.run('Second', { session: 'a' }),
  ]
  const tape = replayTrace(await traced(options, talk, CAPTURE), { run: 2 })
  assert.is((await over(tape, []).helper.run(tape.messages)).text, 'Two.')
})

test('what cannot be replayed is refused with the reason', async () => {
  const file = await purchase()
  const uncaptured = await traced({ model: scripted('Hello.'), tools: [] })
  for (const each of [uncaptured, new URL('fixtures/trace-v1.jsonl', import.meta.url)]) {
    assert.throws(() => replayTrace(each), /trace it with capture/)
  }
  for (const liveFrom of [0, 4, 1.5])
    assert.throws(() => replayTrace(file, { liveFrom }), /no model call .*Its last is 3/)
  assert.throws(() => replayTrace(file, { run: 9 }), /no run 9/)
})

test('a reply that tool search or an extension changed replays as the model gave it', async () => {
  const exclaim = stage({ TEXT: ({ content }) => text(`${content.text}!`) })
  const options = {
    tools: [define('pay', () => 'Paid', { deferLoading: true })],
    extensions: [{ name: 'exclaim', attemptLayers: [(model) => chain(model, exclaim)] }],
  }
  const script = [calling('find_tools', { query: 'pay' }), calling('call_tool', { name: 'pay', input: {} }), 'Done']
  const file = await traced({ model: scripted(...script), ...options }, undefined, CAPTURE)
  assert.is((await over(replayTrace(file), [], options).helper.run('Hi')).text, 'Done!')
  assert.is((await over(replayTrace(file, { liveFrom: 3 }), ['Live'], options).helper.run('Hi')).text, 'Live!')

  assert.not.match(readFileSync(await purchase(), 'utf8'), '"type":"reply"')
  assert.not.match(readFileSync(await traced({ model: scripted(...script), ...options }), 'utf8'), '"type":"reply"')
})

test.run()
