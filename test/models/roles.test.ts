import { readFileSync } from 'node:fs'
import { collect, param, text, type Stage } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { catalogue, type Checkpoints, type ModelConfig, type Scope, type TaskSnapshot } from 'it-harness/models'
import { fakeClock, scripted, type Reply } from 'it-harness/testing'
import type { ScriptedModel } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'

const test = suite('roles')

const OVERLOADED: Reply = { error: { kind: 'overloaded' } }
const CONFIGS: ModelConfig[] = [
  { alias: 'base', apiKey: 'SECRET', maxTokens: 20_000, temperature: 1, retry: { baseDelayMs: 0 } },
  { alias: 'small', preset: 'base', model: 'p/small' },
  { alias: 'large', preset: 'base', model: 'p/large', fallback: 'small' },
]
const ROLES = { writer: 'small', planner: { economy: 'small', high: 'large' } }

/** Each model answers with its alias, unless `replies` says otherwise. */
function setUp(configs = CONFIGS, replies: Record<string, Reply> = {}) {
  const built: Record<string, ScriptedModel & { config: ModelConfig }> = {}
  const models = catalogue(configs, {
    roles: configs === CONFIGS ? ROLES : {},
    build(config) {
      assert.not.ok(built[config.alias], 'each is built once')
      const model = scripted(() => replies[config.alias] ?? config.alias)
      return (built[config.alias] = Object.assign(model, { config }))
    },
  })
  return { models, built, project: models.scope() }
}

const ask = (model: Stage) => collect(model([text('Hi')]))

test('builds a model when it is first needed, once, with its preset', async () => {
  const { models, built, project } = setUp()
  assert.equal(built, {})
  assert.is(models.model('small'), models.model('small'))
  assert.is(project.model('writer'), project.model('writer'))
  assert.is((await ask(project.escalate().model('planner'))).text, 'large')
  await ask(models.model('small'))
  assert.equal(built.small?.requests[0]?.params, { maxTokens: 20_000, temperature: 1 })
  assert.is(built.small?.config.apiKey, 'SECRET')
})

test('a key is not inherited by another provider or another address', () => {
  const { models, built } = setUp([
    { alias: 'a', model: 'p/a', apiKey: 'SECRET', baseURL: 'http://127.0.0.1:1' },
    { alias: 'same', preset: 'a', model: 'p/b' },
    { alias: 'provider', preset: 'a', model: 'q/a' },
    { alias: 'address', preset: 'a', baseURL: 'http://127.0.0.1:2' },
  ])
  const keyOf = (alias: string) => (models.model(alias), built[alias]?.config.apiKey)
  assert.equal(['same', 'provider', 'address'].map(keyOf), ['SECRET', undefined, undefined])
  assert.is(built.provider?.config.baseURL, undefined)
})

test('falls back after 3 attempts, whether they fail or stall, inside an agent too', async () => {
  for (const large of [OVERLOADED, { hang: true }]) {
    const clock = fakeClock()
    const { models, built } = setUp(CONFIGS, { large })
    const result = await clock.run(agent({ model: models.model('large'), idleTimeoutMs: 1000, clock }).run('Hi'))
    assert.equal([result.text, built.large?.requests.length], ['small', 3])
  }
})

test('models that name each other are each tried once, and attempts do not multiply', async () => {
  const pair = [
    { alias: 'a', model: 'p/a', fallback: 'b', fallbackAfter: 2, retry: { baseDelayMs: 0 } },
    { alias: 'b', preset: 'a', fallback: 'a' },
  ]
  const { models, built } = setUp(pair, { a: OVERLOADED, b: OVERLOADED })
  const { error } = await agent({ model: models.model('a') }).run('Hi')
  assert.equal([built.a?.requests.length, built.b?.requests.length, error?.attempts], [2, 8, 10])
})

