import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node'
import { chain, event, keyPatterns, redact, subAgent, tool } from 'it-harness'
import { redaction } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { observe } from 'it-harness/observe'
import { tracing } from 'it-harness/otel'
import { fileSessions } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { inspect } from 'node:util'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('no secret anywhere')

const SECRET = `sk-${'QZ'.repeat(11)}`

/** Two turns of an agent whose model says the secret, split at `at`. It gives all that was left anywhere. */
async function leftovers(at, configure, leaky = 'nothing') {
  const pieces = [`It is ${SECRET.slice(0, at)}`, `${SECRET.slice(at)}.`]
  const calls = [{ name: 'read', input: { key: SECRET } }, { name: 'fail' }, { name: 'helper', input: { task: 'go' } }]
  const model = scripted(
    { text: pieces, error: { message: `Bad key ${SECRET}`, retryable: true } },
    { reasoning: pieces, text: pieces, calls },
    pieces,
    'Bye.',
  )
  const isLeaky = leaky !== 'nothing'
  const fromTool = isLeaky ? SECRET : 'plain'
  const fromUser = leaky === 'tools and user' ? SECRET : 'plain'
  const define = (name, execute) => tool({ name, inputSchema: { type: 'object' }, execute })
  const tools = [
    define('read', async (_, { emit }) => {
      run.steer(`Also ${fromUser}`)
      await emit(event('progress', { found: fromTool }))
      return { env: `A=1\n${fromTool}` }
    }),
    define('fail', () => Promise.reject(new Error(`No ${fromTool}`, { cause: { header: fromTool } }))),
    subAgent({ name: 'helper', agent: agent({ model: scripted(isLeaky ? pieces : 'plain') }) }),
  ]

  const folder = mkdtempSync(join(tmpdir(), 'no-secret-'))
  const exporter = new InMemorySpanExporter()
  const tracer = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer('test')
  const events = []
  const { extensions = [], ...parts } = configure(model)
  const guarded = agent({
    model,
    tools,
    system: `Use ${fromUser}`,
    retry: { baseDelayMs: 1 },
    sessions: fileSessions(folder),
    extensions: [
      ...extensions,
      tracing({ tracer, capture: true }),
      observe((each) => events.push(each), { capture: true }),
    ],
    ...parts,
  })
  const frames = []
  const run = guarded.run(`Mine is ${fromUser}`, { session: 's' })
  try {
    for await (const frame of run) frames.push(frame)
    assert.is((await guarded.run('Thanks', { session: 's' })).text, 'Bye.')
    const stored = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile())
    const files = stored.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8'))
    const spans = exporter.getFinishedSpans().map(({ attributes, status }) => ({ attributes, status }))
    return { frames, files, requests: model.requests, spans, events }
  } finally {
    rmSync(folder, { recursive: true })
  }
}

async function sweep(places, configure, leaky?) {
  for (let at = 0; at <= SECRET.length; at++) {
    const left = await leftovers(at, configure, leaky)
    for (const place of places ?? Object.keys(left)) {
      const shown = inspect(left[place], { depth: null, maxStringLength: null, maxArrayLength: null })
      assert.not.match(shown, /QZ|ZQ/, `${place}, split at ${at}`)
      assert.match(shown, '[REDACTED]', place)
    }
  }
}

test('the sweep sees the secret everywhere when nothing hides it', async () => {
  for (const found of Object.values(await leftovers(5, () => ({})))) assert.match(JSON.stringify(found), /QZ/)
})

test('redact after the model covers all that the model says', () =>
  sweep(undefined, (model) => ({ model: chain(model, redact(keyPatterns)) })))

test('redact in stages covers tools and sub-agents too, in frames, files and later requests', () =>
  sweep(['frames', 'files', 'requests'], () => ({ stages: [redact(keyPatterns)] }), 'tools'))

test('redaction covers the user, the prompt, spans and events as well', () =>
  sweep(undefined, () => ({ extensions: [redaction(keyPatterns)] }), 'tools and user'))

test.run()
