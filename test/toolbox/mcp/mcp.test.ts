import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import type { ContentBlock } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { fakeClock, scripted } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { isAlive, lineIn, rejection, scratch, until } from '../../tools/support/helpers.ts'
import { closeAll, connect, fixture, node, path } from './support.ts'

const test = suite('mcp')

const real = (name: string, ...args: string[]) =>
  node(path(`../../../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args)

test.afterEach(closeAll)

test('the real servers give text, images, errors, resources and progress', async () => {
  process.env.SOME_PROVIDER_API_KEY = 'not-a-key'
  const root = scratch({ 'a.txt': 'From a file' })
  const { mcp, ok, fails, warnings } = await connect({
    mcpServers: { all: real('everything'), fs: real('filesystem', root) },
  })
  assert.is(await ok('all__echo', { message: 'hi' }), 'Echo: hi')
  assert.is(await ok('fs__read_text_file', { path: join(root, 'a.txt') }), 'From a file')
  assert.match(await fails('fs__read_text_file', { path: join(root, 'missing') }), 'ENOENT')
  assert.match(await fails('all__echo', { message: 1 }), 'message')
  assert.not.match(await ok('all__get-env'), 'not-a-key')
  assert.match(await ok('all__get-resource-links'), '[Resource ')
  assert.match(await ok('all__get-resource-reference', { resourceType: 'Blob' }), '[Resource ')
  const [listed] = (await ok('all__list_resources', { contains: 'ARCHITECTURE' })).split('\n')
  assert.match(await ok('all__read_resource', { uri: JSON.parse(listed!).uri }), /^\[Resource .*\n# /)
  assert.match(mcp.system as string, /^The MCP server all, /)
  assert.is(mcp.tools.find(({ name }) => name === 'fs__write_file')!.annotations!.destructiveHint, true)
  const blocks = (await ok('all__get-tiny-image')) as unknown as ContentBlock[]
  assert.ok(
    blocks.some(
      (block) => block.type === 'image' && block.mediaType === 'image/png' && block.data!.startsWith('iVBOR'),
    ),
  )

  const calls = [{ name: 'all__trigger-long-running-operation', input: { duration: 60, steps: 600 } }]
  const run = agent({ model: scripted({ calls }), extensions: [mcp] }).run('Go.')
  for await (const frame of run) if (frame.type === 'EVENT' && frame.content.name === 'progress') run.cancel()
  assert.equal([(await run).reason, warnings], ['aborted', []])
})

test('pages are followed, and every tool gets a valid name of its own', async () => {
  const { names, ok, warnings } = await connect({ 'my server': fixture('paged'), my_server: fixture('plain') })
  assert.equal([new Set(names).size, names.filter((name) => !/^[\w-]{1,64}$/.test(name)), warnings], [8, [], []])
  assert.is(await ok('my_server__a_b', { n: 1 }), 'paged a.b {"n":1}')
  assert.is(await ok(names[2]!), 'paged a_b {}')
  assert.is(await ok(names[7]!), 'plain echo {}')
})

test('a bad schema costs only its tool', async () => {
  const { names, warnings } = await connect({ s: fixture('schemas') })
  assert.equal(names, ['s__python', 's__recursive', 's__tuple', 's__empty'])
  assert.equal(
    warnings.map((each) => /"(\w*)" of MCP server s /.exec(each)![1]),
    ['empty', 'typo', 'dangling', 'scalar', 'null', ''],
  )
})

test('a server that cannot be used costs only itself, and its keys are not quoted', async () => {
  const causes = {
    missing: [{ command: join(scratch(), 'missing') }, /ENOENT/],
    broken: [fixture('broken', { TOKEN: 'a-long-secret' }), /Bad token \[hidden\] \[2J/],
    cycle: [fixture('cycle'), /repeats a cursor/],
    unset: [{ command: '${NOT_SET_ANYWHERE}' }, /NOT_SET_ANYWHERE, which is not set/],
    old: [{ type: 'sse', url: 'x' }, /"sse"/],
    empty: [{}, /"command" or a "url"/],
  } as const
  const servers = Object.fromEntries(Object.entries(causes).map(([name, [entry]]) => [name, entry]))
  const { names, warnings } = await connect({
    ...servers,
    off: { command: 'x', disabled: true },
    good: fixture('plain'),
  })
  assert.equal([names, warnings.length], [['good__echo'], 6])
  for (const [name, [, cause]] of Object.entries(causes)) {
    assert.match(
      warnings.find((each) => each.startsWith(`MCP server ${name} `))!,
      cause,
    )
  }
})

test('a cancel reaches the server, and a crash is named and costs only its call', async () => {
  const NOTES = join(scratch(), 'notes')
  const { mcp, ok, fails, warnings } = await connect({ s: fixture('paged', { NOTES }) })
  const run = agent({ model: scripted({ calls: [{ name: 's__wait' }] }), extensions: [mcp] }).run('Go.')
  await Promise.all([run, lineIn(NOTES).then(() => run.cancel())])
  await until(async () => (await lineIn(NOTES)) === 'waiting\ncancelled')
  await ok('s__echo')
  assert.match(await fails('s__crash'), /^MCP server s:.*may have run/)
  await ok('s__echo')
  assert.match(warnings.join(), /^MCP server s has stopped/)
})

test('on stdio, a server of the newer revision works, and a large result costs only its call', async () => {
  const { all, warnings } = await connect({ s: fixture('modern') }, { maxResultBytes: 100_000 })
  const results = await all(...['x'.repeat(300_000), 'y'].map((words) => ({ name: 's__echo', input: { words } })))
  assert.match(results[0]!.output as string, 'larger than the limit of 100000 bytes')
  assert.equal([results[1]!.output, warnings], ['modern echo {"words":"y"}', []])
})

test('closing ends a server that ignores it, below a wrapper', async () => {
  const NOTES = join(scratch(), 'notes')
  const { command, args } = fixture('stubborn')
  const { mcp, warnings } = await connect({
    s: { command: 'sh', args: ['-c', '"$@"; true', 'sh', command, ...args], env: { NOTES } },
  })
  const pid = await lineIn(NOTES)
  assert.ok(isAlive(pid))
  await mcp.close()
  assert.equal([isAlive(pid), warnings], [false, []])
})

test('a silent server is ended at the deadline, or on a cancel', async () => {
  const [late, cancelled] = [join(scratch(), 'notes'), join(scratch(), 'notes')]
  const [clock, controller] = [fakeClock(), new AbortController()]
  const timed = connect({ s: fixture('silent', { NOTES: late }) }, { clock })
  const stopped = rejection(connect({ s: fixture('silent', { NOTES: cancelled }) }, { signal: controller.signal }))
  const pids = [await lineIn(late), await lineIn(cancelled)]
  controller.abort(new Error('Enough'))
  await clock.advance(30_000)
  assert.match((await timed).warnings[0]!, 'not ready after 30000 ms')
  assert.equal([await stopped, pids.filter(isAlive)], ['Enough', []])
})

test('streamable HTTP sends its headers and cancels, and ends its session', async () => {
  const heard: string[] = []
  const results: Record<string, object> = {
    initialize: { protocolVersion: '2025-11-25', capabilities: { tools: {} }, serverInfo: { name: 'h', version: '1' } },
    'tools/list': { tools: ['data', 'wait'].map((name) => ({ name, inputSchema: { type: 'object' } })) },
    data: { content: [], structuredContent: { a: 1 } },
  }
  const server = createServer(async (request, response) => {
    const { authorization } = request.headers
    if (authorization !== 'Bearer right-token') return response.writeHead(403).end(`Not ${authorization}`)
    const { id, method, params } =
      request.method === 'POST' ? ((await json(request)) as any) : ({ method: request.method } as any)
    const what = params?.name ?? method
    heard.push(what)
    if (id === undefined) return response.writeHead(method === 'GET' ? 405 : 202).end()
    if (what === 'wait') return
    if (!results[what]) return response.writeHead(400).end()
    response.writeHead(200, { 'content-type': 'application/json', 'mcp-session-id': 'one' })
    response.end(JSON.stringify({ jsonrpc: '2.0', id, result: results[what] }))
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  try {
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`
    const at = (token: string) => ({ type: 'http', url, headers: { Authorization: `Bearer ${token}` } })
    const { mcp, ok, warnings } = await connect({
      h: at('${NOT_SET_ANYWHERE:-right-token}'),
      denied: at('wrong-token'),
    })
    assert.match(warnings.join(), /denied.*403/)
    assert.not.match(warnings.join(), 'wrong-token')
    assert.is(await ok('h__data'), '{"a":1}')
    const run = agent({ model: scripted({ calls: [{ name: 'h__wait' }] }), extensions: [mcp] }).run('Go.')
    await Promise.all([run, until(() => heard.includes('wait')).then(() => run.cancel())])
    await until(() => heard.includes('notifications/cancelled'))
    await mcp.close()
    await until(() => heard.includes('DELETE'))
  } finally {
    server.close().closeAllConnections()
  }
})

test('a file loads with a BOM and CRLF, and a bad one names the cause', async () => {
  const text = JSON.stringify({ mcpServers: { s: fixture('plain') } }, null, 2)
  const root = scratch({
    good: `\uFEFF${text.replaceAll('\n', '\r\n')}`,
    bad: '{"TOKEN": secret-words}',
    other: '{"a":1}',
  })
  assert.equal((await connect(join(root, 'good'))).names, ['s__echo'])
  const problem = await rejection(connect(join(root, 'bad')))
  assert.match(problem, 'bad is not JSON')
  assert.not.match(problem, 'secret')
  assert.match(await rejection(connect(join(root, 'other'))), '"mcpServers"')
  assert.match(await rejection(connect(join(root, 'missing'))), 'ENOENT')
})

test.run()
