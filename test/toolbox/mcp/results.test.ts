import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { closeAll, connect, httpServer, plain, REVISIONS, says } from './support.ts'

const test = suite('mcp: results')
test.afterEach(closeAll)

/** Runs for both revisions and both kinds of reply. `reply` is a tool that answers with the JSON text that it is given. */
function everywhere(title: string, body: (it: Awaited<ReturnType<typeof replying>>) => Promise<void>) {
  test(title, async () => {
    for (const revision of REVISIONS) for (const streams of [false, true]) await body(await replying(revision, streams))
  })
}

async function replying(revision: string, streams: boolean) {
  const server = await httpServer({ reply: ({ params }) => params.arguments.json }, { revision, streams })
  const { all } = await connect({ s: { url: server.url } }, { maxResultBytes: 10_000 })
  return async (result: unknown) => {
    const json = typeof result === 'string' ? result : JSON.stringify(result)
    const [{ output, isError = false }] = (await all({ name: 's__reply', input: { json } })) as [any]
    return { output, isError }
  }
}

everywhere('structured content is shown, unless the text repeats it', async (reply) => {
  const cases = [
    [says('Found one.'), { a: 1 }, 'Found one.\n{"a":1}'],
    [says('{ "b": 2, "a": 1 }'), { a: 1, b: 2 }, '{ "b": 2, "a": 1 }'],
    [says('7'), { result: 7 }, '7'],
    [says('Some.'), [1, 2], 'Some.\n[1,2]'],
    [{}, { result: [] }, '{"result":[]}'],
  ] as const
  for (const [content, structuredContent, output] of cases) {
    assert.equal(await reply({ ...content, structuredContent }), { output, isError: false })
  }
})

everywhere('a number keeps its digits and its type', async (reply) => {
  const data = '{"id":9007199254740993,"text":"9007199254740993","far":1e999,"price":[1.10,null]}'
  assert.is((await reply(`{"content":[],"structuredContent":${data}}`)).output, data)
})

everywhere('a block of an unknown kind, or a broken one, is shown as JSON beside the others', async (reply) => {
  const content = [{ type: 'table', rows: [[1]] }, ...says('Known').content, { type: 'image', data: 'A'.repeat(2000) }]
  const { output, isError } = await reply({ content })
  assert.match(output, /\{"type":"table","rows":\[\[1\]\]\}\nKnown\n.*\n.*2000 characters of binary data, left out/)
  assert.is(isError, false)
})

everywhere('an answer that cannot be used fails its call at once, and no other', async (reply) => {
  const causes = [
    [says('é'.repeat(6000)), 'larger than the limit of 10000 bytes'],
    ['{"structuredContent":{"mean":NaN}}', 'not JSON'],
    ['null', 'no result'],
  ] as const
  for (const [result, cause] of causes) {
    const { output, isError } = await reply(result)
    assert.match(output, cause)
    assert.ok(isError)
  }
  assert.is((await reply(says('é'.repeat(4000)))).output, 'é'.repeat(4000))
})

test('digits go out as a number where the schema asks for one', async () => {
  const server = await httpServer({ find: ({ body }) => says(body) })
  const properties = {
    id: { type: 'integer', maximum: 2 ** 63 },
    ids: { type: 'array', items: { anyOf: [{ $ref: '#/$defs/id' }, { type: 'null' }] } },
    either: { type: ['integer', 'string'] },
  }
  server.tools = [{ name: 'find', inputSchema: { type: 'object', properties, $defs: { id: { type: 'integer' } } } }]
  const { ok } = await connect({ s: { url: server.url } })
  const id = '-9007199254740993'
  const sent = await ok('s__find', { id, ids: [id], either: id, other: id })
  assert.match(sent, `{"id":${id},"ids":[${id}],"either":"${id}","other":"${id}"}`)
})

for (const revision of REVISIONS) {
  test(`annotations, instructions and resources arrive, in ${revision}`, async () => {
    const blob = (mimeType: string, bytes: string) => ({ uri: 'a:1', mimeType, blob: btoa(bytes) })
    const server = await httpServer(
      {
        'resources/list': ({ params }) =>
          params.cursor
            ? { resources: [{ uri: 'a:2', name: 'two' }] }
            : { resources: [{ uri: 'a:1' }], nextCursor: 'x' },
        'resources/read': () => ({ contents: [blob('application/json', '{}'), blob('application/zip', '\0\0')] }),
      },
      { revision },
    )
    server.hello = { capabilities: { tools: {}, resources: {} }, instructions: 'Search first.' }
    server.tools = [plain('a', { title: 'A', annotations: { readOnlyHint: true, destructiveHint: 'false' } }), 7]
    const { mcp, ok, names, warnings } = await connect({ s: { url: server.url } })
    assert.equal([names, warnings.length], [['s__a', 's__list_resources', 's__read_resource'], 1])
    assert.equal(mcp.tools[0]!.annotations, { title: 'A', readOnlyHint: true })
    assert.match(mcp.system as string, /s__.*\n\nSearch first\.$/)
    assert.is(await ok('s__list_resources'), '{"uri":"a:1"}\n{"uri":"a:2","name":"two"}')
    assert.match(await ok('s__read_resource', { uri: 'a:1' }), /\n\{\}\n.*\n.*left out: 2 bytes of application\/zip$/)
    assert.equal((await connect({ s: { url: server.url } }, { resources: false })).names, ['s__a'])
  })
}

test.run()
