/** Real programs on the other side. Each scenario runs in a network namespace that has only a loopback. */
import { execFile, execFileSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import * as assert from 'uvu/assert'
import { built } from '../support/built.ts'
import { suite } from '../support/suite.ts'

const test = suite('ACP with real programs')
const real = new URL('real/', import.meta.url)

if (!existsSync(new URL('node_modules/.package-lock.json', real))) {
  execFileSync('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd: fileURLToPath(real) })
}

async function runOffline(scenario: string, ...args: string[]) {
  const node = [process.execPath, '--import', 'tsx', fileURLToPath(new URL(scenario, real)), ...args]
  const offline = ['--map-root-user', '--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...node]
  const { stdout } = await promisify(execFile)('unshare', offline, { timeout: 200_000 })
  assert.is(stdout, 'Passed\n')
}

const LIMIT = { timeoutMs: 240_000 }

test('Gemini CLI answers, remembers, asks, and obeys a cancel', () => runOffline('gemini.ts'), LIMIT)

test('acpx drives `it-harness acp`', () => runOffline('acpx.ts', built('harnesses/cli/main.ts')), LIMIT)

test.run()
