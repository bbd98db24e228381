/** `run.ts [--suffix .test.ts] [part of a path]...` runs the tests, in a few processes side by side. */
import { execFile } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { dirname, join, relative, sep } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import PQueue from 'p-queue'

const PROCESS_TIMEOUT_MS = 20 * 60_000

/**
 * The folders whose `*.test.ts` share a process, since loading the source costs more than most folders' tests.
 * The longest comes first. Any other folder, and any other kind of test, has a process for each folder.
 */
const GROUPS = [
  ['testing', 'trace'],
  ['docs', 'harnesses', 'package'],
  ['core', 'extensions', 'frames', 'guards', 'layers', 'stages', 'streams', 'tools'],
  ['acp', 'context', 'durable', 'sessions', 'storage', 'toolbox'],
  ['adapters', 'json', 'local', 'models', 'observe', 'realtime', 'serve'],
]

const root = fileURLToPath(new URL('..', import.meta.url))

const { values, positionals } = parseArgs({
  options: { suffix: { type: 'string', default: '.test.ts' } },
  allowPositionals: true,
})

function filesIn(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name)
    return entry.isDirectory() ? (entry.name === 'node_modules' ? [] : filesIn(path)) : [path]
  })
}

const isQuick = values.suffix === '.test.ts'

function groupOf(file: string): string {
  const folder = relative(root, dirname(file))
  const group = isQuick ? GROUPS.find((each) => each.includes(folder.split(sep)[0]!)) : undefined
  return group?.join() ?? folder
}

const groups = new Map<string, string[]>(GROUPS.map((group) => [group.join(), []]))
for (const file of filesIn(root).sort()) {
  const isChosen = positionals.length === 0 || positionals.some((part) => file.includes(part))
  if (isChosen && file.endsWith(values.suffix)) groups.set(groupOf(file), [...(groups.get(groupOf(file)) ?? []), file])
}
const batches = [...groups.values()].filter((files) => files.length > 0)

let passed = 0
let failed = 0

function runBatch(files: string[]) {
  const name = [...new Set(files.map((file) => relative(root, dirname(file))))].join(', ')
  const args = ['--expose-gc', '--import', 'tsx', fileURLToPath(new URL('run-files.ts', import.meta.url)), ...files]
  return new Promise<void>((resolve) => {
    const options = { timeout: PROCESS_TIMEOUT_MS, killSignal: 'SIGKILL', maxBuffer: 2 ** 26 } as const
    execFile(process.execPath, args, options, (error, stdout, stderr) => {
      const [line = '', good = '0', all = '0'] = /^counts: (\d+) of (\d+)$/m.exec(stdout) ?? []
      passed += Number(good)
      if (error || !line) failed += Math.max(1, Number(all) - Number(good))
      console.log(error ? stdout + stderr : `ok ${name} (${good})`)
      if (error?.killed) console.log(`${name} hung`)
      resolve()
    })
  })
}

// The quick tests spend much of their time waiting, so several processes share a core.
const concurrency = availableParallelism() * (isQuick ? 3 : 1)
await new PQueue({ concurrency }).addAll(batches.map((files) => () => runBatch(files)))
if (batches.length === 0) console.error('No test file matches')
console.log(`${passed} passed, ${failed} failed`)
process.exitCode = failed > 0 || passed === 0 ? 1 : 0
