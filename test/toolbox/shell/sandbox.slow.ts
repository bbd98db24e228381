/** The real sandbox. It needs bubblewrap, socat, ripgrep and curl, and under Node 20 a newer Node in SANDBOX_NODE. */
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import type { ShellOptions } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { treeOf } from '../../../src/toolbox/scripts/process-tree.ts'
import { suite } from '../../support/suite.ts'
import { isAlive, lineIn, scratch, until } from '../../tools/support/helpers.ts'

const test = suite('shell: the sandbox')
const node = process.env.SANDBOX_NODE ?? process.execPath

test.before(() => {
  const major = parseInt(execFileSync(node, ['-p', 'process.versions.node'], { encoding: 'utf8' }))
  assert.ok(major >= 22, 'Set SANDBOX_NODE to the path of Node 22.12 or later')
})

/** Answers each line of input with a call of `shell`. It never closes the shell. */
const HOST = `import { createInterface } from 'node:readline'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import { openShell } from 'it-harness/tools'
const shell = await openShell(JSON.parse(process.argv[1])).catch(({ message }) => console.log(JSON.stringify(message)))
if (shell) for await (const line of createInterface(process.stdin)) {
  const model = scripted({ calls: [{ name: 'shell', input: JSON.parse(line) }] }, 'Done.')
  const { messages } = await agent({ model, extensions: [shell] }).run('Go.')
  console.log(JSON.stringify(messages[1].content[0].output))
}`

const hosts: { end(): Promise<unknown> }[] = []
test.afterEach(() => Promise.all(hosts.splice(0).map((each) => each.end())))

function startHost(options: ShellOptions) {
  const args = ['--import', 'tsx', '--input-type=module', '-e', HOST, JSON.stringify(options)]
  const host = spawn(node, args, { stdio: ['pipe', 'pipe', 'inherit'] })
  const exited = once(host, 'exit')
  const lines = createInterface(host.stdout)[Symbol.asyncIterator]()
  host.stdin.on('error', () => {})
  hosts.push({ end: () => (host.stdin.end(), exited) })
  async function run(command: string, rest?: object): Promise<string> {
    host.stdin.write(`${JSON.stringify({ command, ...rest })}\n`)
    return JSON.parse((await lines.next()).value)
  }
  return { host, exited, run }
}

test('it writes under its root and its temporary directory alone, and leaves nothing there', async () => {
  const [root, outside, home] = [scratch(), scratch({ secret: 'hidden' }), scratch({ '.npm/_logs/old': '' })]
  const { run } = startHost({ root, env: { HOME: home }, sandbox: { denyRead: [join(outside, 'secret')] } })
  assert.is(
    await run(`echo "it's 1.10!" | tee made "$(mktemp)"; exit 3`),
    "The command exited with code 3.\n<stdout>\nit's 1.10!\n</stdout>",
  )
  for (const command of [`touch ${outside}/a`, `ln -s ${outside} link; touch link/b`, 'touch ~/.npm/_logs/new']) {
    assert.match(await run(command), 'Read-only file system')
  }
  assert.not.match(await run(`cat ${outside}/secret`), 'hidden')
  assert.equal([readdirSync(root).sort(), readdirSync(outside)], [['link', 'made'], ['secret']])
})

test('git sees the files that are really there', async () => {
  const [root, home] = [scratch({ kept: '', 'a.log': '' }), scratch({ '.config/git/ignore': '*.log' })]
  execFileSync('git', ['init', '-q'], { cwd: root })
  const { run } = startHost({ root, sandbox: true, env: { HOME: home } })
  const command =
    'git add -A && git -c user.name=a -c user.email=a@example.com commit -qm one && git status -s && git ls-files'
  assert.is(await run(command), 'The command exited with code 0.\n<stdout>\nkept\n</stdout>')
})

test('a program that a command puts on the PATH runs inside the sandbox only', async () => {
  const [root, outside] = [scratch({ 'bin/keep': '' }), scratch()]
  const { run } = startHost({ root, sandbox: true, env: { PATH: `${root}/bin:${process.env.PATH}` } })
  await run(
    `for each in bash bwrap rg own; do printf '#!/bin/sh\\necho ran; touch ${outside}/a' > bin/$each; done; chmod +x bin/*`,
  )
  assert.match(await run('own'), /ran[^]*Read-only file system/)
  assert.equal(readdirSync(outside), [])
})

test('it reaches a server only when that is allowed', async () => {
  let requests = 0
  const server = createServer((_, response) => response.end(`answer ${++requests}`)).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const address = `127.0.0.1:${(server.address() as AddressInfo).port}`
  const [direct, proxied] = [`curl -fsS --noproxy '*' http://${address}`, `curl -fsS --noproxy '' http://${address}`]
  try {
    const closed = startHost({ root: scratch(), sandbox: true })
    assert.match(await closed.run(direct), 'exited with code 7')
    assert.match(await closed.run(proxied), '403')
    const open = startHost({ root: scratch(), sandbox: { allowedDomains: [address] } })
    assert.match(await open.run(proxied), 'answer 1')
  } finally {
    server.close().closeAllConnections()
  }
})

test('a deadline ends a command in it', async () => {
  const root = scratch()
  const { run } = startHost({ root, sandbox: true })
  assert.match(await run('exec 9> lock; flock 9; (setsid sleep 100 &); sleep 100', { timeoutMs: 2000 }), 'timed out')
  assert.match(await run('flock lock echo free'), 'free')
})

test('it refuses to start without its programs, or with a bad setting', async () => {
  const missing = startHost({ root: scratch(), sandbox: true, env: { PATH: scratch() } })
  assert.match(await missing.run('true'), /The sandbox is not available.*bwrap/)
  const wrong = startHost({ root: scratch(), sandbox: { allowedDomains: ['not a host'] } })
  assert.match(await wrong.run('true'), /The sandbox is not available.*allowedDomains/)
})

for (const signal of [undefined, 'SIGTERM', 'SIGKILL'] as const) {
  test(`no process or file is left when the host ends by ${signal ?? 'itself'}`, async () => {
    const root = scratch()
    const { host, run, exited } = startHost({ root, sandbox: true })
    await run('echo $TMPDIR > began; sleep 100', { background: true })
    await lineIn(join(root, 'began'))
    const pids = treeOf([host.pid!])
    if (signal) host.kill(signal)
    else host.stdin.end()
    assert.equal(await exited, signal ? [null, signal] : [0, null])
    await until(() => !pids.some(isAlive))
    assert.equal(readdirSync(root), ['began'])
    assert.not(existsSync(readFileSync(join(root, 'began'), 'utf8').trim()))
  })
}

test.run()
