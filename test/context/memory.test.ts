import { rejects } from 'node:assert'
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { systemBlocks, textOf, type Frame, type Stage } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import {
  fileFacts,
  longTermMemory,
  memoryFacts,
  memorySessions,
  type Fact,
  type LongTermMemoryOptions,
} from 'it-harness/sessions'
import { fakeClock, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { anyTool, never, tempDir } from '../sessions/support.ts'

const test = suite('memory')

const metadata = { user: 'u1' }
const texts = (facts: Fact[]) => facts.map(({ text }) => text)
const changes = (add: string[], remove: number[] = []) => JSON.stringify({ add, remove })
const systemOf = (model: ReturnType<typeof scripted>, at: number) =>
  textOf({ content: systemBlocks(model.requests[at]!.params.system) })

test('a fact from one run is recalled where it is relevant, for its user alone, and never stored in a session', async () => {
  const [store, sessions, model] = [memoryFacts(), memorySessions(), scripted(() => 'Fine.')]
  const extractor = scripted(`Here:\n\`\`\`json\n${changes(['The user is allergic to peanuts.'])}\n\`\`\``, () => '{}')
  const bot = agent({ model, sessions, extensions: [longTermMemory({ model: extractor, store })] })
  await bot.run('I have a nut allergy.', { metadata })
  await bot.run('Is peanut sauce safe?', { metadata, session: 's', systemSuffix: 'It is Monday.' })
  await bot.run('What is the time?', { metadata })
  await bot.run('Is peanut sauce safe?', { metadata: { user: 'u2' } })
  await bot.run('Is peanut sauce safe?')
  assert.match(systemOf(model, 1), /Monday.*allergic to peanuts/s)
  assert.equal(
    [2, 3, 4].map((at) => systemOf(model, at)),
    ['', '', ''],
  )
  assert.is(extractor.requests.length, 4)
  assert.not.match(JSON.stringify(await sessions.read('s')), 'allergic')
})

test('a new fact replaces the one that it contradicts, and the usage counts', async () => {
  const store = memoryFacts()
  await store.add('u1', ['The user lives in Oslo.', 'The user has a cat.'])
  const usage = { inputTokens: 7, outputTokens: 3 }
  const extractor = scripted({ text: changes(['The user lives in Rome.'], [1, 2]), usage })
  const result = await agent({
    model: scripted('Nice.'),
    extensions: [longTermMemory({ model: extractor, store })],
  }).run('I left Oslo for Rome.', { metadata })
  assert.equal(texts(await store.list('u1')), ['The user has a cat.', 'The user lives in Rome.'])
  assert.equal([result.text, result.iterations, result.usage], ['Nice.', 1, usage])
})

test("the extractor reads the run's words and no tool result or earlier turn", async () => {
  const extractor = scripted('{}')
  const tools = [anyTool('fetch', { execute: () => 'PAGE' })]
  const model = scripted({ calls: [{ name: 'fetch' }] }, 'Answer.')
  const bot = agent({ model, tools, extensions: [longTermMemory({ model: extractor, store: memoryFacts() })] })
  await bot.run(['Old.', { role: 'assistant', content: 'Older.' }, 'Question.'], { metadata })
  assert.match(
    textOf(extractor.requests[0]!.messages[0]!),
    '<conversation>\nuser: Question.\n\nassistant: Answer.\n</conversation>',
  )
})

test('no failure of memory fails the run, and each is reported', async () => {
  const throwing: Stage = () => {
    throw new Error('Bug')
  }
  const down = () => Promise.reject(new Error('Down'))
  const faults: Partial<LongTermMemoryOptions>[] = [
    { model: throwing },
    ...[{ error: 'Down' }, { hang: true }, 'Nothing new.', '{"add": "x"}', '{"add": ["The us'].map((line) => ({
      model: scripted(line),
    })),
    ...[{ search: down }, { search: never }, { add: down }, { add: never }].map((broken) => ({
      store: { ...memoryFacts(), ...broken },
    })),
    { store: memoryFacts({ embed: down }) },
    { user: () => JSON.parse('{') },
  ]
  for (const fault of faults) {
    const clock = fakeClock()
    const extensions = [
      longTermMemory({ model: scripted(changes(['A fact.'])), store: memoryFacts(), clock, ...fault }),
    ]
    const run = agent({ model: scripted('Fine.'), extensions }).run('Hi.', { metadata })
    const frames: Frame[] = []
    await clock.run(
      (async () => {
        for await (const frame of run) frames.push(frame)
      })(),
    )
    assert.equal([(await run).text, (await run).reason, clock.pending], ['Fine.', 'end', 0])
    assert.is(frames.filter((frame) => frame.type === 'EVENT' && frame.content.name === 'memory.failed').length, 1)
  }
})

test('nothing is extracted from a run that failed', async () => {
  const extractor = scripted()
  await agent({
    model: scripted({ error: 'Down' }),
    extensions: [longTermMemory({ model: extractor, store: memoryFacts() })],
  }).run('Hi.', { metadata })
  assert.equal(extractor.requests, [])
})

for (const [name, create] of Object.entries({
  memoryFacts: () => memoryFacts(),
  fileFacts: () => fileFacts(tempDir()),
})) {
  test(`${name} adds once, ranks, lists and forgets`, async () => {
    const store = create()
    const all = ['The user deploys with Kubernetes.', 'The user runs Postgres on Kubernetes.', '用户喜欢绿茶']
    const [first] = await store.add('u1', [...all, ' the user deploys  with kubernetes. ', ''])
    await store.add('U1', ['Another user likes Postgres.'])
    const found = async (query: string, limit = 5) => texts(await store.search('u1', query, { limit }))
    assert.equal(await found('Why is Postgres slow on kubernetis?'), [all[1], all[0]])
    assert.equal(
      [await found('deploy', 1), await found('推荐一种绿茶'), await found('What is the user?')],
      [[all[0]], [all[2]], []],
    )
    assert.equal(
      [await store.forget('u1', []), await store.forget('U1', [first!.id]), await store.forget('u1', [first!.id])],
      [0, 0, 1],
    )
    assert.equal(texts(await store.list('u1')), all.slice(1))
    assert.equal([await store.forget('u1'), await store.list('u1'), (await store.list('U1')).length], [2, [], 1])
  })
}

test('embeddings find a fact that shares no word with the question', async () => {
  const embed = async (all: string[]) => all.map((text) => (/dinner|vegetarian/.test(text) ? [1, 0] : [0, 1]))
  const store = memoryFacts({ embed })
  await store.add('u1', ['The user has a bicycle.', 'The user is vegetarian.'])
  assert.equal(texts(await store.search('u1', 'Plan a dinner', { limit: 5 })), ['The user is vegetarian.'])
  assert.equal(Object.keys((await store.list('u1'))[0]!), ['id', 'text', 'createdAt'])
})

test('refuses more facts than the limit, and keeps those it has', async () => {
  const store = memoryFacts()
  await store.add(
    'u1',
    Array.from({ length: 5000 }, (_, index) => `Fact ${index}`),
  )
  await rejects(store.add('u1', ['One more']), /at most 5000/)
  assert.is((await store.list('u1')).length, 5000)
})

test('fileFacts loses nothing between writers, and forgetting leaves no file', async () => {
  const dir = tempDir()
  await Promise.all(['a', 'b', 'c', 'd'].map((text) => fileFacts(dir).add('../u', [text])))
  assert.equal(texts(await fileFacts(dir).list('../u')).sort(), ['a', 'b', 'c', 'd'])
  assert.equal(
    readdirSync(dir).map((name) => statSync(join(dir, name)).mode & 0o777),
    [0o600],
  )
  await fileFacts(dir).forget('../u')
  assert.equal(readdirSync(dir), [])
})

test('fileFacts reads the version 1 sample, and leaves a newer or damaged file alone', async () => {
  const sample = readFileSync(new URL('fixtures/facts-v1.json', import.meta.url), 'utf8')
  const dir = tempDir()
  const store = fileFacts(dir)
  await store.add('sample', ['x'])
  const path = join(dir, readdirSync(dir)[0]!)
  for (const variant of [sample, `\ufeff${sample.replaceAll('\n', '\r\n')}`]) {
    writeFileSync(path, variant)
    assert.equal(texts(await store.list('sample')), ['The user runs a café.', 'The user has a dog.'])
  }
  const refused = [
    [sample.replace('"version": 1', '"version": 2'), /format version 2/],
    [sample.slice(0, 50), /is damaged/],
    ['null', /not a file of facts/],
  ] as const
  for (const [contents, expected] of refused) {
    writeFileSync(path, contents)
    await rejects(store.add('sample', ['y']), expected)
    assert.is(readFileSync(path, 'utf8'), contents)
  }
})

test('loose JSON from the extracting model is repaired', async () => {
  const store = memoryFacts()
  const extensions = [longTermMemory({ model: scripted("{add: ['The user has a cat.',]}"), store })]
  await agent({ model: scripted('Nice.'), extensions }).run('I have a cat.', { metadata })
  assert.equal(texts(await store.list('u1')), ['The user has a cat.'])
})

test.run()
