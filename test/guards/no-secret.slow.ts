import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node'
import { chain, event, keyPatterns, redact, subAgent, tool } from 'it-harness'
import { redaction } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { observe } from 'it-harness/observe'
import { tracing } from 'it-harness/otel'
import { fileSessions } from 'it-harness/sessions'
import { recording, scripted, traceTo } from 'it-harness/testing'
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { inspect } from 'node:util'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('no secret anywhere')

// A recording hides what keyPatterns know by itself, so this is a secret that they do not know.
const SECRET = `pw-${'QZ'.repeat(11)}`
const patterns = [...keyPatterns, /pw-[\w-]{20,}/]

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
  const { extensions = [], recordingOptions, ...parts } = configure(model)
  const [traceFile, tapeFile] = [join(folder, 'trace.jsonl'), join(folder, 'tape.jsonl')]
  const tape = recording(tapeFile, recordingOptions)
  const guarded = agent({
    model,
    tools,
    system: `Use ${fromUser}`,
    retry: { baseDelayMs: 1 },
    sessions: fileSessions(join(folder, 'sessions')),
    attemptLayers: [tape],
    toolLayers: [tape.toolLayer],
    extensions: [
      ...extensions,
      traceTo(traceFile),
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
    const stored = readdirSync(join(folder, 'sessions'), { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    )
    const files = stored.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8'))
    const spans = exporter.getFinishedSpans().map(({ attributes, status }) => ({ attributes, status }))
    const trace = readFileSync(traceFile, 'utf8')
    return { frames, files, requests: model.requests, spans, events, trace, recording: readFileSync(tapeFile, 'utf8') }
  } finally {
    await guarded.close()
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

// With CI set nothing would be recorded.
const { CI } = process.env
test.before(() => delete process.env.CI)
test.after(() => CI && (process.env.CI = CI))

test('the sweep sees the secret everywhere when nothing hides it', async () => {
  for (const found of Object.values(await leftovers(5, () => ({})))) assert.match(JSON.stringify(found), /QZ/)
})

test('redact after the model covers all that the model says', () =>
  sweep(undefined, (model) => ({ model: chain(model, redact(patterns)) })))

test('redact in stages covers tools and sub-agents too, in frames, files, traces and later requests', () =>
  sweep(
    ['frames', 'files', 'requests', 'trace', 'recording'],
    () => ({ stages: [redact(patterns)], recordingOptions: { redact: patterns } }),
    'tools',
  ))

test('redaction covers the user, the prompt, spans and events as well', () =>
  sweep(undefined, () => ({ extensions: [redaction(patterns)] }), 'tools and user'))

test.run()