test('falls back across real providers, each with its own key', async () => {
  const [down, up] = [mockProvider(() => OVERLOADED), mockProvider('From the spare')]
  const models = catalogue([
    { alias: 'a', model: 'anthropic/a', apiKey: 'A', fetch: down.fetch, fallback: 'b', retry: { baseDelayMs: 0 } },
    { alias: 'b', model: 'groq/b', apiKey: 'B', fetch: up.fetch, maxTokens: 99 },
  ])
  assert.is((await agent({ model: models.scope().model('a') }).run('Hi')).text, 'From the spare')
  const [{ headers, params }] = up.requests as [(typeof up.requests)[0]]
  assert.equal([down.requests.length, headers.authorization, params.maxTokens], [3, 'Bearer B', 99])
})

test('the tiers', () => {
  const { project } = setUp()
  const at = (effort: Scope['policy']['effort']) => {
    const { alias, maxTokens, maxTokensCap } = project.with({ effort }).describe('planner')
    return [alias, maxTokens, maxTokensCap]
  }
  assert.equal(at('economy'), ['small', 16_000, 16_000])
  assert.equal(at('standard'), ['small', 20_000, undefined])
  assert.equal(at('high'), ['large', 16_000, 32_000])
  assert.equal(at('max'), ['large', 32_000, 64_000])
})

test('a role goes over a model, a model over the tier, and the tier over the catalogue', () => {
  const tier = setUp().project.with({ effort: 'high' })
  const model = tier.with({ model: 'large', models: { large: { maxTokens: 40_000, temperature: 0.5 } } })
  const role = model.with({ roles: { writer: { temperature: 0 } } })
  assert.equal(tier.describe('writer'), { alias: 'small', maxTokens: 16_000, maxTokensCap: 32_000, temperature: 1 })
  assert.equal(model.describe('writer'), { alias: 'large', maxTokens: 40_000, maxTokensCap: 40_000, temperature: 0.5 })
  assert.equal(role.describe('writer'), { ...model.describe('writer'), temperature: 0 })
  const own = role.with({ roles: { writer: { model: 'small' } } })
  assert.equal(own.describe('writer'), { ...tier.describe('writer'), temperature: 0 })
  assert.equal(own.describe('planner'), model.describe('planner'))
})

test('a cap bounds both the request and its escalation', async () => {
  const { project, built } = setUp(CONFIGS, { small: { reasoning: 'Hm', reason: 'max_tokens' } })
  await ask(project.escalate().model('writer'))
  const greedy = [param('maxTokens', 50_000), param('reasoning', { budgetTokens: 20_000 }), text('Hi')]
  await collect(project.with({ effort: 'economy' }).model('writer')(greedy))
  const sent = built.small!.requests.map(({ params }) => params)
  assert.equal(
    sent.map(({ maxTokens }) => maxTokens),
    [16_000, 32_000, 32_000, 16_000, 16_000, 16_000],
  )
  assert.equal(sent[3]?.reasoning, { budgetTokens: 8000 })
})

test('escalating reaches all that derives from it, and leaves the parent alone', () => {
  const roles = { writer: { temperature: 0 } }
  const task = setUp().project.with({ roles }).task('t').complete('a')
  const raised = task.escalate()
  roles.writer.temperature = 2
  assert.is(
    raised
      .with({ models: { small: {} } })
      .task('inner')
      .describe('planner').alias,
    'large',
  )
  assert.equal([task.policy, raised.state], [{ roles: { writer: { temperature: 0 } } }, task.state])
  assert.equal([raised.escalate().escalate().policy.effort, raised.escalate('economy').policy.effort], ['max', 'high'])
  assert.throws(() => Object.assign(task.policy.roles!.writer!, { temperature: 1 }))
  assert.throws(() => (task.state.completed as string[]).push('b'))
})

function inMemory(saved = new Map<string, string>()): Checkpoints {
  return {
    save: async (id, snapshot) => saved.set(id, JSON.stringify(snapshot)),
    load: async (id) => JSON.parse(saved.get(id) ?? 'null') as TaskSnapshot | null,
  }
}

