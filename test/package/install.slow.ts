import { execFileSync, spawnSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import * as assert from 'uvu/assert'
import { blocksOf, commandsOf, deadLinks, pagesIn } from '../docs/pages.ts'
import { suite } from '../support/suite.ts'

const test = suite('installing')
const root = fileURLToPath(new URL('../..', import.meta.url))
const scratch = mkdtempSync(join(tmpdir(), 'install-'))
const limit = { timeoutMs: 600_000 }

const run = (cwd: string, command: string, ...args: string[]) =>
  execFileSync(command, args, { cwd, encoding: 'utf8', stdio: 'pipe' })

function installAndUse(name: string, source: string) {
  const app = join(scratch, name)
  mkdirSync(app)
  writeFileSync(join(app, 'package.json'), '{ "type": "module" }')
  run(app, 'npm', 'install', '--prefer-offline', source)
  assert.match(run(app, join(app, 'node_modules/.bin/it-harness'), 'demo'), 'mend the gate')
  // The page's bundle is in the package, since esbuild is not installed here.
  const sample = join(root, 'test/trace/fixtures/trace-v1.jsonl')
  run(app, join(app, 'node_modules/.bin/it-harness'), 'inspect', sample, '--html', 'page.html')

  const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
  const withoutPeers = Object.keys(exports).filter((entry) => !/otel|postgres|durable|json/.test(entry))
  const imports = withoutPeers.map((entry) => `import '${entry.replace('.', 'it-harness')}'\n`).join('')
  const pipeline = /^```ts\n(.*?)^```/ms.exec(readFileSync(join(root, 'README.md'), 'utf8'))![1]
  writeFileSync(join(app, 'app.js'), imports + pipeline)
  assert.is(run(app, process.execPath, 'app.js').trim(), 'THE SUM IS FIVE.')
}

test(
  "from a tarball, the demo and the README's pipeline run",
  () => {
    const tarball = run(root, 'npm', 'pack', '--silent', '--pack-destination', scratch).trim().split('\n').at(-1)!
    installAndUse('from-tarball', join(scratch, tarball))
  },
  limit,
)

const app = join(scratch, 'from-tarball')
const installed = join(app, 'node_modules/it-harness')

test('no link of the installed manual is dead', () => assert.equal(deadLinks(installed), []))

test(
  'the declarations compile with no optional peer, but for the entry points that are built on one',
  () => {
    const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))
    const entries = Object.keys(exports).filter((entry) => !/otel|postgres|durable|mcp|acp|undici|json/.test(entry))
    writeFileSync(
      join(app, 'all.ts'),
      entries.map((entry) => `import '${entry.replace('.', 'it-harness')}'\n`).join(''),
    )
    run(app, 'npm', 'install', '--prefer-offline', '@types/node')
    const flags = ['--noEmit', '--strict', '--module', 'nodenext', '--types', 'node']
    const { stdout, status } = spawnSync(join(root, 'node_modules/.bin/tsc'), [...flags, 'all.ts'], { cwd: app })
    assert.equal([String(stdout), status], ['', 0])
  },
  limit,
)

test(
  'the tutorial and the guides run as they are printed',
  () => {
    run(app, 'npm', 'install', '--prefer-offline', 'tsx')
    const pages = pagesIn(installed).filter((page) => commandsOf(page).length > 0)
    assert.ok(pages.includes(join(installed, 'docs/tutorial.md')))
    for (const page of pages) {
      for (const { file, code } of blocksOf(page)) if (file) writeFileSync(join(app, file), code)
      for (const { command, output } of commandsOf(page)) {
        const printed = run(app, 'sh', '-ec', command)
        if (output !== undefined) assert.fixture(printed, output, `${basename(page)}: ${command}`)
      }
    }
  },
  limit,
)

test('from a git URL, the demo and the pipeline run too', () => installAndUse('from-git', `git+file://${root}`), limit)

test.after(() => rmSync(scratch, { recursive: true, force: true }))
test.run()
