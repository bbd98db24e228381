import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import type { ContentBlock } from 'it-harness'
import { connectMcp } from 'it-harness/mcp'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { caller } from '../../tools/support/helpers.ts'

const test = suite('mcp: whole processes')

const asModule = (source: string) => `data:text/javascript,${encodeURIComponent(source)}`

/** The server has no setting for its address, and would take every interface. */
const ON_LOOPBACK = asModule(`import { Server } from 'node:net'
const { listen } = Server.prototype
Server.prototype.listen = function () {
  return listen.call(this, Number(process.env.PORT), '127.0.0.1', () => process.send(this.address().port))
}`)

test('the real server works over streamable HTTP, and again after a restart', async () => {
  const program = new URL(
    '../../../node_modules/@modelcontextprotocol/server-everything/dist/index.js',
    import.meta.url,
  )
  const args = ['--import', ON_LOOPBACK, fileURLToPath(program), 'streamableHttp']
  const start = (port: number) =>
    spawn(process.execPath, args, { env: { PORT: String(port) }, stdio: ['ignore', 'ignore', 'ignore', 'ipc'] })
  let server = start(0)
  try {
    const [port] = await once(server, 'message')
    const mcp = await connectMcp({ all: { url: `http://127.0.0.1:${port}/mcp` } })
    const { ok, fails } = caller({ extensions: [mcp] })
    assert.is(await ok('all__echo', { message: 'hi' }), 'Echo: hi')
    assert.ok(((await ok('all__get-tiny-image')) as unknown as ContentBlock[]).some(({ type }) => type === 'image'))
    server.kill('SIGKILL')
    await once(server, 'exit')
    assert.match(await fails('all__echo', { message: 'hi' }), 'MCP server all:')
    await once((server = start(port)), 'message')
    assert.is(await ok('all__echo', { message: 'again' }), 'Echo: again')
    await mcp.close()
  } finally {
    server.kill('SIGKILL')
  }
})

test('without the client the entry point loads, and connecting gives the install command', async () => {
  const hooks = asModule(`export const resolve = (name, context, next) =>
    next(name.replace('@modelcontextprotocol/client', 'not-installed'), context)`)
  const source = `(await import('node:module')).register(${JSON.stringify(hooks)})
    const { connectMcp } = await import('it-harness/mcp')
    await connectMcp({}).catch(({ message }) => console.log(message))`
  const { stdout } = await promisify(execFile)(process.execPath, [
    '--import',
    'tsx',
    '--input-type=module',
    '-e',
    source,
  ])
  assert.match(stdout, 'npm install @modelcontextprotocol/client')
})

test.run()
