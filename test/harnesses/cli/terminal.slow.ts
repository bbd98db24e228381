/** `chat` and `run` on a real terminal. It needs tmux. */
import { textOf, type ModelRequest } from 'it-harness'
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import * as assert from 'uvu/assert'
import { built } from '../../support/built.ts'
import { deferred } from '../../support/streams.ts'
import { suite } from '../../support/suite.ts'
import { guarded } from '../../toolbox/mcp/guarded.ts'
import { closeAll, httpServer, says } from '../../toolbox/mcp/support.ts'
import { scratch as folder, until } from '../../tools/support/helpers.ts'
import { command, scratch, withProvider } from './command.ts'

const test = suite('the command line on a terminal')
const env = { PATH: process.env.PATH, HOME: scratch, LANG: 'C.UTF-8' }
let socket = ''
const tmux = (...args: string[]) =>
  execFileSync('tmux', ['-S', socket, '-f', '/dev/null', ...args], { env, encoding: 'utf8' })
test.afterEach(() => (tmux('kill-server'), closeAll()))

function open(...args: string[]) {
  socket = join(folder(), 'tmux')
  const main = [process.execPath, built('harnesses/cli/main.ts'), ...args]
  tmux('new-session', '-d', '-x', '40', '-y', '80', 'sh', '-c', '"$@"; echo "Exit $?"; cat', 'sh', ...main)
  /** With the rows of a wrapped line joined. */
  const screen = () => tmux('capture-pane', '-p', '-J').replace(/ +$/gm, '').trimEnd()
  return {
    screen,
    shows: (pattern: RegExp) => until(() => pattern.test(screen())),
    keys: (...keys: string[]) => tmux('send-keys', ...keys),
    paste: (text: string) => tmux('set-buffer', text, ';', 'paste-buffer', '-p'),
  }
}

const lastWords = ({ messages }: ModelRequest) => textOf(messages.at(-1)!)
const edit = { calls: [{ name: 'edit_file', input: { path: 'a.txt', old_string: 'two', new_string: '2\x1b[2J' } }] }

test('a paste is part of one prompt, and waits for Enter', () =>
  withProvider(['Fine.'], async (model, provider) => {
    const { shows, keys, paste } = open('chat', ...model)
    await shows(/>$/)
    keys('See ')
    paste('/exit\n\tboom é\n')
    await shows(/> See \[paste 1: 2 lines]$/)
    keys(' please', 'Enter')
    await shows(/Fine\.\n.*\n>$/)
    assert.equal(provider.requests.map(lastWords), ['See /exit\n\tboom é\n please'])
    keys('/exit', 'Enter')
    await shows(/Exit 0/)
  }))

test('typing stays below the answer, and never answers a question, which shows a diff', () => {
  const typed = deferred<{ text: string[] }>()
  const words = Array.from({ length: 30 }, (_, at) => `word${at}.`)
  return withProvider([async () => ({ ...(await typed.promise), ...edit }), lastWords], async (model) => {
    const root = folder({ 'a.txt': 'one\r\ntwo\r\n' })
    const { shows, keys, screen } = open('chat', ...model, '--files', root, '--write', '--ask', 'edits')
    await shows(/>$/)
    keys('Go', 'Enter', 'yes, and more')
    await shows(/> yes, and more$/)
    typed.resolve({ text: words })
    await shows(/Allow it\? \[y\/N]$/)
    assert.match(screen(), `> Go\n${words.join('')}\n-> edit_file`)
    assert.match(screen(), '@@ -1,2 +1,2 @@\n one\n-two\n+2\\u001b[2J\n')
    assert.is(readFileSync(join(root, 'a.txt'), 'utf8'), 'one\r\ntwo\r\n')
    keys('y', 'Enter')
    await shows(/Edited a.txt[^]*> yes, and more$/)
  })
})

