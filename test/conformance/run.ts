/** Runs the official suite's required client scenarios against `connectMcp`. Arguments choose the revisions. */
import { execFile, spawnSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { fileURLToPath } from 'node:url'
import PQueue from 'p-queue'
import { parse } from 'yaml'

const REVISIONS = ['2025-11-25', '2026-07-28']
const here = fileURLToPath(new URL('.', import.meta.url))
const suite = `${here}node_modules/@modelcontextprotocol/conformance`

function npm(cwd: string, ...args: string[]) {
  if (spawnSync('npm', args, { cwd, stdio: 'inherit' }).status !== 0) process.exit(1)
}

function passes(revision: string, scenario: string) {
  const client = ['client', '--command', 'node client.mjs', '--timeout', '300000']
  const args = [`${suite}/dist/index.js`, ...client, '--scenario', scenario, '--spec-version', revision]
  return new Promise<boolean>((resolve) => {
    execFile(process.execPath, args, { cwd: here, maxBuffer: 2 ** 26 }, (error, stdout, stderr) => {
      // A scenario that the suite skips exits with 0 too.
      const isPassed = !error && (stdout + stderr).includes('OVERALL: PASSED')
      console.log(isPassed ? `ok ${revision} ${scenario}` : `${stdout}${stderr}\nFAILED ${revision} ${scenario}`)
      resolve(isPassed)
    })
  })
}

if (Number.parseInt(process.versions.node) < 22) {
  console.error(`The MCP conformance suite needs Node 22 or later, and this is ${process.version}.`)
  process.exit(1)
}
if (!existsSync(suite)) npm(here, 'ci', '--ignore-scripts', '--no-audit', '--no-fund')
npm(`${here}../..`, 'run', '--silent', 'prepare') // Each client loads the built package, which starts sooner.

// With --requirements the suite starts all its clients at once, and shows none of their output when one fails.
const queue = new PQueue({ concurrency: 2 * availableParallelism() })
for (const revision of process.argv.length > 2 ? process.argv.slice(2) : REVISIONS) {
  const { client: required } = parse(readFileSync(`${suite}/requirements/${revision}.yaml`, 'utf8')) as {
    client: string[]
  }
  const results = await queue.addAll(required.map((scenario) => () => passes(revision, scenario)))
  console.log(`${revision}: ${results.filter(Boolean).length} of ${required.length} required scenarios pass`)
  if (results.includes(false)) process.exitCode = 1
}
