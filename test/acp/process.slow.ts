/** What becomes of an agent's process. */
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { setTimeout as delay } from 'node:timers/promises'
import { pathToFileURL } from 'node:url'
import { collect, fallback, isEvent, isText, param, start, text, wrap } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { memorySessions } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { built } from '../support/built.ts'
import { suite } from '../support/suite.ts'
import { call, cleanUp, fake, FAKE_AGENT, folder, isAlive, read, said, script, started, until } from './support.ts'

const test = suite("an ACP agent's process")
test.afterEach(cleanUp)

const LOADS = { capabilities: { loadSession: true } }

test('it starts at the first request, in its folder, with only the environment that it is given', async () => {
  const cwd = folder()
  const { stage, entries } = fake({ command: 'node', cwd, env: { GIVEN: 'yes', UNSET: undefined } })
  assert.equal(entries(), [])
  assert.equal(JSON.parse((await start(stage, script({ env: true }))).text), { env: { GIVEN: 'yes' }, cwd })
})

test('a crash is an ERROR with its last words and no key, is not repeated, and the next run starts it again', async () => {
  const { stage, prompts } = fake({ env: { KEY: 'sk-very-secret' } })
  const spare = scripted('Never')
  const crash = script(call('a', { status: 'pending' }), { say: 'So far', stderr: 'Bad key sk-very-secret', exit: 3 })
  const result = await agent({ model: wrap(stage, fallback(spare)) }).run(crash)
  assert.match(result.error!.message, /^The agent node exited with code 3\. It wrote: Bad key \[hidden\]$/)
  assert.equal([result.error!.kind, result.text, result.hosted![0]!.isError], ['agent_exited', 'So far', true])
  assert.equal([prompts().length, spare.requests.length], [1, 0])
  assert.is((await start(stage, 'Hello')).text, 'Fine.')
})

test('a crash during a question ends the wait for its answer', async () => {
  const { stage } = fake({ approve: () => new Promise(() => {}) })
  assert.is((await start(stage, script({ ask: { toolCallId: 'a' }, exit: 1 }))).error?.kind, 'agent_exited')
})

test('each way of not working is a clean ERROR', async () => {
  const failures: [ReturnType<typeof started>, string, RegExp][] = [
    [started({ command: 'no-such-agent' }), 'Hi', /^not_found: .*no-such-agent could not be started/],
    [started({ command: process.execPath, args: ['-e', '0'] }), 'Hi', /^agent_exited: .*exited with code 0/],
    [fake({ startTimeoutMs: 100 }, { mute: 'initialize' }).stage, 'Hi', /^timeout: The agent did not start/],
    [fake({}, { version: 7 }).stage, 'Hi', /^agent_failed: .*version 7/],
    [fake({}, { refuse: { 'session/new': { code: -32000, message: 'Log in' } } }).stage, 'Hi', /^auth: .*Log in/],
    [fake().stage, script({ closeOutput: true }), /^agent_exited: .*closed its output/],
    [fake().stage, script({ end: {} }), /^agent_failed: .*no reason/],
  ]
  for (const [stage, prompt, expected] of failures) {
    const { error } = await collect(stage([text(prompt)]))
    assert.match(`${error?.kind}: ${error?.message}`, expected)
  }
})

test('an agent that hangs, or ignores a cancel, is replaced', async () => {
  const silent = fake({ idleTimeoutMs: 100 })
  assert.is((await start(silent.stage, script({ hang: true }))).error?.kind, 'timeout')

  const deaf = fake({}, LOADS)
  const run = start(deaf.stage, [param('session', 's'), script({ say: 'Working', hang: true })])
  await read(run, (frame) => isText(frame) && run.cancel())
  assert.is((await run).reason, 'aborted')
  assert.is((await start(deaf.stage, [param('session', 's'), 'Hello'])).text, 'Fine.')
  assert.is(deaf.got('session/load').length, 1)
  await until(() => [silent, deaf].every(({ entries }) => !isAlive(entries()[0].pid)))
})

test('a stored session goes on in another program, by loading it or else from the transcript', async () => {
  const refuse = { 'session/load': { code: -32002, message: 'Gone' } }
  for (const behaviour of [LOADS, { ...LOADS, refuse }, {}]) {
    const { stage, again, got, prompts } = fake({}, behaviour)
    const sessions = memorySessions()
    await agent({ model: stage, sessions }).run('One', { session: 's' })
    await stage.close()
    const frames = await read(agent({ model: again(), sessions }).run('Two', { session: 's' }))
    const [first, second] = got('session/prompt')
    const isLoaded = behaviour === LOADS
    assert.is(said(frames), 'Fine.')
    assert.is(first.sessionId === second.sessionId, isLoaded)
    assert.is(!frames.some((frame) => isEvent(frame, 'acp.session_lost')), isLoaded)
    assert.match(prompts()[1]!, isLoaded ? /^Two$/ : /One\s+assistant:\nFine\.[^]*Two$/)
  }
})

test('a session that no run can name again is closed', async () => {
  const { stage, got } = fake({}, { capabilities: { sessionCapabilities: { close: {} } } })
  await start(stage, [param('session', 's'), 'Kept'])
  await start(stage, 'Once')
  await until(() => got('session/close').length > 0)
  assert.equal(got('session/close'), [{ sessionId: got('session/prompt')[1].sessionId }])
})

test('a reader that stalls stalls the agent, but no other run, and loses nothing', async () => {
  const { stage, entries } = fake()
  const flooded = () => entries().findLast((each) => each.flooded)?.flooded
  const frames = stage([text(script({ flood: 1000 }))])[Symbol.asyncIterator]()
  await frames.next()
  await delay(300)
  assert.ok(flooded() < 100, `It wrote ${flooded()} messages`)
  assert.is((await start(stage, 'Hello')).text, 'Fine.')
  assert.is(said(await read({ [Symbol.asyncIterator]: () => frames })).length, 999 * 10_000)
})

test('a reader that falls too far behind another fails alone', async () => {
  const { stage } = fake()
  const frames = stage([text(script({ flood: 7000 }))])[Symbol.asyncIterator]()
  await frames.next()
  assert.is((await start(stage, 'Hello')).text, 'Fine.')
  assert.is((await collect({ [Symbol.asyncIterator]: () => frames })).error?.kind, 'overflow')
})

test('close() leaves no process, however stubborn, and ends the runs', async () => {
  const { stage, entries } = fake()
  const run = start(stage, script({ stubborn: true, spawn: true, hang: true }))
  await read(run, async (frame) => {
    if (!isText(frame)) return
    await stage.close()
    assert.equal([entries()[0].pid, Number(frame.content.text)].filter(isAlive), [])
  })
  assert.match((await run).error!.message, 'was closed')
  assert.is((await start(stage, 'Hello')).error?.kind, 'closed')
})

test('a program that never closes it still exits, and takes it along', async () => {
  const entry = (path: string) => JSON.stringify(pathToFileURL(built(path)).href)
  const program = `
    const { acpAgent } = await import(${entry('src/entries/acp.ts')})
    const { start } = await import(${entry('src/index.ts')})
    const stage = acpAgent({ command: process.execPath, args: [${JSON.stringify(FAKE_AGENT)}] })
    console.log((await start(stage, '[{"spawn":true}]')).text)`
  const host = spawn(process.execPath, ['--input-type=module', '-e', program], { stdio: ['ignore', 'pipe', 'inherit'] })
  const [[pid], [code]] = await Promise.all([once(host.stdout, 'data'), once(host, 'exit')])
  assert.is(code, 0)
  await until(() => !isAlive(Number(pid)))
})

test.run()
