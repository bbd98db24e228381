/** The packed package, with no optional peer, in other runtimes and under bundlers. Set RUNTIMES_APP to keep the folder. */
import { execFile, spawn } from 'node:child_process'
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { createInterface } from 'node:readline'
import type { Readable } from 'node:stream'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { textOf } from 'it-harness'
import * as assert from 'uvu/assert'
import { listen, type MockServer } from '../../src/testing/mock/listen.ts'
import { launchChromium } from '../trace/browser.ts'
import { entries } from '../support/entries.ts'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'

const test = suite('runtimes')
const LIMIT = { timeoutMs: 600_000 }
const here = fileURLToPath(new URL('.', import.meta.url))
const app = process.env.RUNTIMES_APP ?? mkdtempSync(join(tmpdir(), 'runtimes-'))
const env = {
  ...process.env,
  NEXT_TELEMETRY_DISABLED: '1',
  DO_NOT_TRACK: '1',
  DENO_NO_UPDATE_CHECK: '1',
  DENO_DIR: join(app, 'deno'),
}

const run = async (command: string, ...args: string[]) =>
  (await promisify(execFile)(command, args, { cwd: app, env, timeout: LIMIT.timeoutMs }).catch((thrown) =>
    assert.unreachable(thrown.message + thrown.stdout),
  ))!.stdout.trim()
const bin = (name: string) => join(app, 'node_modules/.bin', name)
const bundle = (file: string, platform: string, out: string, ...flags: string[]) =>
  run(bin('esbuild'), file, '--bundle', '--format=esm', `--platform=${platform}`, `--outfile=${out}`, ...flags)

/** These entry points load CommonJS libraries, for which esbuild needs the flags that the deployment guide gives. */
const HAS_COMMON_JS = /\/(serve|realtime|mcp|acp)$/
const FLAGS = [
  '--main-fields=module,main',
  `--banner:js=import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url);`,
]

/** No install script runs, so a program is found in the package for this platform. */
function program(scope: string, path: string) {
  const folder = join(app, 'node_modules', scope)
  return readdirSync(folder)
    .map((name) => join(folder, name, path))
    .find(existsSync)!
}

function write(path: string, text: string) {
  mkdirSync(dirname(join(app, path)), { recursive: true })
  writeFileSync(join(app, path), text)
}

const mock = mockProvider(({ messages }) => {
  const last = messages.at(-1)!
  if (last.role === 'tool') return { text: ['It is ', `${last.content[0]!.output as string} 🙂`] }
  if (textOf(last) === 'Fail.') return { error: { kind: 'invalid_request' } }
  return textOf(last) === 'Hang.' ? { text: 'Half', hang: true } : { calls: [{ name: 'add', input: { a: 2, b: 3 } }] }
})
const EXPECTED = [
  ...Array.from({ length: 3 }, () => ['It is 5 🙂', 'aborted', 'Half', 'invalid_request', 4, 2]),
  ['Half', 'stopped'],
]

/** The page and the provider share an origin. */
async function respond(url: string, init: RequestInit) {
  if (init.method === 'POST') return mock.fetch(url, init)
  const isScript = url.endsWith('/page.js')
  const body = isScript ? readFileSync(join(app, 'out/page.js')) : '<!doctype html><title>Agent</title>'
  return new Response(body, { headers: { 'content-type': isScript ? 'text/javascript' : 'text/html' } })
}

let server: MockServer

test(
  'the package installs beside them',
  async () => {
    server = await listen(respond as typeof fetch)
    const quiet = ['--prefer-offline', '--ignore-scripts', '--no-audit', '--no-fund']
    for (const name of ['package.json', 'package-lock.json']) copyFileSync(join(here, name), join(app, name))
    if (!existsSync(bin('next'))) await run('npm', 'ci', ...quiet)
    const tarball = (await run('npm', 'pack', '--silent', join(here, '../..'))).split('\n').at(-1)!
    rmSync(join(app, 'node_modules/it-harness'), { recursive: true, force: true })
    await run('npm', 'install', ...quiet, `./${tarball}`)
    write('scenario.js', `const MOCK_URL = '${server.url}'\n${readFileSync(join(here, 'scenario.js'), 'utf8')}`)
    write('main.js', `import { play } from './scenario.js'\nconsole.log(JSON.stringify(await play()))`)
    const { peerDependencies } = JSON.parse(readFileSync(join(here, '../../package.json'), 'utf8'))
    const present = Object.keys(peerDependencies).filter((name) => existsSync(join(app, 'node_modules', name)))
    assert.equal(present, ['@opentelemetry/api']) // Anthropic's SDK depends on it.
  },
  LIMIT,
)

