/** Starts llama-server and Ollama on the toy model: on loopback, offline, and with a throwaway home. */
import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, existsSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { createServer, type AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { promisify } from 'node:util'
import { toyModel } from './toy-model.ts'

export const WINDOW = 4096
const START_TIMEOUT_MS = 120_000

/** Where each server listens. `strict` is llama-server with a template that insists on alternating turns. */
export type Addresses = Record<'llama' | 'strict' | 'ollama', string>

const PROGRAMS = [
  { name: 'llama-server', variable: 'LLAMA_SERVER', from: 'llama.cpp=9222=cpu*' },
  { name: 'ollama', variable: 'OLLAMA', from: 'ollama=0.24.0=cpu*' },
]

/** The path of each program. Throws, with how to get it, for one that is missing. */
export function findPrograms(): string[] {
  const missing: string[] = []
  const paths = PROGRAMS.map(({ name, variable, from }) => {
    const stated = process.env[variable]
    const places = stated ? [stated] : (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name))
    const path = places.find((place) => existsSync(place))
    if (!path) {
      missing.push(
        stated
          ? `${variable} is ${stated}, which does not exist.`
          : `${name} is not on the PATH, and ${variable} is not set.`,
        `  micromamba create -y -p DIR -c conda-forge '${from}'`,
        `  export ${variable}=DIR/bin/${name}`,
      )
    }
    return resolve(path ?? '')
  })
  if (missing.length > 0) throw new Error(missing.join('\n'))
  return paths
}

async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'))
  await Promise.all(servers.map((server) => once(server, 'listening')))
  const ports = servers.map((server) => (server.address() as AddressInfo).port)
  await Promise.all(servers.map((server) => once(server.close(), 'close')))
  return ports
}

const template = (name: string) => readFileSync(new URL(`templates/${name}`, import.meta.url), 'utf8')

/** Runs `work` while the servers are up. They and their files are gone when it settles. */
export async function withServers<T>(signal: AbortSignal, work: (addresses: Addresses) => Promise<T>): Promise<T> {
  const [llamaServer, ollama] = findPrograms() as [string, string]
  const home = mkdtempSync(join(tmpdir(), 'it-harness-servers-'))
  const save = (name: string, content: string | Buffer) => (writeFileSync(join(home, name), content), join(home, name))
  const stops: (() => Promise<unknown>)[] = []

  async function start(program: string, args: string[], port: number, probe: string, variables = {}) {
    const logPath = join(home, `${port}.log`)
    const log = openSync(logPath, 'w')
    const env = { PATH: process.env.PATH, HOME: home, OMP_NUM_THREADS: '1', ...variables }
    // In a process group of its own, since Ollama starts a runner for the model.
    const child = spawn(program, args, { env, stdio: ['ignore', log, log], detached: true })
    closeSync(log)
    await once(child, 'spawn')
    const exited = once(child, 'exit')
    const isRunning = () => child.exitCode === null && child.signalCode === null
    stops.push(async () => isRunning() && process.kill(-child.pid!, 'SIGKILL') && exited)
    const url = `http://127.0.0.1:${port}`
    for (const deadline = Date.now() + START_TIMEOUT_MS; isRunning() && Date.now() < deadline;) {
      if ((await fetch(url + probe, { signal }).catch(() => undefined))?.ok) return url
      await sleep(100, undefined, { signal })
    }
    throw new Error(`${program} did not start:\n${readFileSync(logPath, 'utf8').slice(-3000)}`)
  }

  function startLlama(port: number, jinja: string) {
    const files = ['--model', join(home, 'toy.gguf'), '--chat-template-file', save(`${port}.jinja`, jinja)]
    const options = `--alias toy --host 127.0.0.1 --port ${port} --ctx-size ${WINDOW} --parallel 1 --threads 1 --temp 0`
    return start(
      llamaServer,
      [...files, ...options.split(' '), '--fit', 'off', '--offline', '--no-ui'],
      port,
      '/health',
    )
  }

  async function startOllama(port: number) {
    const env = { OLLAMA_HOST: `127.0.0.1:${port}`, OLLAMA_NO_CLOUD: '1', OLLAMA_CONTEXT_LENGTH: `${WINDOW}` }
    // Ollama 0.24 can hold a slot for good when its client hangs up on a fast reply, so each cancel needs a spare one.
    const url = await start(ollama, ['serve'], port, '/api/version', { ...env, OLLAMA_NUM_PARALLEL: '16' })
    const lines = ['FROM ./toy.gguf', `TEMPLATE """${template('turns.gotmpl')}"""`]
    const parameters = ['temperature 0', 'repeat_penalty 1', 'num_thread 1'].map((each) => `PARAMETER ${each}`)
    const modelfile = save('Modelfile', [...lines, ...parameters].join('\n'))
    await promisify(execFile)(ollama, ['create', 'toy', '--file', modelfile], { env: { ...env, HOME: home }, signal })
    return url
  }

  try {
    save('toy.gguf', toyModel())
    const ports = await freePorts(3)
    return await work({
      llama: await startLlama(ports[0]!, template('turns.jinja')),
      strict: await startLlama(ports[1]!, template('alternation.jinja') + template('turns.jinja')),
      ollama: await startOllama(ports[2]!),
    })
  } finally {
    await Promise.all(stops.map((stop) => stop()))
    rmSync(home, { recursive: true, force: true })
  }
}
