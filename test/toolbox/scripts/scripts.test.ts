import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { collect, reset, step, text, end, tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { fakeClock, scripted } from 'it-harness/testing'
import { runScript, scriptLayer, scriptStage, scriptTool } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { caller, isAlive, lineIn, rejection, resultsOf, scratch } from '../../tools/support/helpers.ts'

const test = suite('scripts')

const sh = (source: string, rest: object = {}) => ({ command: 'sh', args: ['-c', source], ...rest })

test('input and arguments arrive as they are, with no shell between', async () => {
  const cwd = scratch()
  const words = '$(touch made) `touch made`; "é"'
  assert.equal(await runScript({ command: 'cat', cwd }, { words }), { words })
  assert.is(await runScript({ command: 'printf', args: ['%s', words], cwd }, null), words)
  assert.not(existsSync(join(cwd, 'made')))
})

test('stdout is a value, text or nothing', async () => {
  assert.equal(await runScript(sh(String.raw`printf '\357\273\277{"a":1}\r\n'`), 0), { a: 1 })
  assert.is(await runScript(sh('echo 12345678901234567890'), 0), '12345678901234567890\n')
  assert.is(await runScript(sh('true'), 'unread'.repeat(200_000)), undefined)
})

test('output that is not UTF-8 is an error, which says that the script ran', async () => {
  assert.match(await rejection(runScript(sh(String.raw`printf 'caf\351'`), 0)), /ran and succeeded.* not UTF-8/)
})

const print = (words: string) => ({ command: 'printf', args: ['%s', words] })

test('the model reads what a script wrote', async () => {
  const written = [
    ['2.50\n', '7e3', '-0', '1e999', '"quoted"', ' \n', '[0.1234567890123456789012]', '{"price":9.90}'],
    ['{"id":9007199254740993}', '{"a":1,"a":2}', '{"b":1,"10":2,"9":3}', '{\n    "indented": true\n}\n'],
  ].flat()
  const tools = written.map((words, index) => scriptTool({ name: `print${index}`, ...print(words) }))
  const results = await caller({ tools }).all(...tools.map(({ name }) => ({ name })))
  assert.equal(
    tools.map(({ name }) => results.find((each) => each.name === name)!.output),
    written,
  )
})

test('plain JSON is still a value for hooks, and content blocks are still attachments', async () => {
  const context = { signal: new AbortController().signal } as never
  const output = (words: string) => scriptTool({ name: 'print', ...print(words) }).execute!({}, context)
  assert.equal(await output('{"city": "Z\\u00fcrich", "degrees": [1.5, -2]}\n'), { city: 'Zürich', degrees: [1.5, -2] })
  const blocks = [{ type: 'image', mediaType: 'image/png', data: 'AAAA' }]
  assert.equal(await output(JSON.stringify(blocks, null, 2)), blocks)
})

test('code gets a value unless that would lose something', async () => {
  assert.equal(await runScript(print('{\n"a": 1.0, "b": 2.5e-7}'), 0), { a: 1, b: 2.5e-7 })
  for (const words of ['3.10', '[1e-999]', '{"a":{"b":1,"b":1}}']) assert.is(await runScript(print(words), 0), words)
})

test('input that JSON cannot hold keeps its meaning, or is refused by name', async () => {
  const echoed = await runScript({ command: 'cat' }, { ratio: NaN, tags: new Set('a') })
  assert.equal(echoed, { ratio: 'NaN', tags: ['a'] })
  assert.match(await rejection(runScript({ command: 'cat' }, { id: 1n })), '"id" is a bigint')
  assert.match(await rejection(runScript({ command: 'cat' }, { later: Promise.resolve() })), '"later" is a Promise')
})

test('a layer or a stage refuses an answer that it could only read in part', async () => {
  const model = scripted(() => 'Hi.')
  const layers = [scriptLayer(print('{"params":{"metadata":{"order":12345678901234567891}}}'))]
  assert.match((await agent({ model, layers }).run('Go.')).error!.message, '12345678901234567891 would lose digits')
  const stages = [scriptStage(print('{"text":"a","text":"b"}'))]
  assert.match((await agent({ model, stages }).run('Go.')).error!.message, 'a key stands twice')
})

test('a failure reaches the model with its cause', async () => {
  const tools = [
    scriptTool({ name: 'fail', ...sh('echo out; echo err >&2; exit 3') }),
    scriptTool({ name: 'missing', command: join(scratch(), 'missing') }),
    scriptTool({ name: 'flood', command: 'yes' }),
  ]
  const { fails } = caller({ tools })
  assert.is(await fails('fail'), 'sh exited with code 3.\nstdout:\nout\nstderr:\nerr')
  assert.match(await fails('missing'), /could not start.*ENOENT/)
  assert.match(await fails('flood'), 'more than 1048576 bytes')
  assert.throws(() => scriptTool({ name: 'bad', command: '' }), /needs a command/)
})

test('keys are in the environment only when asked for', async () => {
  process.env.SOME_PROVIDER_API_KEY = 'not-a-key'
  const source = 'echo "[$SOME_PROVIDER_API_KEY]$PATH"'
  assert.is(await runScript(sh(source), 0), `[]${process.env.PATH}\n`)
  assert.match((await runScript(sh(source, { env: process.env }), 0)) as string, '[not-a-key]')
  delete process.env.SOME_PROVIDER_API_KEY
})

/** A shell that ignores SIGTERM, a child, an orphan, and a grandchild in a process group of its own. */
const TREE = `trap '' TERM; sleep 60 & a=$!; b=$(sleep 60 >/dev/null & echo $!)
"$0" -e 'const { pid } = child_process.spawn("sleep", ["60"], { detached: true })
fs.writeFileSync("pids", [...process.argv.slice(1), process.pid, pid].join(" ") + "\\n")' $$ $a $b`

test('a cancel ends the whole process tree', async () => {
  const cwd = scratch()
  const tree = { command: 'sh', args: ['-c', TREE, process.execPath], cwd }
  const controller = new AbortController()
  const running = rejection(runScript(tree, 0, controller.signal))
  const pids = (await lineIn(join(cwd, 'pids'))).split(' ')
  assert.is(pids.filter(isAlive).length, 5)
  controller.abort(new Error('Enough'))
  assert.equal([await running, pids.filter(isAlive)], ['Enough', []])
})

test('the deadline ends a script, and reports what it wrote', async () => {
  const [cwd, clock] = [scratch(), fakeClock()]
  const slow = scriptTool({ name: 'slow', ...sh('echo started; echo $$ > pid; sleep 60', { cwd, clock }) })
  const result = agent({ model: scripted({ calls: [{ name: 'slow' }] }, 'Done.'), tools: [slow] })
    .run('Go.')
    .then(resultsOf)
  const pid = await lineIn(join(cwd, 'pid'))
  await clock.advance(60_000)
  assert.is((await result)[0]!.output, 'sh timed out after 60000 ms.\nstdout:\nstarted')
  assert.not(isAlive(pid))
})

test('what a script leaves running neither holds its result back nor lives on', async () => {
  const pid = await runScript(sh('sleep 60 & echo $!'), 0)
  assert.type(pid, 'number')
  assert.not(isAlive(pid as number))
})

test('a layer changes the request, or refuses it', async () => {
  const model = scripted(() => 'Hi.')
  const run = (source: string) => agent({ model, layers: [scriptLayer(sh(source))] }).run('cat')
  await run('sed s/cat/dog/')
  await run(`echo '{"params":{"maxTokens":5}}'`)
  assert.match(JSON.stringify(model.requests[0]!.messages), 'dog')
  assert.is(model.requests[1]!.params.maxTokens, 5)
  assert.match((await run('echo No. >&2; exit 1')).error!.message, 'No.')
  for (const said of ['false', 'words', '{"message":[]}', '{"messages":"x"}']) {
    assert.match((await run(`echo '${said}'`)).error!.message, 'must write nothing, or JSON')
  }
  assert.is(model.requests.length, 2)
})

test('a stage gives a script the whole text of a call, without what was retracted', async () => {
  const review = scriptStage(sh('sed s/cat/dog/'))
  const result = await collect(review([text('cat'), reset(), text('a c'), text('at'), step('end'), end()]))
  assert.equal([result.text, result.reason], ['a dog', 'end'])
})

test('when its script fails, a stage shows no text, runs no tool and keeps the usage', async () => {
  let runs = 0
  const tools = [tool({ name: 'act', inputSchema: {}, execute: () => runs++ })]
  const usage = { inputTokens: 3, outputTokens: 4 }
  const model = scripted({ text: 'Unchecked', calls: [{ name: 'act' }], usage })
  const result = await agent({ model, tools, stages: [scriptStage(sh('exit 1'))] }).run('Go.')
  assert.equal([result.text, result.error!.source, result.usage, runs], ['', 'script', usage, 0])
})

test.run()