test('typing in the middle of a line of the answer leaves it whole, and Ctrl-C cancels and then exits', () =>
  withProvider([{ text: 'An answer that is longer than one row of this screen', hang: true }], async (model) => {
    const { shows, keys } = open('chat', ...model)
    await shows(/>$/)
    keys('Go', 'Enter')
    await shows(/screen$/)
    keys('wait')
    await shows(/> Go\nAn answer that is longer than one row of this screen\n> wait$/)
    keys('C-u', 'C-c')
    await shows(/> Go\nAn answer.*screen\n\[Cancelled][^]*>$/)
    keys('C-c')
    await shows(/Exit 130/)
  }))

test('a resumed session shows its last turns, and asks about the call that it left waiting', () =>
  withProvider(['First answer', edit, 'Done.'], async (model) => {
    const root = folder({ 'a.txt': 'two' })
    const flags = [...model, '--files', root, '--write', '--ask', 'edit_file', '--session', 'resumed']
    for (const prompt of ['First question', 'Edit it']) await command('run', prompt, ...flags)
    const { shows, keys } = open('chat', ...flags)
    await shows(/user: First question\nassistant: First answer\nuser: Edit it[^]*-two[^]*\[y\/N]$/)
    keys('not now', 'Enter')
    await shows(/denied: not now\nDone\./)
  }))

test('run asks before each command, remembers "always", and is cancelled by Ctrl-D', () => {
  const sh = (line: string) => ({ calls: [{ name: 'shell', input: { command: line } }] })
  return withProvider([sh('echo one'), sh('echo one'), sh('echo two')], async (model) => {
    const { shows, keys, screen } = open('run', 'Go', ...model, '--shell')
    await shows(/\$ echo one[^]*\[y\/N]$/)
    keys('a', 'Enter')
    await shows(/\$ echo two\nAllow it\? \[y\/N]$/)
    assert.is(screen().match(/\| one/g)!.length, 2)
    keys('C-d')
    await shows(/Exit 130/)
    assert.not.match(screen(), '| two')
  })
})

test("an MCP server's form is asked field by field, until each reply fits", () =>
  withProvider([{ calls: [{ name: 'a__book', input: {} }] }, 'Done.'], async (model) => {
    const properties = { seats: { type: 'integer' }, note: { type: 'string' } }
    const params = { message: 'How many?', requestedSchema: { type: 'object', properties, required: ['seats'] } }
    const inputRequests = { form: { method: 'elicitation/create', params } }
    const { url } = await httpServer(
      {
        book: ({ params: { inputResponses } }) =>
          inputResponses
            ? says(JSON.stringify(inputResponses.form.content))
            : { resultType: 'input_required', inputRequests },
      },
      { revision: '2026-07-28' },
    )
    const root = folder({ 'mcp.json': JSON.stringify({ a: { url } }) })
    const { shows, keys } = open('run', 'Go', ...model, '--mcp', join(root, 'mcp.json'))
    const steps = [
      [/How many\?\nAnswer it\? \[y\/N]$/, 'y'],
      [/seats:$/, 'two'],
      [/two\n[^]*seats:$/, '2'],
      [/note:$/, ''],
    ] as const
    for (const [question, reply] of steps) await shows(question).then(() => keys(reply, 'Enter'))
    await shows(/<- {"seats":2}\nDone\.\nExit 0/)
  }))

test('chat signs in to an MCP server at a printed address, and the next start needs no sign-in', () => {
  const turn = [{ calls: [{ name: 's__a', input: {} }] }, 'Done.']
  return withProvider([...turn, ...turn], async (model) => {
    const { state, consent, expire, config } = await guarded()
    const flags = [...model, '--mcp', join(folder({ 'mcp.json': JSON.stringify(config) }), 'mcp.json')]
    const { shows, keys, screen } = open('chat', ...flags)
    const invitation = /To sign in to the MCP server s, open (\S+)/
    await shows(invitation)
    assert.match(await (await fetch(consent(new URL(invitation.exec(screen())![1]!)))).text(), 'close this page')
    await shows(/>$/)
    keys('Go', 'Enter')
    await shows(/<- a\nDone\./)
    assert.not.match(screen(), 'secret')
    tmux('kill-server')

    expire()
    await open('run', 'Go', ...flags).shows(/<- a\nDone\.\nExit 0/)
    assert.equal(state.grants, ['authorization_code', 'refresh_token'])
  })
})

test.run()
