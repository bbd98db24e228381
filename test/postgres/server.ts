/** A throwaway PostgreSQL on loopback. run.ts owns it, and the tests find it in the environment. */
import { execFile, execFileSync, spawn } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { appendFileSync, chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { createServer, type AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { promisify } from 'node:util'
import pg from 'pg'

const DEBIAN = '/usr/lib/postgresql'

function binary(name: string) {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).sort((a, b) => Number(b) - Number(a)) : []
  return versions.map((version) => join(DEBIAN, version, 'bin', name)).find(existsSync) ?? name
}

/** PostgreSQL refuses to run as root. */
function account() {
  if (process.getuid?.() !== 0) return undefined
  const id = (flag: string) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }))
  return { uid: id('-u'), gid: id('-g') }
}

function setting(name: 'TEST_POSTGRES_FOLDER' | 'TEST_POSTGRES_URL') {
  const value = process.env[name]
  if (!value) throw new Error('These tests run with: npm run test:postgres')
  return value
}

async function run(name: string, ...args: string[]) {
  const cwd = setting('TEST_POSTGRES_FOLDER')
  await promisify(execFile)(binary(name), ['-D', 'data', ...args], { cwd, ...account() }).catch((thrown) => {
    throw thrown.code === 'ENOENT' ? new Error(`${name} was not found. Install PostgreSQL 14 or later.`) : thrown
  })
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address() as AddressInfo
  await once(server.close(), 'close')
  return port
}

export const startServer = () => run('pg_ctl', '-w', '-l', 'log', 'start')
/** `immediate` is a crash: the next start recovers from the log. */
export const stopServer = (mode: 'fast' | 'immediate') => run('pg_ctl', '-w', '-m', mode, 'stop')

export async function withServer<T>(work: () => Promise<T>) {
  const folder = (process.env.TEST_POSTGRES_FOLDER = mkdtempSync(join(tmpdir(), 'it-harness-postgres-')))
  try {
    const password = randomBytes(12).toString('hex')
    writeFileSync(join(folder, 'password'), password, { mode: 0o600 })
    const owner = account()
    if (owner) for (const path of [folder, join(folder, 'password')]) chownSync(path, owner.uid, owner.gid)
    await run(
      'initdb',
      '-U',
      'test',
      '--pwfile=password',
      '-A',
      'scram-sha-256',
      '-E',
      'UTF8',
      '--no-locale',
      '--no-sync',
    )
    const port = await freePort()
    const settings = [`port = ${port}`, `listen_addresses = '127.0.0.1'`, `unix_socket_directories = ''`]
    appendFileSync(join(folder, 'data', 'postgresql.conf'), `${settings.join('\n')}\n`)
    process.env.TEST_POSTGRES_URL = `postgres://test:${password}@127.0.0.1:${port}`
    await startServer()
    return await work()
  } finally {
    await stopServer('immediate').catch(() => {})
    rmSync(folder, { recursive: true, force: true })
  }
}

export async function sql(connectionString: string, text: string, values?: unknown[]) {
  const client = new pg.Client({ connectionString }).on('error', () => {})
  await client.connect()
  try {
    return (await client.query(text, values)).rows
  } finally {
    await client.end()
  }
}

/** The URL of a new, empty database. */
export async function createDatabase() {
  const name = `test_${randomBytes(6).toString('hex')}`
  await sql(`${setting('TEST_POSTGRES_URL')}/postgres`, `CREATE DATABASE ${name}`)
  return `${setting('TEST_POSTGRES_URL')}/${name}`
}

/** A file that goes away with the server. */
export function scratchFile() {
  return join(setting('TEST_POSTGRES_FOLDER'), randomBytes(6).toString('hex'))
}

/** PgBouncer with its default settings, in front of one database. Gives the URL through it. */
export async function startBouncer(databaseUrl: string) {
  const url = new URL(databaseUrl)
  const [users, config, port] = [scratchFile(), scratchFile(), await freePort()]
  writeFileSync(users, `"${url.username}" "${url.password}"\n`)
  const settings = ['listen_addr = 127.0.0.1', `listen_port = ${port}`, 'unix_socket_dir =', `auth_file = ${users}`]
  writeFileSync(
    config,
    ['[databases]', `* = host=127.0.0.1 port=${url.port}`, '[pgbouncer]', ...settings, ''].join('\n'),
  )
  const program = existsSync('/usr/sbin/pgbouncer') ? '/usr/sbin/pgbouncer' : 'pgbouncer'
  const child = spawn(program, [config], { stdio: ['ignore', 'ignore', 'pipe'], ...account() })
  await new Promise((resolve, reject) => {
    child.on('error', reject).on('exit', () => reject(new Error('PgBouncer did not start')))
    child.stderr.on('data', (line) => String(line).includes('process up') && resolve(undefined))
  })
  url.port = String(port)
  return { url: url.href, stop: () => (child.kill('SIGKILL'), once(child, 'exit')) }
}
