import { approve, awaitingApproval, subAgent, tool, type Tool } from 'it-harness'
import { agent, type AgentOptions } from 'it-harness/harnesses'
import { fileSessions } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import { fileTools, permissions } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { resultsOf, scratch } from '../../tools/support/helpers.ts'
import { pretendShell } from './support.ts'

const test = suite('permissions: always allow')

type Call = { name: string; input: object }
const sh = (command: string): Call => ({ name: 'shell', input: { command } })
const inTurn = (...calls: Call[]) => scripted(...calls.map((call) => ({ calls: [call] })), 'Done.')

/** The calls that a new agent asks about, when each answer is "always". */
async function askedOf(calls: Call[], options: Partial<AgentOptions> = {}, session?: string) {
  const asked: unknown[] = []
  const result = await agent({
    model: inTurn(...calls),
    tools: [pretendShell('/')],
    toolLayers: [permissions()],
    approve: ({ name, input }) => (asked.push({ name, input }), { approved: true, always: true }),
    ...options,
  }).run('Go.', session ? { session } : {})
  assert.is(result.reason, 'end')
  return asked
}

test('it covers the same command, and no other', async () => {
  const asked = ['make a && make b', 'make c', 'make a > file', 'A=1 make a', 'make *.c', 'make *.h'].map(sh)
  assert.equal(await askedOf([...asked, sh('make "b"; make a'), sh('make a > file')]), asked)
})

test('it covers the same tool on the same path', async () => {
  const write = (path: string, content = ''): Call => ({ name: 'write_file', input: { path, content } })
  const asked = [write('a'), write('b'), { name: 'delete_file', input: { path: 'a' } }]
  assert.equal(await askedOf([...asked, write('./a', 'more')], { tools: fileTools({ root: scratch() }) }), asked)
})

test('it is stored with its session, and holds in no other', async () => {
  const folder = scratch()
  const toolLayers = [permissions()]
  const count = async (session?: string) =>
    (await askedOf([sh('make')], { sessions: fileSessions(folder), toolLayers }, session)).length
  assert.equal([await count('a'), await count('a'), await count('b'), await count(), await count()], [1, 0, 1, 1, 1])
  // Sessions that users have stored hold such names, so they must not change.
  assert.match(
    JSON.stringify(await fileSessions(folder).read('a')),
    'allowed.1.fgozeKcgESlvk_23Z-MkwLPK4JulLNseHAXDa8N7MOM',
  )
})

test('it can answer a pending call, a plain yes does not last, and a deny rule still holds', async () => {
  const sessions = fileSessions(scratch())
  const make = (model: AgentOptions['model'], layer = permissions()) =>
    agent({ model, sessions, tools: [pretendShell('/')], toolLayers: [layer] })
  for (const always of [false, true]) {
    const { pending } = await make(inTurn(sh('make'))).run('Go.', { session: 'a' })
    const decisions = awaitingApproval(pending).map((call) => approve(call, { always }))
    assert.is(decisions.length, 1)
    await make(inTurn()).run([], { session: 'a', decisions })
  }
  const outputWith = async (layer = permissions()) =>
    resultsOf(await make(inTurn(sh('make')), layer).run('Again.', { session: 'a' }))[0]!.output
  assert.is(await outputWith(), 'Ran.')
  assert.is(await outputWith(permissions({ otherwise: 'deny' })), 'The permission rules deny this call.')
})

test('an answer inside a sub-agent holds above it', async () => {
  const inner = agent({ model: inTurn(sh('make')), tools: [pretendShell('/')], toolLayers: [permissions()] })
  const tools: Tool<any>[] = [pretendShell('/'), subAgent({ name: 'builder', agent: inner })]
  const toolLayers = [permissions({ rules: [{ effect: 'allow', tool: 'builder' }] })]
  const calls = [{ name: 'builder', input: { task: 'Build.' } }, sh('make')]
  assert.equal(await askedOf(calls, { tools, toolLayers }), [sh('make')])
})

test("an answer to a rule's question does not lift the tool's own", async () => {
  const needsApproval = ({ amount }: { amount: number }) => amount > 100
  const tools = [tool({ name: 'pay', inputSchema: { type: 'object' }, needsApproval, execute: () => 'Paid.' })]
  const pay = (amount: number): Call => ({ name: 'pay', input: { amount } })
  assert.equal(await askedOf([1, 2, 500, 600].map(pay), { tools }), [1, 500].map(pay))
})

test.run()
