/** A scripted agent mends a real repository for 500 rounds. Each of its steps follows from the last real result. */
import { textOf, type ModelRequest, type ToolResultBlock } from 'it-harness'
import { fileSessions, readSession } from 'it-harness/sessions'
import type { Reply } from 'it-harness/testing'
import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import * as assert from 'uvu/assert'
import { mockProvider } from '../../support/mock.ts'
import { suite } from '../../support/suite.ts'
import { isAlive, lineIn, scratch as folder, until } from '../../tools/support/helpers.ts'
import { launch } from './command.ts'

const test = suite('a long run')

const MODULES = 100
const WINDOW = 24_000
const REGRETTED = 'Read the same file again and again, which I will regret.'
const SUITE = `for (let n = 0; n < ${MODULES}; n++) {
  if (require('./src/part' + n + '.js')['plus' + n](1000) === 1000 + n + 1) continue
  console.error('FAILED plus' + n)
  process.exit(1)
}
console.log('All pass')
`

function makeRepository() {
  const notes = '// A line of the kind that makes a source file long.\n'.repeat(40)
  const parts = Array.from({ length: MODULES }, (_, n) => [
    `src/part${n}.js`,
    `${notes}exports.plus${n} = (x) => x - ${n + 1}\n`,
  ])
  const files = {
    'test.js': SUITE,
    '.gitignore': 'dist\npid\n',
    'dist/all.js': parts.join('\n'),
    'AGENTS.md': 'Commit each fix.',
  }
  const root = folder({ ...files, ...Object.fromEntries(parts) })
  const git = (...args: string[]) =>
    execFileSync('git', args, { cwd: root, encoding: 'utf8', env: { PATH: process.env.PATH } }).trim()
  git('init', '-q')
  git('config', 'user.name', 'Test')
  git('config', 'user.email', 'test@example.com')
  git('add', '-A')
  git('commit', '-qm', 'Begin')
  return { root, git }
}

const calling = (name: string, input: object): Reply => ({ reasoning: `Next is ${name}.`, calls: [{ name, input }] })
const sh = (command: string) => calling('shell', { command })

/** Five rounds mend one module: test, search, read, edit and commit. */
function nextStep({ messages }: ModelRequest): Reply {
  const { name, output = '' } = messages.at(-1)!.content.at(-1) as Partial<ToolResultBlock>
  const text = typeof output === 'string' ? output : textOf({ content: output })
  const [, failed] = /FAILED (\w+)/.exec(text) ?? []
  const [, found] = /^([\w/.]+):\d+: exports.*$/.exec(text) ?? []
  const [, n, wrong] = /exports.plus(\d+) = \(x\) => (x - \d+)/.exec(text) ?? []
  if (text.includes('All pass')) return { reasoning: 'Nothing is left.', text: 'All tests pass.' }
  if (failed) return calling('grep', { pattern: `exports\\.${failed}\\b` })
  if (name === 'grep') return calling('read_file', { path: found })
  if (name === 'read_file') {
    return calling('edit_file', { path: `src/part${n}.js`, old_string: wrong, new_string: wrong!.replace('-', '+') })
  }
  return name === 'edit_file' ? sh('git commit -qam Mend') : sh('node test.js')
}

test(
  '500 rounds go on through compactions, two kills and a rewind, and no request is refused',
  async () => {
    const { root, git } = makeRepository()
    const sessions = folder()
    let rounds = 0
    let regrets = 0
    let summaries = 0
    const interruptions = new Map<number, Reply>([
      [150, sh('echo $$ >> pid; exec sleep 600')],
      [251, { reasoning: 'Hm.', text: 'This reply never ends', hang: true }],
      [352, { text: 'That is all for now.' }],
    ])

    function reply(request: ModelRequest): Reply {
      const isRegretted = JSON.stringify(request.messages).includes(REGRETTED)
      if (!request.params.tools?.length) {
        summaries++
        return { text: isRegretted ? REGRETTED : 'Modules are being mended, one commit each.' }
      }
      if (isRegretted) return ++regrets < 40 ? calling('read_file', { path: 'src/part0.js' }) : { text: 'Read.' }
      return interruptions.get(rounds++) ?? nextStep(request)
    }

    const provider = mockProvider(reply).strict({ facts: { contextWindowSize: WINDOW, boundThinking: true } })
    const server = await provider.listen()
    const model = ['--model', 'anthropic/claude-sonnet-5-6', '--base-url', server.url, '--max-tokens', '2000']
    const allowed = ['node test.js', 'git commit *'].flatMap((each) => ['--allow', each])
    const flags = [...model, '--context-window', String(WINDOW), '--files', root, '--write', '--shell', ...allowed]
    const start = (...args: string[]) =>
      launch([...args, ...flags, '--session', 'work', '--sessions-dir', sessions], { ANTHROPIC_API_KEY: 'not-a-key' })
    async function chat(...lines: string[]) {
      const { child, exited } = start('chat')
      child.stdin.end(lines.join('\n'))
      const result = await exited
      assert.is(result.code, 0, result.stderr.slice(-2000))
      return result
    }

    try {
      const first = await start('run', 'Make the tests pass.').exited
      assert.is(first.code, 3, first.stderr.slice(-2000))

      const inCommand = start('run', '--approve')
      const pid = await lineIn(join(root, 'pid'))
      inCommand.child.kill('SIGKILL')
      await until(() => !isAlive(pid))

      const inReply = start('run', 'Go on.')
      await inReply.shows(/never ends/)
      inReply.child.kill('SIGKILL')
      await inReply.exited

      await chat('Go on.')
      const before = summaries
      await chat(REGRETTED)
      assert.ok(summaries > before, 'The turn that is taken back is in a summary')
      const sent = provider.requests.length
      assert.match((await chat('/rewind', 'Go on.')).stdout, /All tests pass\.\n$/)
      assert.not(provider.requests.slice(sent).some(({ body }) => JSON.stringify(body).includes(REGRETTED)))
    } finally {
      await server.close()
    }

    assert.equal(
      provider.requests.flatMap(({ refusals = [] }) => refusals),
      [],
    )
    assert.equal([git('rev-list', '--count', 'HEAD'), git('status', '--porcelain')], [String(MODULES + 1), ''])
    assert.is(readFileSync(join(root, 'pid'), 'utf8').trim().split('\n').length, 1, 'The killed command ran once')
    assert.ok(summaries >= 5)
    const { messages } = await readSession(fileSessions(sessions), 'work')
    assert.is(messages.filter(({ role }) => role === 'tool').length, 5 * MODULES + 2)
  },
  { timeoutMs: 600_000 },
)

test.run()
