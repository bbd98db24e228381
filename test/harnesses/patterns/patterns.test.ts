import { approve, awaitingApproval, cancel, collect, param, start, text, textOf, tool, toolResult } from 'it-harness'
import type { ModelRequest } from 'it-harness'
import { agent, behaviourTree, mapReduce, orchestrator, refine, type TreeNode } from 'it-harness/harnesses'
import { memorySessions } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { all, never, settle, shown } from '../../support/streams.ts'
import { suite } from '../../support/suite.ts'

const test = suite('ready harnesses')
const usage = { inputTokens: 1, outputTokens: 1 }
const asked = ({ messages }: ModelRequest) => textOf(messages.at(-1)!)
const replying = (reply: (words: string) => string) => scripted((request) => ({ text: reply(asked(request)), usage }))
const action = (name: string, rest = {}): TreeNode => ({ type: 'action', name, ...rest })

test('refine revises until the judge approves, and shows the last draft alone', async () => {
  const draft = scripted({ text: 'one', usage }, { text: 'two', usage })
  const run = start(refine({ draft, judge: scripted('Not APPROVED: too short.', '**Approved.**') }), 'Write')
  assert.is(shown(await all(run)), 'two')
  assert.equal([(await run).reason, (await run).usage.inputTokens], ['end', 2])
  assert.match(asked(draft.requests[1]!), 'too short')
})

test('refine stops at its cap, and reports a failed part', async () => {
  const capped = await start(
    refine({ draft: scripted('one', 'two'), judge: scripted(() => 'No.'), maxRounds: 2 }),
    'Write',
  )
  assert.equal([capped.text, capped.reason, capped.detail], ['two', 'max_iterations', 'No.'])
  const failed = await start(refine({ draft: scripted({ error: 'down', usage }), judge: scripted() }), 'Write')
  assert.equal([failed.error?.message, failed.usage], ['down', usage])
})

test('a verdict approves when the word stands alone, first or last', async () => {
  const reasonFor = async (verdict: string) =>
    (await start(refine({ draft: scripted('a'), judge: scripted(verdict), maxRounds: 1 }), 'Write')).reason
  for (const yes of ['APPROVED. Nice work.', 'It reads well.\r\n\r\nAPPROVED']) assert.is(await reasonFor(yes), 'end')
  for (const no of ['Approved, but fix the title.', 'Not approved.']) assert.is(await reasonFor(no), 'max_iterations')
})

test("a part gets the run's system suffix, and fails when it leaves calls open", async () => {
  const draft = scripted({ calls: [{ name: 'lookup' }] })
  const result = await start(refine({ draft, judge: scripted() }), [param('systemSuffix', 'In French.'), 'Write'])
  assert.is(draft.requests[0]!.params.systemSuffix, 'In French.')
  assert.match(result.error!.message, /left tool calls open/)
})

const joining = () => replying((parts) => parts.replace(/(^|\n\n)Part \d+:\n/g, ''))

test('mapReduce keeps every character in order, at any size and split', async () => {
  for (const length of [1, 5, 11, 40, 333]) {
    const document = Array.from({ length }, (_, each) => `w${each}😀${each % 7 ? ' ' : ''}`)
      .join('')
      .trim()
    for (const pieces of [[document], document.split('')]) {
      const map = replying((chunk) => chunk)
      const result = await collect(
        mapReduce({ map, reduce: joining(), chunkSize: 12, fanIn: 3, concurrency: 2 })(pieces.map(text)),
      )
      assert.is(result.text, document)
      assert.ok(map.requests.map(asked).every((chunk) => chunk.length <= 12 && (chunk as any).isWellFormed()))
    }
  }
})

