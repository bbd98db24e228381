import { textOf, tool } from 'it-harness'
import { autoSteer, guardInput, guardOutput, nearingCap, repeatedCall } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { observe } from 'it-harness/observe'
import { memorySessions } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('input and output guards, and auto-steering')

const usage = { inputTokens: 3, outputTokens: 4 }
const calling = (input = {}) => ({ calls: [{ name: 'work', input }] })
const work = (execute = () => 'done') => tool({ name: 'work', inputSchema: { type: 'object' }, execute })
const userTexts = ({ messages }) => messages.filter(({ role }) => role === 'user').map(textOf)

function polite(words) {
  if (words.includes('bomb')) return { stop: 'Not that.' }
  if (words.includes('darn')) return { rewrite: words.replace('darn', '****') }
}

async function framesOf(run) {
  const frames = []
  for await (const frame of run) frames.push(frame)
  return frames
}

test('an input guard rewrites or stops before anything is stored or sent', async () => {
  const model = scripted('ok')
  const sessions = memorySessions()
  const guarded = agent({ model, sessions, layers: [guardInput(polite)] })
  const stopped = await guarded.run('a bomb', { session: 's' })
  assert.equal(
    [stopped.reason, stopped.detail, model.requests, await sessions.read('s')],
    ['blocked', 'Not that.', [], []],
  )

  const image = { type: 'image', url: 'https://example.com/a.png' }
  await guarded.run({ role: 'user', content: [image, { type: 'text', text: 'darn it' }] }, { session: 's' })
  assert.equal((await sessions.read('s'))[0].message.content, [image, { type: 'text', text: '**** it' }])
  assert.equal(userTexts(model.requests[0]), ['**** it'])
})

test('an input guard checks steering too', async () => {
  const model = scripted(() => calling())
  const steering = ['darn', 'bomb']
  const tools = [work(() => run.steer(steering.shift()))]
  const run = agent({ model, tools, layers: [guardInput(polite)] }).run('go')
  const result = await run
  assert.equal([result.reason, result.detail, model.requests.length], ['blocked', 'Not that.', 2])
  assert.equal(userTexts(result), ['****'])
})

test('an output guard rewrites what is shown and kept', async () => {
  const run = agent({ model: scripted(['oh da', 'rn']), stages: [guardOutput(polite)] }).run('hi')
  assert.not.match(JSON.stringify(await framesOf(run)), /da/)
  assert.is((await run).text, 'oh ****')
})

test('an output guard stops a reply: nothing shows, no call runs, and the usage counts', async () => {
  const heard = []
  const run = agent({
    model: scripted({ text: ['a bo', 'mb'], ...calling(), usage }),
    tools: [work(() => heard.push('ran'))],
    stages: [guardOutput(polite)],
    extensions: [observe(({ type }) => heard.push(type))],
  }).run('hi')
  assert.equal(
    (await framesOf(run)).map(({ type }) => type),
    ['STEP', 'END'],
  )
  const result = await run
  assert.equal([result.reason, result.detail, result.messages, result.usage], ['blocked', 'Not that.', [], usage])
  assert.equal(heard, ['llm.request', 'llm.response'])
})

test('output that was never judged is never shown', async () => {
  const model = scripted({ text: 'bomb', error: { retryable: true } }, { text: 'bomb', error: { retryable: false } })
  const run = agent({ model, retry: { baseDelayMs: 1 }, stages: [guardOutput(() => {})] }).run('hi')
  assert.equal(
    (await framesOf(run)).map(({ type }) => type),
    ['RESET', 'ERROR'],
  )
})

test('a guard that throws or answers wrongly lets nothing pass, and one that hangs can be cancelled', async () => {
  for (const parts of [(guard) => ({ layers: [guardInput(guard)] }), (guard) => ({ stages: [guardOutput(guard)] })]) {
    const runWith = (guard) => agent({ model: scripted('hello'), ...parts(guard) }).run('hi')
    const thrown = await runWith(() => Promise.reject(new Error('down')))
    assert.equal([thrown.text, thrown.error], ['', { message: 'down', source: 'guard' }])
    assert.match((await runWith(() => false)).error.message, /must return nothing/)
    const hanging = runWith(() => new Promise(() => hanging.cancel()))
    assert.equal([(await hanging).reason, (await hanging).text], ['aborted', ''])
  }
})

test('a repeated call is pointed out, whatever the order of its keys', async () => {
  const same = [calling({ a: 1, b: 2 }), calling({ b: 2, a: 1 })]
  const model = scripted(...same, calling({ a: 2 }), ...same, same[0], same[0], 'ok')
  await agent({ model, tools: [work()], layers: [autoSteer(repeatedCall())] }).run('go')
  assert.equal(
    model.requests.map((request) => userTexts(request).length),
    [1, 1, 1, 1, 1, 1, 2, 2],
  )
  assert.match(userTexts(model.requests[6])[1], /keep calling work/)
})

test('the cap is announced once, while there is still time', async () => {
  for (const [maxIterations, counts, words] of [
    [5, [1, 1, 1, 2, 2], /2 replies left/],
    [2, [1, 2], /1 reply left/],
  ]) {
    const model = scripted(() => calling())
    const result = await agent({ model, tools: [work()], maxIterations, layers: [autoSteer(nearingCap())] }).run('go')
    assert.equal(
      model.requests.map((request) => userTexts(request).length),
      counts,
    )
    assert.match(userTexts(result).join(), words)
  }
})

test("a rule of your own goes beside the user's steering, and never keeps a finished run going", async () => {
  const model = scripted(calling(), 'ok')
  const layers = [autoSteer(({ iterations }) => `After ${iterations}`)]
  const run = agent({ model, tools: [work(() => run.steer('Mine'))], layers }).run('go')
  assert.equal([userTexts(await run), (await run).reason], [['Mine', 'After 1'], 'end'])
})

test.run()
