import { answer, createBoundedPushable, duplex, end, forward, mapRequest } from 'it-harness'
import { requestFrames, stage, step, text, chain, error, toolCall, usageEvents, wrap } from 'it-harness'
import type { DuplexLike, ErrorContent, Frame, Layer, Message, Stage } from 'it-harness'
import { openaiChat } from 'it-harness/openai'
import { assertLaws, checkDuplex, checkLayer, checkModel, checkStage } from 'it-harness/testing'
import type { Connection, Law, LawReport } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('checkLayer, checkModel and checkDuplex')

function catches(law: Law, name: string, check: () => Promise<LawReport>, words = /./) {
  test(`law ${law} catches ${name}`, async () => {
    const { failures } = await check()
    const failure = failures.find((each) => each.law === law)
    assert.ok(failure, `Found only: ${failures.map(({ message }) => message).join('\n')}`)
    assert.match(failure.message, words)
  })
}

const after =
  (transform: Stage): Layer =>
  (inner) =>
    chain(inner, transform)

test('passes plain layers', async () => {
  await assertLaws(checkLayer((inner) => inner))
  await assertLaws(checkLayer(after(stage({ TEXT: ({ content }) => text(content.text.toUpperCase()) }))))
})

test('a layer that reads the whole reply first must say so', async () => {
  const patient = after(async function* (input) {
    const all = []
    for await (const frame of input) all.push(frame)
    yield* all
  })
  assert.equal(
    (await checkLayer(patient)).failures.map(({ law }) => law),
    [1],
  )
  await assertLaws(checkLayer(patient, { readAhead: Infinity }))
})

catches(2, 'a layer that mutates the request', () =>
  checkLayer(mapRequest((request) => (request.params.tools?.push({ name: 'mine', inputSchema: {} }), request))),
)

catches(3, 'a layer whose state outlives a call', () =>
  checkLayer((inner) => {
    let calls = 0
    return chain(inner, stage({ STEP: (frame) => [text(`Call ${++calls}`), frame] }))
  }),
)

/** After a failure that is `worthIt`, it calls again with `more` messages, and sends no RESET. */
const again =
  (worthIt: (failure: ErrorContent) => unknown, ...more: Message[]): Layer =>
  (inner) =>
    answer(async function* ({ messages, params }, run) {
      const terminal = yield* forward(inner(requestFrames({ messages, params }), run))
      if (terminal.type !== 'ERROR' || !worthIt(terminal.content)) return yield terminal
      yield* usageEvents(terminal)
      yield* inner(requestFrames({ messages: [...messages, ...more], params }), run)
    })

catches(9, 'a retry that keeps the draft', () => checkLayer(again(({ retryable }) => retryable)), /no RESET/)
catches(9, 'the same after a refusal', () => checkLayer(again(({ status }) => status === 400)), /no RESET/)

test('a layer that asks the model to go on may keep the draft', () =>
  assertLaws(checkLayer(again(() => true, { role: 'user', content: [{ type: 'text', text: 'Go on.' }] }))))

catches(8, 'a layer given to checkStage', () => checkStage(again(() => true) as never), /checkLayer/)

catches(
  10,
  'arguments that were never parsed',
  () => checkStage(answer(() => [toolCall({ id: 'a', name: 'f', input: '{"a":' }), step('tool_use'), end('tool_use')])),
  /must be parsed/,
)

catches(4, 'a layer that keeps the run to itself', () =>
  checkLayer((inner) => answer((request) => inner(requestFrames(request)))),
)

catches(
  6,
  'a layer that rewrites a given reply piece by piece',
  () =>
    checkLayer(after(stage({ TEXT: (frame) => (frame.content.text === 'qq' ? null : frame) })), { replies: ['qq'] }),
  /reply of the inner stage/,
)

catches(9, 'a layer that ends every reply well', () =>
  checkLayer((inner) =>
    answer(async function* (request, run) {
      yield* forward(inner(requestFrames(request), run))
      yield end()
    }),
  ),
)

/** A sound adapter with a fault put in. */
const adapter = (connection: Connection, ...layers: Layer[]) =>
  wrap(openaiChat({ model: 'm', ...connection }), ...layers)

