/** The CPU of the `grep` tool's first call, with the start of its worker, beside that of `grep -r`. */
import assert from 'node:assert'
import { spawnSync } from 'node:child_process'
import { fileTools } from 'it-harness/tools'
import { cpuOf, job, report } from '../measure.js'

const { root, pattern } = job
const script = 'TIMEFORMAT="%3U %3S"; time grep -rnIE -- "$1" "$0"'
const { stdout, stderr } = spawnSync('bash', ['--norc', '-c', script, root, pattern], { encoding: 'utf8' })
const [user, system] = stderr.split(' ').map(Number)

const grep = fileTools({ root }).find(({ name }) => name === 'grep')
let output
const toolMs = await cpuOf(
  async () => (output = await grep.execute({ pattern }, { signal: new AbortController().signal })),
)
assert.equal(output.match(/^.+?:\d+:/gm).length, stdout.split('\n').length - 1)
report({ toolMs, grepMs: (user + system) * 1000 })
