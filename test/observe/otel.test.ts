import { context, metrics, propagation, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api'
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http'
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics'
import { BatchSpanProcessor, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node'
import { subAgent, tool } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { agent } from 'it-harness/harnesses'
import { openaiChat } from 'it-harness/openai'
import { tracing } from 'it-harness/otel'
import { scripted } from 'it-harness/testing'
import { once } from 'node:events'
import { appendFileSync, mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { createServer } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { setImmediate } from 'node:timers/promises'
import * as assert from 'uvu/assert'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'

const test = suite('otel')

const usage = { inputTokens: 30, outputTokens: 4, cacheReadTokens: 20 }
const tracer = () => trace.getTracer('test')

async function withProvider(processor, work) {
  const provider = new NodeTracerProvider({ spanProcessors: [processor] })
  provider.register()
  try {
    await work()
    await provider.forceFlush()
  } finally {
    await provider.shutdown()
    for (const api of [trace, context, propagation]) api.disable()
  }
}

/** The spans of `work`, written to a JSON Lines file and read back. */
async function spansOf(work) {
  const folder = mkdtempSync(join(tmpdir(), 'spans-'))
  const file = join(folder, 'spans.jsonl')
  const exporter = {
    export(spans, done) {
      for (const span of spans) {
        const { name, kind, attributes, status, parentSpanContext } = span
        const line = {
          id: span.spanContext().spanId,
          parent: parentSpanContext?.spanId,
          name,
          kind,
          attributes,
          status,
        }
        appendFileSync(file, `${JSON.stringify(line)}\n`)
      }
      done({ code: 0 })
    },
    async shutdown() {},
  }
  try {
    await withProvider(new SimpleSpanProcessor(exporter), work)
    return readFileSync(file, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))
  } finally {
    rmSync(folder, { recursive: true })
  }
}

function outline(spans, parent?) {
  const children = spans.filter((span) => span.parent === parent)
  const parts = children.map(({ id, name }) => name + outline(spans, id)).sort()
  return parts.length > 0 ? `(${parts.join(', ')})` : ''
}

/** Calls the tools with the user's words, and then answers. */
function calling(...names) {
  return ({ messages }) =>
    messages.length > 1
      ? { text: ['o', 'k'], usage }
      : { calls: names.map((name) => ({ name, input: { task: messages[0].content[0].text } })), usage }
}

const query = tool({
  name: 'query',
  inputSchema: { type: 'object' },
  async execute({ task }) {
    await setImmediate()
    tracer().startSpan(`sql ${task}`).end()
    return 'rows'
  },
})

test('spans nest rightly in concurrent runs with parallel tools and sub-agents', async () => {
  const spans = await spansOf(async () => {
    const traced = (agentName, script, tools) =>
      agent({ model: scripted(script), tools, extensions: [tracing({ agentName })] })
    const helper = subAgent({ name: 'helper', agent: traced('child', calling('query'), [query]) })
    const parent = traced('parent', calling('query', 'helper'), [query, helper])
    const request = (name) =>
      tracer().startActiveSpan(name, async (span) => {
        const frames = parent.run(name)[Symbol.asyncIterator]()
        await frames.next()
        // The rest is pulled from outside the span, and interleaved with the other run.
        return { span, frames }
      })
    const open = await Promise.all(['a', 'b'].map(request))
    await Promise.all(
      open.map(async ({ span, frames }) => {
        while (!(await frames.next()).done) await setImmediate()
        span.end()
      }),
    )
  })
  const chats = 'chat scripted, chat scripted'
  const tree = (name) => {
    const queried = `execute_tool query(sql ${name})`
    return `${name}(invoke_agent parent(${chats}, execute_tool helper(invoke_agent child(${chats}, ${queried})), ${queried}))`
  }
  assert.is(outline(spans), `(${tree('a')}, ${tree('b')})`)
})

test("a real adapter gives one span for each call, with the conventions' attributes and no content", async () => {
  const spans = await spansOf(async () => {
    const provider = mockProvider(calling('query'))
    const fetch = (...args) => (tracer().startSpan('POST').end(), provider.fetch(...args))
    const model = anthropic({ model: 'claude-x', apiKey: 'k', fetch })
    await agent({ model, tools: [query], system: 'private', extensions: [tracing()] }).run('x', {
      settings: { maxTokens: 99 },
    })
  })
  assert.is(outline(spans), '(invoke_agent(chat claude-x(POST), chat claude-x(POST), execute_tool query(sql x)))')
  const { kind, attributes } = spans.find(({ name }) => name === 'chat claude-x')
  const { 'gen_ai.response.time_to_first_chunk': seconds, 'gen_ai.response.id': id, ...rest } = attributes
  assert.match(id, /^msg_/)
  assert.equal([kind, typeof seconds], [SpanKind.CLIENT, 'number'])
  assert.equal(rest, {
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': 'anthropic',
    'gen_ai.request.model': 'claude-x',
    'gen_ai.request.max_tokens': 99,
    'gen_ai.response.model': 'claude-x',
    'gen_ai.response.finish_reasons': ['tool_use'],
    'gen_ai.usage.input_tokens': 30,
    'gen_ai.usage.output_tokens': 4,
    'gen_ai.usage.cache_read.input_tokens': 20,
  })
  assert.is(spans.at(-1).attributes['gen_ai.usage.input_tokens'], 60)
  assert.not.match(JSON.stringify(spans), /private|rows/)
})

test('a provider has the name that the conventions give it', async () => {
  const model = openaiChat({ provider: 'xai', model: 'm', apiKey: 'k', fetch: mockProvider('Hi').fetch })
  const spans = await spansOf(() => agent({ model, extensions: [tracing()] }).run('x'))
  assert.equal(
    spans.map(({ attributes }) => attributes['gen_ai.provider.name']),
    ['x_ai', 'x_ai'],
  )
})

test('a failure or a cancel ends every span, and says what kind it was', async () => {
  const spans = await spansOf(async () => {
    const broken = tool({ ...query, execute: () => JSON.parse('private') })
    const model = scripted(
      { error: { kind: 'overloaded', retryable: true } },
      calling('query'),
      () => (run.cancel(), { hang: true }),
    )
    const run = agent({ model, tools: [broken], retry: { baseDelayMs: 1 }, extensions: [tracing()] }).run('x')
    await run
  })
  assert.equal(
    spans.map(({ attributes }) => attributes['error.type']),
    ['overloaded', undefined, 'SyntaxError', 'AbortError', 'AbortError'],
  )
  assert.equal(spans[2].status, { code: SpanStatusCode.ERROR })
})

test('captured spans reach an OTLP receiver', async () => {
  const received = []
  const server = createServer((request, response) => {
    void json(request).then(({ resourceSpans }) => {
      received.push(...resourceSpans.flatMap(({ scopeSpans }) => scopeSpans).flatMap(({ spans }) => spans))
      response.setHeader('content-type', 'application/json').end('{}')
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  try {
    const exporter = new OTLPTraceExporter({
      url: `http://127.0.0.1:${server.address().port}/v1/traces`,
      keepAlive: false,
    })
    await withProvider(new BatchSpanProcessor(exporter), () =>
      agent({ model: scripted(calling('query')), tools: [query], extensions: [tracing({ capture: true })] }).run('x'),
    )
  } finally {
    server.close()
  }
  const spans = received.map(({ spanId, parentSpanId, name }) => ({ id: spanId, parent: parentSpanId, name }))
  assert.is(outline(spans), '(invoke_agent(chat scripted, chat scripted, execute_tool query(sql x)))')
  const values = (key) =>
    received
      .flatMap(({ attributes }) => attributes.filter((each) => each.key === key))
      .map(({ value }) => value.stringValue)
  assert.equal(values('gen_ai.tool.call.result'), ['rows'])
  assert.equal(JSON.parse(values('gen_ai.input.messages')[0]), [
    { role: 'user', parts: [{ type: 'text', content: 'x' }] },
  ])
  assert.equal(JSON.parse(values('gen_ai.output.messages')[1])[0].parts, [{ type: 'text', content: 'ok' }])
})

test('each attempt is in the GenAI metrics once, and a run is not', async () => {
  const reader = new (class extends MetricReader {
    protected override async onForceFlush() {}
    protected override async onShutdown() {}
  })()
  const extension = tracing()
  const provider = new MeterProvider({ readers: [reader] })
  metrics.setGlobalMeterProvider(provider)
  try {
    const model = scripted({ error: { status: 529 } }, { text: 'Hi', usage })
    await agent({ model, retry: { baseDelayMs: 0 }, extensions: [extension] }).run('Hi')
    const found = (await reader.collect()).resourceMetrics.scopeMetrics[0].metrics
    const [duration, tokens] = found.map(({ descriptor, dataPoints }) => ({
      ...descriptor,
      dataPoints: dataPoints as any[],
    }))
    assert.equal(
      [duration.name, duration.unit, tokens.name, tokens.unit],
      ['gen_ai.client.operation.duration', 's', 'gen_ai.client.token.usage', '{token}'],
    )
    assert.equal(
      duration.dataPoints.map(({ attributes, value }) => [attributes['error.type'], value.count]),
      [
        ['overloaded', 1],
        [undefined, 1],
      ],
    )
    const about = {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': 'scripted',
      'gen_ai.request.model': 'scripted',
      'gen_ai.response.model': 'scripted',
    }
    assert.equal(
      tokens.dataPoints.map(({ attributes, value }) => [attributes, value.sum]),
      [
        [{ ...about, 'gen_ai.token.type': 'input' }, 30],
        [{ ...about, 'gen_ai.token.type': 'output' }, 4],
      ],
    )
    assert.equal(
      [duration, tokens].map(({ dataPoints }) => dataPoints[0].value.buckets.boundaries.at(-1)),
      [81.92, 67_108_864],
    )
  } finally {
    metrics.disable()
    await provider.shutdown()
  }
})

test("a chat span has the response's id, as the result has", async () => {
  for (const adapter of [anthropic, openaiChat]) {
    const model = adapter({ model: 'some-model', apiKey: 'key', fetch: mockProvider('Hello').fetch })
    let result
    const spans = await spansOf(async () => {
      result = await agent({ model, extensions: [tracing()] }).run('Hi')
    })
    const id = spans.find(({ name }) => name.startsWith('chat')).attributes['gen_ai.response.id']
    assert.type(id, 'string')
    assert.is(result.responseId, id)
  }
})

test.run()
