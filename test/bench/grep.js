/**
 * The CPU of the `grep` tool beside that of `grep -r`, on a made-up source tree or on a directory of your own.
 * After `npx tsc -p .`: node test/bench/grep.js [DIRECTORY]
 */
import assert from 'node:assert'
import { execFileSync, spawnSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const FILES = 25_000
const FILES_IN_A_DIRECTORY = 10
const SAMPLES = 5
const PATTERNS = ['handleLogin', 'function\\s+handle\\w+']

function makeTree() {
  const root = mkdtempSync(join(tmpdir(), 'it-harness-bench-'))
  process.on('exit', () => rmSync(root, { recursive: true }))
  writeFileSync(join(root, '.gitignore'), 'node_modules/\n/dist\ncoverage/\n*.log\n.env*\n!.env.example\n')
  for (let index = 0; index < FILES; index++) {
    const folder = join(root, `package${index % 50}`, `module${Math.floor(index / 50 / FILES_IN_A_DIRECTORY)}`)
    const code = `export function step${index}(value) { return value + ${index} }\n`.repeat(10 + (index % 101))
    mkdirSync(folder, { recursive: true })
    writeFileSync(join(folder, `file${index}.js`), index % 999 ? code : `${code}function handleLogin() {}\n`)
  }
  return root
}

/** The first call in a new process. Its CPU is that of all threads, the start of the worker included. */
async function measureTool(root, pattern) {
  const { fileTools } = await import('../../dist/src/entries/tools.js')
  const grep = fileTools({ root }).find(({ name }) => name === 'grep')
  const before = process.cpuUsage()
  const output = await grep.execute({ pattern }, { signal: new AbortController().signal })
  const { user, system } = process.cpuUsage(before)
  return { ms: (user + system) / 1000, lines: output.match(/^.+?:\d+:/gm)?.length ?? 0 }
}

function measureGrep(root, pattern) {
  const script = 'TIMEFORMAT="%3U %3S"; time grep -rnIE -- "$1" "$0"'
  const { stdout, stderr } = spawnSync('bash', ['-c', script, root, pattern], { encoding: 'utf8' })
  const [user, system] = stderr.split(' ').map(Number)
  return { ms: (user + system) * 1000, lines: stdout.split('\n').length - 1 }
}

const [directory, onePattern] = process.argv.slice(2)
if (onePattern) console.log(JSON.stringify(await measureTool(directory, onePattern)))
else {
  const root = directory ?? makeTree()
  const median = (samples) => samples.map(({ ms }) => ms).sort((a, b) => a - b)[Math.floor(SAMPLES / 2)]
  for (const pattern of PATTERNS) {
    const [ours, theirs] = [[], []]
    for (let sample = 0; sample < SAMPLES; sample++) {
      theirs.push(measureGrep(root, pattern))
      ours.push(JSON.parse(execFileSync(process.execPath, [fileURLToPath(import.meta.url), root, pattern])))
    }
    if (!directory) assert.equal(ours[0].lines, theirs[0].lines)
    const ratio = median(ours) / median(theirs)
    const figures = `${median(ours).toFixed(0)} ms, grep -r ${median(theirs).toFixed(0)} ms`
    console.log(`${pattern}: ${figures}, ${ratio.toFixed(1)}× (${ratio <= 5 ? 'within' : 'MISSES'} 5×)`)
  }
}