const refetching = (change: (real: typeof fetch, ...args: Parameters<typeof fetch>) => Promise<Response>) => () =>
  checkModel((connection) => adapter({ ...connection, fetch: (...args) => change(connection.fetch, ...args) }))

catches(
  1,
  'an adapter that reads the whole body first',
  refetching(async (real, ...args) => {
    const response = await real(...args)
    return new Response(await response.text(), response)
  }),
  /events ahead/,
)

catches(
  5,
  'an adapter that leaves its connection open',
  refetching(async (real, url, init) => {
    const response = await real(url, { ...init, signal: null })
    return new Response(response.body!.pipeThrough(new TransformStream(), { preventCancel: true }), response)
  }),
  /connection to the mock provider/,
)

catches(
  6,
  'an adapter that decodes each chunk by itself',
  refetching(async (real, ...args) => {
    const response = await real(...args)
    const garble = new TransformStream({
      transform: (chunk, out) => out.enqueue(Buffer.from(Buffer.from(chunk).toString())),
    })
    return new Response(response.body!.pipeThrough(garble), response)
  }),
  /byte by byte/,
)

const mapping = (transform: Stage) => () => checkModel((connection) => adapter(connection, after(transform)))

catches(8, 'an adapter that throws', mapping(stage({ ERROR: () => Promise.reject(new Error('HTTP')) })), /threw/)

catches(
  14,
  'an adapter that reports no usage',
  mapping(stage({ STEP: ({ content }) => step(content.reason) })),
  /billed/,
)

catches(
  9,
  'an adapter that takes a cut for the end',
  mapping(stage({ ERROR: (frame) => (frame.content.kind === 'truncated' ? [step('end'), end()] : frame) })),
  /ended after 0 of its events/,
)

catches(
  10,
  'an adapter that makes a call of half its arguments',
  mapping(stage({ ERROR: (frame) => [toolCall({ id: 'x', name: 'lookup', input: { city: 'Tr' } }), frame] })),
  /not complete/,
)

/** A sound duplex, with what goes in or comes out tampered with. */
function tampered(
  write: (frame: Frame, real: ReturnType<typeof duplex>) => void,
  out?: Stage,
  close = (failure?: Error) => failure,
) {
  return () =>
    checkDuplex(
      (inner): DuplexLike => {
        const real = duplex(inner)
        const sink = {
          write: (frame: Frame) => write(frame, real),
          end: (failure?: Error) => real.sink.end(close(failure)),
        }
        return { sink, source: out ? out(real.source) : real.source }
      },
      { timeoutMs: 200 },
    )
}

const pass = (frame: Frame, real: ReturnType<typeof duplex>) => real.sink.write(frame)

test('passes a duplex with a plain push sink', () => assertLaws(tampered(pass)()))

catches(
  12,
  'a duplex that ignores CANCEL',
  tampered((frame, real) => frame.type === 'CANCEL' || pass(frame, real)),
  /CANCEL was sent .* not stopped/,
)

catches(
  12,
  'a duplex that drops ABORT when it is full',
  tampered((frame, real) => (frame.type === 'ABORT' && real.sink.paused) || pass(frame, real)),
  /ABORT was sent .* buffers were full/,
)

catches(
  12,
  'a duplex that answers with two ABORTs',
  tampered(pass, async function* (input) {
    for await (const frame of input) yield* frame.type === 'ABORT' ? [frame, frame] : [frame]
  }),
  /second/,
)

catches(12, 'a duplex that only pulls', () =>
  checkDuplex((inner) => {
    const input = createBoundedPushable({ maxBufferedFrames: null })
    return { source: inner(input), sink: { write: input.write, end: input.end } }
  }),
)

catches(
  13,
  'a duplex that swallows a failure',
  tampered(pass, undefined, () => undefined),
  /told nothing/,
)

catches(
  13,
  'a duplex that tells a failure twice',
  tampered(pass, async function* (input) {
    for await (const frame of input) {
      if (frame.type === 'ABORT' && frame.content.error) yield error(frame.content.error)
      yield frame
    }
  }),
  /2 times/,
)

test.run()
