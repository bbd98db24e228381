/** `run.ts [part of a path]...` runs the `*.pg.ts` tests on a server of its own. `--measure` prints the manual's figures. */
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { withServer } from './server.ts'

const args = process.argv.slice(2)
const [script, ...rest] = args.includes('--measure')
  ? ['measure.ts']
  : ['../support/run.ts', '--suffix', '.pg.ts', ...args]

const interrupted = new AbortController()
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interrupted.abort())

process.exitCode = await withServer(async () => {
  if (interrupted.signal.aborted) return 1
  const path = fileURLToPath(new URL(script!, import.meta.url))
  // In a process group of its own, so that no worker outlives the tests, not even a frozen one.
  const child = spawn(process.execPath, ['--import', 'tsx', path, ...rest], { stdio: 'inherit', detached: true })
  try {
    const [code] = await once(child, 'exit', { signal: interrupted.signal }).catch(() => [1])
    return code ?? 1
  } finally {
    try {
      process.kill(-child.pid!, 'SIGKILL')
    } catch {
      // They have all ended.
    }
  }
})
