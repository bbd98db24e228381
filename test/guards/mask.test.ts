import {
  answer,
  collect,
  end,
  loop,
  param,
  reasoning,
  start,
  step,
  text,
  textOf,
  tool,
  toolInput,
  withTools,
  wrap,
} from 'it-harness'
import { guardInput, mask, personalData, redaction } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { memorySessions } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('mask')

async function seenByModel(words, detectors?) {
  const model = scripted('ok')
  await collect(wrap(model, mask(detectors))([text(words)]))
  return model.requests[0].messages[0].content[0].text
}

test('the model sees placeholders, and the user and the tools see real values', async () => {
  const inputs = []
  const model = scripted(
    { calls: [{ name: 'lookup', input: { email: '[EMAIL_2]' } }] },
    ['Call [PHO', 'NE_1] or write to [EMAIL_3].'],
    'Still [EMAIL_2].',
  )
  const lookup = tool({
    name: 'lookup',
    inputSchema: { type: 'object' },
    execute(input) {
      inputs.push(input)
      run.steer('My card is 4111 1111 1111 1111')
      return { phone: '+44 20 7946 0958', note: 'also\nbo@example.org' }
    },
  })
  const options = { model, system: 'Support is help@example.com', tools: [lookup], sessions: memorySessions() }
  const run = agent({ ...options, modelLayers: [mask()] }).run('I am ann@example.com', { session: 's' })
  assert.is((await run).text, 'Call +44 20 7946 0958 or write to bo@example.org.')
  assert.equal(inputs, [{ email: 'ann@example.com' }])

  const later = await agent({ ...options, modelLayers: [mask()] }).run('Who am I?', { session: 's' })
  assert.is(later.text, 'Still ann@example.com.')
  assert.not.match(JSON.stringify(model.requests), /example\.|7946|4111/)
  assert.is(model.requests[2].messages[2].content[0].output, '{"phone":"[PHONE_1]","note":"also\\n[EMAIL_3]"}')
  assert.is(model.requests[2].messages[3].content[0].text, 'My card is [CARD_1]')
})

test('a placeholder is restored wherever it is split, in text and in tool input', async () => {
  const reply = '{"to":"[NAME_1]","other":"[NAME_9]"}'
  for (let at = 0; at <= reply.length; at++) {
    const pieces = [reply.slice(0, at), reply.slice(at)]
    const model = answer(() => [...pieces.map(text), ...pieces.map((each) => toolInput({ id: '1', name: 't' }, each))])
    const joined = { TEXT: '', TOOL: '' }
    for await (const { type, content } of wrap(model, mask({ name: /Jo "J"/ }))([text('Jo "J"')])) {
      joined[type] += content.text
    }
    assert.is(joined.TEXT, reply.replace('[NAME_1]', 'Jo "J"'))
    assert.equal(JSON.parse(joined.TOOL), { to: 'Jo "J"', other: '[NAME_9]' })
  }
})

test('signed reasoning goes back as the model wrote it', async () => {
  const thought = 'Write to [EMAIL_1], not to made@up.com'
  const requests = []
  const model = answer((request) => {
    requests.push(request)
    return [reasoning(thought, { opaque: 'sig' }), text('Not made@up.com'), step('end'), end()]
  })
  const masked = agent({ model, modelLayers: [mask()], sessions: memorySessions() })
  assert.is(
    (await masked.run('ann@example.com', { session: 's' })).reasoning,
    thought.replace(/\[.*]/, 'ann@example.com'),
  )
  await masked.run('Go on', { session: 's' })
  assert.equal(requests[1].messages[1].content[0], { type: 'reasoning', text: thought, opaque: 'sig' })
})

test('text that looks like a placeholder comes back as it was', async () => {
  const echo = scripted(({ messages }) => messages[0].content[0].text)
  const words = '[EMAIL_1] is not ann@example.com, nor [LITERAL_1]'
  assert.is((await collect(wrap(echo, mask())([text(words)]))).text, words)
})

test('finds addresses and numbers as people write them', async () => {
  const values = {
    EMAIL: ['a.b+c@mail.example.co.uk', "o'neil@example.ie", 'zoë@müller.de'],
    PHONE: ['+14155550132', '+1 (415) 555-0132', '(415) 555-0132', '415.555.0132', '020 7946 0958', '06 12 34 56 78'],
    CARD: ['4111111111111111', '5555-5555-5555-4444', '3782 822463 10005'],
  }
  for (const [kind, list] of Object.entries(values)) {
    for (const value of list) assert.is(await seenByModel(`It is '${value}'.`), `It is '[${kind}_1]'.`)
  }
  assert.is(await seenByModel('请联系ann@example.com谢谢'), '请联系[EMAIL_1]谢谢')
  assert.is(await seenByModel('2024 4111 1111 1111 1111 123'), '2024 [CARD_1] 123')
  const harmless =
    '2026-01-05 10:30 4111111111111112 1735200000000 192.168.100.1000 zod@4.6.7 1 000 000 0.4111111111111111'
  assert.is(await seenByModel(harmless), harmless)
})

