/** The mock, and the fresh process of each sample. */
import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'

export const SAMPLE_TIMEOUT_S = 60

const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url))

/** No key, proxy, tracing switch or Node option of the caller's reaches a contender. */
const env = { NODE_ENV: 'production' }

export async function startMock() {
  const child = spawn(process.execPath, [pathOf('mock/server.js')], { env, stdio: ['pipe', 'pipe', 'inherit'] })
  const [line] = await once(child.stdout, 'data')
  return { url: String(line).trim(), stop: () => child.stdin.end() }
}

/** The figures that a script prints, or nothing if it runs out of time. It throws if the script fails. */
export async function figuresFrom(script, job, { nodeOptions = [], timeoutS = SAMPLE_TIMEOUT_S } = {}) {
  const args = ['--expose-gc', ...nodeOptions, pathOf(script), JSON.stringify(job)]
  const options = { env, timeout: timeoutS * 1000, killSignal: 'SIGKILL' }
  try {
    return JSON.parse((await promisify(execFile)(process.execPath, args, options)).stdout)
  } catch (error) {
    if (!error.killed) throw error
  }
}

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b)
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2
}