test('mapReduce reads its input no faster than it maps, and reports progress', async () => {
  let read = 0
  function* document() {
    for (;;) yield text(`${String(++read).padStart(9)}\n`)
  }
  const frames = mapReduce({ map: replying(() => 'm'), reduce: replying(() => 'r'), chunkSize: 10, concurrency: 2 })(
    document(),
  )
  for await (const frame of frames) {
    if (frame.type !== 'EVENT' || frame.content.name !== 'progress') continue
    const { mapped } = frame.content.data as { mapped: number }
    assert.ok(read - mapped <= 9)
    if (mapped === 200) break
  }
})

test('mapReduce fails with its first failed chunk, and refuses an empty document', async () => {
  const map = scripted((request) => (asked(request).includes('b') ? { error: 'down' } : { hang: true }))
  assert.is((await start(mapReduce({ map, reduce: scripted(), chunkSize: 2 }), 'aabbcc')).error?.message, 'down')
  assert.match((await start(mapReduce({ map, reduce: scripted() }), ' ')).error!.message, /empty/)
})

test('mapReduce skips blank chunks, cuts at a CRLF paragraph, and obeys CANCEL', async () => {
  const map = replying(() => 'm')
  const harness = mapReduce({ map, reduce: replying(() => 'r'), chunkSize: 20 })
  await start(harness, `one two three\r\n\r\n4\r\n5${' '.repeat(60)}`)
  assert.equal(
    map.requests.map((each) => asked(each).trim()),
    ['one two three', '4\r\n5'],
  )
  assert.is((await collect(harness([text('a'), cancel()]))).reason, 'aborted')
})

test('a tree stops while a condition is undecided', async () => {
  const controller = new AbortController()
  const harness = behaviourTree({ tree: { type: 'condition', name: 'never' }, actions: {}, conditions: { never } })
  const running = collect(harness([text('go')], controller))
  await settle()
  controller.abort()
  assert.is((await running).reason, 'aborted')
})

test('a tree shares a blackboard, retries, and falls to the next choice', async () => {
  const tree: TreeNode = {
    type: 'sequence',
    children: [
      {
        type: 'parallel',
        children: [
          action('upper', { prompt: '{{input}}', saveAs: 'a' }),
          { type: 'retry', times: 2, child: action('flaky', { saveAs: 'b' }) },
        ],
      },
      { type: 'repeat', times: 2, child: action('upper', { prompt: '{{ a }}!', saveAs: 'a' }) },
      {
        type: 'selector',
        children: [{ type: 'condition', name: 'isEmpty' }, action('upper', { prompt: '{{a}} {{b}}' })],
      },
    ],
  }
  const actions = { upper: replying((words) => words.toUpperCase()), flaky: scripted({ error: 'down' }, 'ok') }
  const result = await start(behaviourTree({ tree, actions, conditions: { isEmpty: ({ a }) => a === '' } }), 'hi')
  assert.equal(
    [result.text, result.output, result.usage.inputTokens],
    ['HI!! OK', { input: 'hi', a: 'HI!!', b: 'ok' }, 4],
  )
})

test('a failure in a parallel node cancels its siblings and says why', async () => {
  const tree: TreeNode = { type: 'parallel', children: [action('stuck'), action('broken')] }
  const result = await start(
    behaviourTree({ tree, actions: { stuck: scripted({ hang: true }), broken: scripted({ error: 'down' }) } }),
    'go',
  )
  assert.equal([result.reason, result.detail], ['failed', 'broken failed: down'])
})

test('a tree is checked and bounded before it runs', () => {
  const cyclic: any = { type: 'sequence' }
  cyclic.children = [cyclic]
  const nested: TreeNode = { type: 'repeat', times: 20, child: { type: 'repeat', times: 20, child: action('a') } }
  const cases = [
    [action('constructor'), /must be one of \["a"\]/],
    [cyclic, /deeper than 16/],
    [nested, /more than 200 steps/],
    [null, /"type"/],
  ] as const
  for (const [tree, message] of cases) assert.throws(() => behaviourTree({ tree, actions: { a: scripted() } }), message)
})