test('takes detectors of your own, and hides a found value everywhere', async () => {
  const name = async (words) => words.match(/(?<=I am )\w+/g) ?? []
  assert.is(
    await seenByModel('Ann here. I am Ann, a@b.io', { ...personalData, name }),
    '[NAME_1] here. I am [NAME_1], [EMAIL_1]',
  )
  assert.throws(() => mask([/x/]), /by name/)
  assert.throws(() => mask({ name: 'Ann' }), /must be a function/)
})

test('sends nothing when a detector fails', async () => {
  const model = scripted('ok')
  const result = await collect(wrap(model, mask({ name: () => Promise.reject(new Error('down')) }))([text('hi')]))
  assert.equal([result.error, model.requests], [{ message: 'down', source: 'mask' }, []])
})

test('an escape in a JSON result is no part of a value, however the JSON is laid out', async () => {
  const data = { note: 'Contacts:\nbob@example.com\t+1 202 555 0143', path: 'C:\\x' }
  const pretty = JSON.stringify(data, null, 2)
  const clipped = `${pretty.slice(0, pretty.indexOf('",'))}\n[Result truncated]`
  for (const output of [data, pretty, [{ type: 'text', text: pretty }], clipped]) {
    const model = scripted({ calls: [{ name: 'find' }] }, '[EMAIL_1], [PHONE_1]')
    const tools = [tool({ name: 'find', inputSchema: { type: 'object' }, execute: () => output })]
    const { text } = await agent({ model, tools, modelLayers: [mask()] }).run('Who?')
    assert.is(text, 'bob@example.com, +1 202 555 0143')
    assert.not.match(JSON.stringify(model.requests[1]), /bob|555/)
  }
})

const PLACES = {
  layers: (layer, model, tools) => (words) => agent({ model, tools, system: 'Be kind', layers: [layer] }).run(words),
  loopLayers: (layer, model, tools) => (words) =>
    agent({ model, tools, system: 'Be kind', loopLayers: [layer] }).run(words),
  'a wrap by hand': (layer, model, tools) => (words) =>
    start(wrap(loop(wrap(model, withTools(tools))), layer), [param('system', 'Be kind'), text(words)]),
}

async function steered(place, layer, words, ...steering) {
  const model = scripted(...steering.map(() => ({ calls: [{ name: 'work' }] })), 'To [EMAIL_1] and [EMAIL_2]')
  const work = tool({ name: 'work', inputSchema: { type: 'object' }, execute: () => run.steer(steering.shift()) })
  const run = place(layer, model, [work])(words)
  const result = await collect(run)
  const last = model.requests.at(-1)
  return { result, system: JSON.stringify(last.params.system), sent: userWords(last), requests: model.requests }
}

const userWords = ({ messages }) => messages.filter(({ role }) => role === 'user').map(textOf)

for (const [name, place] of Object.entries(PLACES)) {
  test(`in ${name}, steering is masked with the request's numbering, and comes back whole`, async () => {
    const steering = ['Add bo@example.org', 'Not ann@example.com, nor [EMAIL_2]']
    const { result, sent, system } = await steered(place, mask(), 'I am ann@example.com', ...steering)
    assert.equal(sent, ['I am [EMAIL_1]', 'Add [EMAIL_2]', 'Not [EMAIL_1], nor [LITERAL_1]'])
    assert.match(system, 'Be kind')
    assert.equal(userWords(result), steering)
    assert.is(result.text, 'To ann@example.com and bo@example.org')
  })

  test(`in ${name}, steering is masked after a request with nothing to hide, and so is a new prompt`, async () => {
    const steering = [[param('system', 'Serve ann@example.com'), text('Add bo@example.org')]]
    const { result, requests } = await steered(place, mask(), 'Hello', ...steering)
    assert.not.match(JSON.stringify(requests), /example/)
    assert.is(result.text, 'To ann@example.com and bo@example.org')
  })

  test(`in ${name}, steering that a detector fails on is not sent`, async () => {
    const name = (words) => (words.includes('Ann') ? Promise.reject(new Error('down')) : [])
    const { result, requests } = await steered(place, mask({ name }), 'Hello', 'I am Ann')
    assert.equal([result.error, requests.length], [{ message: 'down', source: 'mask' }, 1])
  })

  test(`in ${name}, the other input guards see steering too`, async () => {
    const rewriting = guardInput((words) => ({ rewrite: words.replace('secret', '[REDACTED]') }))
    for (const layer of [rewriting, ...redaction('secret').layers]) {
      assert.equal((await steered(place, layer, 'Hello', 'A secret')).sent, ['Hello', 'A [REDACTED]'])
    }
  })
}

test.run()