test(
  'every entry point bundles as ESM and then loads, and those for the web bundle for a browser',
  async () => {
    const failures: string[] = []
    for (const { name, isForWeb } of entries) {
      write('entry.js', `export * from '${name}'`)
      for (const platform of isForWeb ? ['node', 'browser'] : ['node']) {
        await bundle('entry.js', platform, 'out/entry.js', ...(HAS_COMMON_JS.test(name) ? FLAGS : []))
          .then(() => run(process.execPath, 'out/entry.js'))
          .catch((thrown) => failures.push(`${name} for ${platform}: ${thrown.message.slice(0, 800)}`))
      }
    }
    assert.is(failures.join('\n'), '')
  },
  LIMIT,
)

test(
  'Bun runs an agent',
  async () => assert.equal(JSON.parse(await run(program('@oven', 'bin/bun'), '--no-install', 'main.js')), EXPECTED),
  LIMIT,
)

test(
  'Deno runs an agent',
  async () => {
    const printed = await run(program('@deno', 'deno'), 'run', '--allow-net=127.0.0.1', '--allow-env', 'main.js')
    assert.equal(JSON.parse(printed), EXPECTED)
  },
  LIMIT,
)

test(
  'Chromium runs an agent',
  async () => {
    await bundle('scenario.js', 'browser', 'out/page.js')
    const browser = await launchChromium()
    try {
      const page = await browser.newPage()
      await page.goto(server.url)
      assert.equal(await page.evaluate(`import('/page.js').then(({ play }) => play())`), EXPECTED)
    } finally {
      await browser.close()
    }
  },
  LIMIT,
)

test(
  'workerd runs an agent with no compatibility flag, in one request after another',
  async () => {
    write(
      'worker.js',
      `import { play } from './scenario.js'\nexport default { fetch: async () => Response.json(await play()) }`,
    )
    await bundle('worker.js', 'browser', 'out/worker.js')
    // A date before Node's modules came by default.
    write(
      'workerd.capnp',
      `using Workerd = import "/workerd/workerd.capnp";
      const config :Workerd.Config = (
        services = [
          (name = "main", worker = (modules = [(name = "main", esModule = embed "out/worker.js")], compatibilityDate = "2025-01-01")),
          (name = "internet", network = (allow = ["127.0.0.1/32"])),
        ],
        sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")],
      );`,
    )
    const child = spawn(program('@cloudflare', 'bin/workerd'), ['serve', 'workerd.capnp', '--control-fd=3'], {
      cwd: app,
      stdio: ['ignore', 'inherit', 'inherit', 'pipe'],
    })
    try {
      const { value } = await createInterface(child.stdio[3] as Readable)
        [Symbol.asyncIterator]()
        .next()
      assert.ok(value, 'workerd did not start')
      for (const _ of [1, 2])
        assert.equal(await (await fetch(`http://127.0.0.1:${JSON.parse(value).port}`)).json(), EXPECTED)
    } finally {
      child.kill('SIGKILL')
    }
  },
  LIMIT,
)

for (const bundler of ['turbopack', 'webpack']) {
  test(
    `next build passes with ${bundler}, and runs an agent with statistics in a route`,
    async () => {
      const route = `import { play } from '../../scenario.js'
        export const dynamic = 'force-static'
        export const GET = async () => Response.json(await play())`
      write('app/agent/route.js', route)
      rmSync(join(app, '.next'), { recursive: true, force: true })
      await run(bin('next'), 'build', `--${bundler}`)
      assert.equal(JSON.parse(readFileSync(join(app, '.next/server/app/agent.body'), 'utf8')), EXPECTED)
    },
    LIMIT,
  )
}

test.after(async () => {
  await server.close()
  if (!process.env.RUNTIMES_APP) rmSync(app, { recursive: true, force: true })
})
test.run()
