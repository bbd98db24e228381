/** `run.ts [--suffix .test.ts] [part of a path]...` runs the tests, with one process for each folder. */
import { execFile } from 'node:child_process'
import { readdirSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { parseArgs } from 'node:util'
import PQueue from 'p-queue'

const FOLDER_TIMEOUT_MS = 20 * 60_000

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

const folders = new Map<string, string[]>()
for (const file of filesIn(fileURLToPath(new URL('..', import.meta.url))).sort()) {
  const isChosen = positionals.length === 0 || positionals.some((part) => file.includes(part))
  if (isChosen && file.endsWith(values.suffix))
    folders.set(dirname(file), [...(folders.get(dirname(file)) ?? []), file])
}

let passed = 0
let failed = 0

function runFolder(files: string[]) {
  const args = ['--expose-gc', '--import', 'tsx', fileURLToPath(new URL('run-files.ts', import.meta.url)), ...files]
  return new Promise<void>((resolve) => {
    const options = { timeout: FOLDER_TIMEOUT_MS, killSignal: 'SIGKILL', maxBuffer: 2 ** 26 } as const
    execFile(process.execPath, args, options, (error, stdout, stderr) => {
      const [line = '', good = '0', all = '0'] = /^counts: (\d+) of (\d+)$/m.exec(stdout) ?? []
      passed += Number(good)
      if (error || !line) failed += Math.max(1, Number(all) - Number(good))
      console.log(error ? stdout + stderr : `ok ${dirname(files[0]!)} (${good})`)
      if (error?.killed) console.log(`${dirname(files[0]!)} hung`)
      resolve()
    })
  })
}

await new PQueue({ concurrency: availableParallelism() }).addAll(
  [...folders.values()].map((each) => () => runFolder(each)),
)
if (folders.size === 0) console.error('No test file matches')
console.log(`${passed} passed, ${failed} failed`)
process.exitCode = failed > 0 || passed === 0 ? 1 : 0