test('a model plans a tree, and is told what was wrong with its first', async () => {
  const planner = scripted(JSON.stringify(action('missing')), JSON.stringify(action('a')))
  assert.is((await start(behaviourTree({ tree: planner, actions: { a: scripted('done') } }), 'go')).text, 'done')
  assert.match(JSON.stringify(planner.requests[1]!.messages), 'must be one of')
})

test('an orchestrator fans out, and counts what its workers use', async () => {
  const model = scripted({ calls: ['x', 'y'].map((task) => ({ name: 'worker', input: { task } })) }, 'summary')
  const result = await start(
    orchestrator({ model, workers: { worker: { agent: replying((task) => `did ${task}`), description: 'Works' } } }),
    'go',
  )
  assert.equal([result.text, result.usage.inputTokens], ['summary', 2])
  assert.equal(
    result.messages[1]!.content.map((block: any) => block.output),
    ['did x', 'did y'],
  )
})

test('an orchestrator hands over, and an approval resumes in the agent that asked for it', async () => {
  const refund = tool({ name: 'refund', inputSchema: {}, needsApproval: true, execute: () => 'refunded' })
  const billing = scripted({ calls: [{ name: 'refund' }] }, 'All done.')
  const model = scripted({ calls: [{ name: 'hand_off', input: { to: 'billing' } }] })
  const desk = orchestrator({
    model,
    handOffs: { billing: { agent: agent({ model: billing, tools: [refund] }), description: 'Money' } },
  })
  const first = await start(desk, 'Refund me')
  const decisions = param('decisions', awaitingApproval(first.pending).map(approve))
  assert.is((await start(desk, [decisions, 'Refund me', ...first.messages])).text, 'All done.')
  assert.is(textOf(billing.requests[0]!.messages[0]!), 'Refund me')
})

test('an orchestrator keeps a session across a hand-off', async () => {
  const sessions = memorySessions()
  const model = scripted({ calls: [{ name: 'hand_off', input: { to: 'billing' } }] })
  const desk = orchestrator({
    model,
    sessions,
    handOffs: { billing: { agent: agent({ model: scripted('Hello.') }), description: 'Money' } },
  })
  assert.is((await start(desk, [param('session', 's'), 'Hi'])).text, 'Hello.')
  assert.is((await sessions.read('s')).length, 4)
})

const handingTo = (to: string) => ({ calls: [{ name: 'hand_off', input: { to } }] })

test('a hand-off is part of one run, which can be steered, and leaves the settings behind', async () => {
  const billing = scripted('One.', 'Two.')
  const ends: string[] = []
  const run = orchestrator({
    model: scripted(handingTo('billing')),
    settings: { maxTokens: 5 },
    hooks: { afterTurn: (result) => ends.push(result.text) },
    handOffs: { billing: { agent: agent({ model: billing }), description: 'Money' } },
  }).run('Hi', { metadata: { id: 1 } })
  for await (const frame of run)
    if (frame.type === 'TEXT' && billing.requests.length === 1) assert.ok(run.steer('More'))
  const { maxTokens, metadata } = billing.requests[0]!.params
  assert.equal([ends, maxTokens, metadata], [['Two.'], undefined, { id: 1 }])
})

test("a later turn is the orchestrator's own, also when it resumes a tool of the caller's", async () => {
  const desk = orchestrator({
    model: scripted(handingTo('billing'), { calls: [{ name: 'locate' }] }, 'Lead.'),
    sessions: memorySessions(),
    handOffs: { billing: { agent: scripted(() => 'Billing.'), description: 'Money' } },
  })
  const options = { session: 's', settings: { tools: [{ name: 'locate', inputSchema: {} }] } }
  await desk.run('One', options)
  const { pending } = await desk.run('Two', options)
  assert.is((await desk.run(toolResult(pending![0]!, 'Here'), options)).text, 'Lead.')
})

test.run()
