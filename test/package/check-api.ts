/** Compares the public declarations with api.txt. `--update` rewrites that file. */
import { spawnSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { readApi, type Declaration } from './api.ts'

const SNAPSHOT = 'test/package/api.txt'

const textsOf = (declarations: Declaration[]) => declarations.map(({ text }) => text)

const { entries, unnamed } = readApi()
const api = [
  ...entries.map(({ name, declarations }) => `## ${name}\n\n${textsOf(declarations).join('\n')}\n`),
  `## Constants that these types are derived from\n\n${textsOf(unnamed).sort().join('\n')}\n`,
].join('\n')

if (process.argv.includes('--update')) writeFileSync(SNAPSHOT, api)
else if (spawnSync('diff', ['-u', SNAPSHOT, '-'], { input: api, stdio: ['pipe', 'inherit', 'inherit'] }).status !== 0) {
  console.error('The public API has changed. If no program can break by it, run: npm run check:api -- --update')
  process.exitCode = 1
}
