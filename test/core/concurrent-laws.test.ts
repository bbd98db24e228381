import { answer, delegate, end, merge, parallel, race, share, step, text, tool, type Run, type Stage } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { assertLaws, checkLayer, checkStage, scripted } from 'it-harness/testing'
import { suite } from '../support/suite.ts'

const test = suite('concurrency obeys the laws')

const usage = { inputTokens: 2, outputTokens: 1 }
const tools = [tool({ name: 'lookup', inputSchema: {}, execute: () => 'Found.' })]
const looking = () => agent({ model: scripted({ calls: [{ name: 'lookup' }], usage }, ['It is ', 'found.']), tools })

const askingAll = (...stages: Stage[]): Stage =>
  answer(async function* ({ messages }, run) {
    const tasks = stages.map((each) => (own: Run) => delegate('part', each, messages, own))
    const results = yield* parallel(tasks, run)
    yield* [text(results.map((each) => each?.text).join()), step('end'), end()]
  })

const stages = {
  'merge of two agents': merge(looking(), looking()),
  'merge with a failure': merge(scripted({ hang: true, usage }), scripted({ text: 'Hal', error: 'Down', usage })),
  'race of two agents': race(looking(), looking()),
  'race with a silent and a failed stage': race(
    scripted({ hang: true, usage }),
    scripted({ error: 'Down' }),
    looking(),
  ),
  'parallel and delegate': askingAll(looking(), scripted('Yes.')),
  share: ((input, run) => share(looking()(input, run)).reader()) satisfies Stage,
}

for (const [name, each] of Object.entries(stages)) test(name, () => assertLaws(checkStage(each)))
for (const [name, each] of Object.entries({ merge, race })) test(`${name} of one`, () => assertLaws(checkLayer(each)))

test.run()
