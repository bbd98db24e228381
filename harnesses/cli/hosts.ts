/** The commands that run until they are stopped. Each takes a module whose default export is its options. */
import { describeError } from 'it-harness'
import type { WorkerOptions } from 'it-harness/durable'
import type { ListenOptions, ServerOptions } from 'it-harness/serve'
import { existsSync } from 'node:fs'
import { resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { note, write } from './terminal.ts'
import { EXIT, parse, UsageError, wholeNumber } from './usage.ts'

export async function serve(args: string[]): Promise<number> {
  const { values: flags, positionals } = parse(args, { host: { type: 'string' }, port: { type: 'string' } }, 1)
  const port = wholeNumber(flags.port, '--port')
  const config = await loadConfig<ServerOptions & ListenOptions>(positionals[0])
  const server = (await import('it-harness/serve')).createServer(config)
  const { url } = await server.listen({ host: flags.host ?? config.host, port: port ?? config.port })
  const stopped = stopSignal()
  await write(`Serving ${Object.keys(config.agents).join(', ')} at ${url}/v1\n`)
  await stopped
  note('Finishing the runs in flight. Stop it again to cancel them.')
  void stopSignal().then(() => server.close({ graceMs: 0 }))
  await server.close()
  await closeAgents(config)
  return EXIT.ok
}

export async function worker(args: string[]): Promise<number> {
  const config = await loadConfig<WorkerOptions>(parse(args, {}, 1).positionals[0])
  const databaseUrl = process.env.DATABASE_URL || config.databaseUrl
  if (!databaseUrl) throw new UsageError('Set DATABASE_URL to the address of a PostgreSQL database')
  const { startWorker } = await import('it-harness/durable')
  const started = await startWorker({ ...config, databaseUrl })
  const stopped = stopSignal()
  await write(`Worker ${started.id} runs ${Object.keys(config.agents).join(', ')}\n`)
  await stopped
  await started.stop()
  await closeAgents(config)
  return EXIT.ok
}

async function loadConfig<Config>(path: string | undefined): Promise<Config> {
  if (path === undefined) throw new UsageError('Name a CONFIG: a module whose default export is { agents }')
  if (!existsSync(path)) throw new UsageError(`There is no file ${path}`)
  const loaded = (await import(pathToFileURL(resolve(path)).href).catch((thrown: unknown) => {
    throw new Error(`${path} did not load as a JavaScript module: ${describeError(thrown)}`)
  })) as { default?: { agents?: unknown } }
  if (!loaded.default?.agents) throw new UsageError(`${path} must have a default export with { agents }`)
  return loaded.default as Config
}

export function stopSignal(): Promise<void> {
  return new Promise((resolve) => {
    function stop(): void {
      process.off('SIGINT', stop).off('SIGTERM', stop)
      resolve()
    }
    process.on('SIGINT', stop).on('SIGTERM', stop)
  })
}

async function closeAgents({ agents }: { agents: object }): Promise<void> {
  await Promise.all(Object.values(agents).map(async (each: { close?(): Promise<void> }) => each.close?.()))
}
