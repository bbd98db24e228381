import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { awaitingApproval, deny, isText, textOf, type Approver } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { memorySessions } from 'it-harness/sessions'
import { mockProvider } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { cleanUp, folder, later, read, started, until } from '../support.ts'
import { assertOffline } from './offline.ts'

assertOffline()
const [home, project] = [folder(), folder()]
const settings = {
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  privacy: { usageStatisticsEnabled: false },
  telemetry: { enabled: false },
  security: { auth: { selectedType: 'gemini-api-key' } },
}
mkdirSync(join(home, '.gemini'))
writeFileSync(join(home, '.gemini/settings.json'), JSON.stringify(settings))

const provider = mockProvider(({ messages }) => {
  const last = messages.at(-1)!
  const [, file] = /Make (\w+)$/.exec(textOf(last)) ?? []
  if (file) return { calls: [{ name: 'run_shell_command', input: { command: `touch ${file}` } }] }
  if (textOf(last).endsWith('Never stop')) return { text: 'So far', hang: true }
  return { text: last.role === 'tool' ? 'Done.' : 'Hello.', usage: { inputTokens: 12, outputTokens: 3 } }
})
const server = await provider.listen()
later(server.close)

const gemini = () =>
  started({
    command: process.execPath,
    args: [fileURLToPath(new URL('node_modules/.bin/gemini', import.meta.url)), '--acp', '-m', 'gemini-3.8-flash'],
    cwd: project,
    env: {
      PATH: process.env.PATH,
      HOME: home,
      GEMINI_API_KEY: 'mock',
      GOOGLE_GEMINI_BASE_URL: new URL(server.url).origin,
      GEMINI_CLI_TRUST_WORKSPACE: 'true',
    },
    startTimeoutMs: 150_000,
  })

try {
  const sessions = memorySessions()
  const session = 'one'
  let model = gemini()
  const run = (prompt: string, approve?: Approver) => agent({ model, sessions, approve }).run(prompt, { session })
  const timesSent = (words: string) => JSON.stringify(provider.requests.at(-1)!.messages).split(words).length - 1

  const first = await run('My name is Ann')
  assert.equal([first.error, first.text, first.usage], [undefined, 'Hello.', { inputTokens: 12, outputTokens: 3 }])

  const asked: unknown[] = []
  const allowed = await run('Make allowed', ({ name, input }) => asked.push([name, input]) > 0)
  assert.equal(asked, [['execute', { title: 'touch allowed' }]])
  assert.equal([allowed.text, allowed.hosted?.length, existsSync(join(project, 'allowed'))], ['Done.', 1, true])
  assert.is(timesSent('My name is Ann'), 1)

  const { pending } = await run('Make denied')
  const decisions = awaitingApproval(pending).map((call) => deny(call))
  const denied = await agent({ model, sessions }).run([], { session, decisions })
  assert.equal([denied.text, denied.hosted?.[0]?.isError, existsSync(join(project, 'denied'))], ['Done.', true, false])

  const endless = run('Never stop')
  await read(endless, (frame) => isText(frame) && endless.cancel())
  assert.equal([(await endless).reason, (await endless).text], ['aborted', 'So far'])
  await until(() => provider.openConnections === 0)
  assert.is((await run('Still there?')).text, 'Hello.')

  await model.close()
  model = gemini()
  assert.is((await run('And now?')).text, 'Hello.')
  assert.equal([timesSent('My name is Ann'), timesSent('The conversation so far')], [1, 0])
} finally {
  await cleanUp()
}
console.log('Passed')
