/** `run.ts [part of a path]...` runs the `*.server.ts` tests against real inference servers, which it starts. */
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { withServers, type Addresses } from './servers.ts'

const interrupted = new AbortController()
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interrupted.abort())

async function runTests(addresses: Addresses): Promise<number> {
  const runner = fileURLToPath(new URL('../support/run.ts', import.meta.url))
  const args = ['--import', 'tsx', runner, '--suffix', '.server.ts', ...process.argv.slice(2)]
  const env = { ...process.env, TEST_SERVERS: JSON.stringify(addresses) }
  const [code] = await once(
    spawn(process.execPath, args, { env, stdio: 'inherit', signal: interrupted.signal }),
    'exit',
  )
  return code ?? 1
}

try {
  process.exitCode = await withServers(interrupted.signal, runTests)
} catch (thrown) {
  console.error((thrown as Error).message)
  process.exitCode = 1
}
