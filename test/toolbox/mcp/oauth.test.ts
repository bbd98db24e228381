import { readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { agent } from 'it-harness/harnesses'
import { browserSignIn, fileTokens } from 'it-harness/mcp'
import { fakeClock, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { scratch, until } from '../../tools/support/helpers.ts'
import { guarded } from './guarded.ts'
import { closeAll, connect, listen, path } from './support.ts'

const test = suite('mcp: OAuth')
test.afterEach(closeAll)

test('one sign-in is stored, and calls and connections that meet an expiry share one refresh', async () => {
  const { state, server, signIn, expire, config } = await guarded()
  const dir = join(scratch(), 'tokens')
  const first = await connect(config, { oauth: { ...signIn, store: fileTokens(dir) } })
  const second = await connect(config, { oauth: { store: fileTokens(dir) } })
  expire()
  await Promise.all([first.ok('s__a'), first.ok('s__a'), second.ok('s__a'), second.ok('s__a')])
  assert.equal([state.signIns, state.grants, server.count('a')], [1, ['authorization_code', 'refresh_token'], 4])
  assert.equal(
    readdirSync(dir).map((name) => statSync(join(dir, name)).mode & 0o777),
    [0o600],
  )
  assert.not.ok(state.headers.includes('x-team'))

  Object.assign(state, { access: 'revoked', refresh: 'revoked' })
  assert.match(await second.fails('s__a'), /needs the user to sign in.*did not run/)
  await first.ok('s__a')
  await second.ok('s__a')
  assert.is(state.signIns, 2)
})

test('no token reaches a result, an error or a warning', async () => {
  const { state, signIn, config } = await guarded()
  const { ok, fails } = await connect(config, { oauth: signIn })
  assert.is(await ok('s__echo'), 'Bearer [hidden]')
  assert.match(await fails('s__fail'), 'Bearer [hidden]')
  state.asForm = true
  const { warnings } = await connect(config, { oauth: signIn })
  assert.match(warnings.join(), 'Authorization failed')
  assert.not.match(warnings.join(), 'secret')
})

test('a sign-in that fails is named, and the user is asked once', async () => {
  const { state, signIn, consent, config } = await guarded()
  const causes = [
    [(url: URL) => consent(url).replace('code=secret-code', 'error=access_denied'), 'access_denied'],
    [(url: URL) => `${consent(url)}-other`, 'state differs'],
  ] as const
  for (const [answer, cause] of causes) {
    const { warnings } = await connect(config, { oauth: { ...signIn, authorize: async (url) => answer(url) } })
    assert.match(warnings.join(), cause)
  }
  assert.equal([state.signIns, state.grants], [2, []])
  assert.match((await connect(config)).warnings.join(), 'the option oauth')
})

test("the user's time does not count against the time to connect", async () => {
  const [{ signIn, consent, config }, clock] = [await guarded(), fakeClock()]
  const authorize = async (url: URL) => (await clock.advance(3_600_000), consent(url))
  assert.equal((await connect(config, { clock, oauth: { ...signIn, authorize } })).warnings, [])
})

test('a call that is cancelled during a sign-in is not sent after it', async () => {
  const { state, server, signIn, consent, config } = await guarded()
  let meanwhile = async (): Promise<unknown> => undefined
  const authorize = async (url: URL) => (await meanwhile(), consent(url))
  const { mcp, ok } = await connect(config, { oauth: { ...signIn, authorize } })
  Object.assign(state, { access: 'revoked', refresh: 'revoked' })
  const run = agent({ model: scripted({ calls: [{ name: 's__a' }] }), extensions: [mcp] }).run('Go.')
  meanwhile = async () => (run.cancel(), await run)
  await run
  await until(() => state.grants.length === 2)
  await ok('s__echo')
  assert.is(server.count('a'), 0)
})

test('the browser comes back to a loopback port, for one server after another', async () => {
  const [one, two, spare] = [await guarded(), await guarded(), await listen(() => {})]
  await spare.close()
  async function open(url: URL) {
    const stray = await fetch(url.searchParams.get('redirect_uri')!, { headers: { connection: 'close' } })
    assert.is(stray.status, 404)
    await (await fetch(one.consent(url))).text()
  }
  const oauth = browserSignIn({ open, port: Number(new URL(spare.origin).port) })
  const { warnings, names } = await connect({ one: one.config.s, two: two.config.s }, { oauth })
  assert.equal([warnings, names.length], [[], 6])
})

test('version 1 of the stored format opens, and a newer or damaged entry is named and left as it is', async () => {
  const { state, config } = await guarded()
  const sample = readFileSync(path('fixtures/tokens-v1.json'), 'utf8')
  state.access = 'sample-access'
  const open = (entry: string) =>
    connect(config, { oauth: { store: { get: () => entry, set: () => assert.unreachable() } } })
  assert.is(await (await open(sample)).ok('s__a'), 'a')
  assert.match((await open(sample.replace('"version":1', '"version":2'))).warnings.join(), 'format version 2')
  assert.match((await open(sample.slice(0, -9))).warnings.join(), /is damaged\. Delete it, and sign in again\.$/)
})

test.run()
