/** Run under a limit on the size of files. Tries each kind of write with too much, and prints what came of it. */
import { join } from 'node:path'
import { describeError, wrap } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { fileFacts, fileSessions, type SessionEntry } from 'it-harness/sessions'
import { recording, scripted, traceTo } from 'it-harness/testing'
import { diskFiles, replaceFile } from 'it-harness/tools'

process.on('SIGXFSZ', () => {})
process.removeAllListeners('warning')
const root = process.argv[2]!
const tooMuch = 'x'.repeat(2 ** 21)
const said = (text: string): SessionEntry => ({
  type: 'message',
  message: { role: 'user', content: [{ type: 'text', text }] },
})
const errors: Record<string, string | undefined> = {}
const attempt = (name: string, work: Promise<unknown>) => work.catch((thrown) => (errors[name] = describeError(thrown)))

await attempt('replaceFile', replaceFile(join(root, 'page.html'), tooMuch))
await attempt('diskFiles', diskFiles(root).write('page.html', Buffer.from(tooMuch)))
await attempt('facts', fileFacts(join(root, 'facts')).add('u', [tooMuch]))

const sessions = fileSessions(join(root, 'sessions'))
await attempt('newSession', sessions.append('new', [said(tooMuch)]))
await sessions.append('s', [said('one')])
await attempt('session', sessions.append('s', [said('fits'), said(tooMuch)]))
await sessions.append('s', [said('two')])

const recorded = (name: string, ...replies: string[]) =>
  agent({ model: wrap(scripted(...replies), recording(join(root, name), { mode: 'record' })) })
delete process.env.CI
errors.firstExchange = (await recorded('old.jsonl', tooMuch).run('Hi')).error?.message
const taped = recorded('tape.jsonl', 'One.', tooMuch, 'Three.')
await taped.run('1')
errors.exchange = (await taped.run('2')).error?.message
await taped.run('3')

const warned = new Promise<Error>((resolve) => process.once('warning', resolve))
await agent({ model: scripted('Hi.'), extensions: [traceTo(join(root, 'trace.jsonl'))] }).run(tooMuch)
errors.trace = (await warned).message
console.log(JSON.stringify(errors))
