import { agent, behaviourTree, mapReduce, orchestrator, refine, type TreeNode } from 'it-harness/harnesses'
import { assertLaws, checkStage, scripted } from 'it-harness/testing'
import { suite } from '../../support/suite.ts'

const test = suite('ready harnesses obey the laws')

const usage = { inputTokens: 2, outputTokens: 1 }
const saying = (text: string) => scripted(() => ({ text, usage }))
const member = { agent: agent({ model: saying('Done.') }), description: 'Helps' }
const actions = { work: saying('Done.'), fail: scripted(() => ({ error: 'Down', usage })) }
const tree: TreeNode = {
  type: 'parallel',
  children: [
    { type: 'action', name: 'work', saveAs: 'first' },
    { type: 'selector', children: ['fail', 'work'].map((name) => ({ type: 'action', name })) },
  ],
}

const harnesses = {
  refine: refine({ draft: saying('A draft.'), judge: scripted('Too short.', 'APPROVED') }),
  mapReduce: mapReduce({ map: saying('Mapped.'), reduce: saying('Reduced.'), chunkSize: 8, fanIn: 2, concurrency: 2 }),
  'a tree': behaviourTree({ tree, actions }),
  'a planned tree': behaviourTree({ tree: saying(JSON.stringify(tree)), actions }),
  'a fan-out': orchestrator({
    model: scripted({ calls: ['a', 'b'].map((task) => ({ name: 'helper', input: { task } })) }, 'Both done.'),
    workers: { helper: member },
  }),
  'a hand-off': orchestrator({
    model: scripted({ calls: [{ name: 'hand_off', input: { to: 'helper' } }] }),
    handOffs: { helper: member },
  }),
}

for (const [name, each] of Object.entries(harnesses)) test(name, () => assertLaws(checkStage(each)))

test.run()
