/** Runs the official suite's required client scenarios against `connectMcp`. Arguments choose the revisions. */
import { spawnSync } from 'node:child_process'
import { existsSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

const REVISIONS = ['2025-11-25', '2026-07-28']
const SUITE = 'node_modules/@modelcontextprotocol/conformance/dist/index.js'
const here = fileURLToPath(new URL('.', import.meta.url))

function run(command: string, args: string[], cwd = here) {
  return spawnSync(command, args, { cwd, stdio: 'inherit' }).status === 0
}

if (Number.parseInt(process.versions.node) < 22) {
  console.error(`The MCP conformance suite needs Node 22 or later, and this is ${process.version}.`)
  process.exit(1)
}
// The suite starts a client for each scenario, all at once. They load the built package, which starts sooner.
const isReady =
  (existsSync(here + SUITE) || run('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'])) &&
  run('npm', ['run', '--silent', 'prepare'], `${here}../..`)
if (!isReady) process.exit(1)

const chosen = process.argv.length > 2 ? process.argv.slice(2) : REVISIONS
const client = ['client', '--command', 'node client.mjs', '--timeout', '300000']
const failed = chosen.filter((revision) => !run(process.execPath, [SUITE, ...client, '--requirements', revision]))
if (failed.length > 0) console.error(`Not conformant: ${failed.join(', ')}`)
process.exitCode = failed.length > 0 ? 1 : 0