test('a task is checkpointed and restored, and version 1 stays readable', async () => {
  const sample = readFileSync(new URL('fixtures/task-snapshot-v1.json', import.meta.url), 'utf8')
  const saved = new Map<string, string>()
  const fresh = await setUp().project.task('import-books', inMemory(saved)).restore()
  assert.equal(fresh.state, { completed: [], data: {} })
  const worked = fresh
    .update({ phase: 'write', cursor: 40, data: { rows: [1, 2] } })
    .complete('a')
    .complete('b')
    .complete('a')
  await worked
    .escalate()
    .with({ roles: { writer: { maxTokens: 2000 } } })
    .checkpoint()
  assert.equal(JSON.parse(saved.get('import-books')!), JSON.parse(sample))

  const restore = (stored: string, id = 'import-books') =>
    setUp()
      .project.task(id, inMemory(new Map([[id, stored]])))
      .restore()
  const restored = await restore(sample)
  assert.equal([restored.state, restored.describe('planner').alias], [worked.state, 'large'])
  assert.not.ok('cursor' in restored.update({ cursor: undefined }).state)

  const refusal = (restoring: Promise<unknown>) => restoring.then(String, (thrown: Error) => thrown.message)
  assert.match(await refusal(restore('{"version":2}')), 'has version 2')
  assert.match(await refusal(restore('{}')), 'is not a task snapshot')
  assert.match(await refusal(restore(sample, 'other')), 'belongs to task import-books')
  assert.match(await refusal(setUp().project.task('t').checkpoint()), 'nowhere to keep checkpoints')
})

test('a snapshot holds no key and no live object, and does not grow as scopes nest', () => {
  const nest = (scope: Scope) =>
    scope
      .with({ roles: { writer: { maxTokens: 5 } } })
      .escalate('max')
      .task('t')
  const shallow = nest(setUp().project)
  let deep = shallow
  for (let depth = 0; depth < 200; depth++) deep = nest(deep)
  deep.model('writer')
  assert.equal(deep.snapshot(), shallow.snapshot())
  assert.not.match(JSON.stringify(deep), 'SECRET')
  assert.throws(() => deep.with({ roles: { writer: { apiKey: 'k' } as never } }), /no field apiKey/)

  const loop: Record<string, unknown> = {}
  loop.self = loop
  assert.throws(() => deep.update({ data: loop }), /holds itself/)
  assert.throws(() => deep.update({ data: { at: [new Date()] } }), /state.data.at\[0\] must be plain JSON, not a Date/)
  assert.throws(() => deep.update({ data: { model: scripted() } }), /not a function/)
})

test('mistakes are named', () => {
  const { models, project } = setUp()
  assert.throws(() => models.model('huge'), /Unknown model alias huge. The aliases are: base, small, large/)
  assert.throws(() => models.model('base'), /only as a preset/)
  assert.throws(() => project.model('constructor'), /Unknown role constructor/)
  assert.throws(() => project.with({ model: 'huge' }), /Unknown model alias huge/)
  assert.throws(() => project.with({ effort: 'low' as never }), /Unknown effort low/)
  const cycle = [
    { alias: 'a', preset: 'b' },
    { alias: 'b', preset: 'a' },
  ]
  assert.throws(() => catalogue(cycle), /cycle: a -> b -> a/)
  assert.throws(() => catalogue([{ alias: 'a', preset: 'x' }]), /x, the preset of a/)
  assert.throws(() => catalogue([{ alias: 'a', fallback: 'x' }]), /x, the fallback of a/)
  assert.throws(() => catalogue([{ alias: 'a' }, { alias: 'a' }]), /Two models/)
  assert.throws(() => catalogue(CONFIGS, { roles: { writer: 'x' } }), /Unknown model alias x/)
  assert.throws(() => catalogue(CONFIGS, { roles: { writer: {} } }), /writer names no model/)
})

test.run()
