import { once } from 'node:events'
import type { ServerResponse } from 'node:http'
import { abort, cancel, collect, duplex, end, text, usageOf } from 'it-harness'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { all, ask, build, chat, delta, protocols, read, replying, saying, serve, sse, type Protocol } from './wire.ts'

const test = suite('reading a reply')

/** A reply up to and including its first piece of text. */
const opening = (protocol: Protocol) => /^[^]*?first.*\n\n/.exec(saying(protocol, 'first'))![0]

for (const protocol of protocols) {
  test(`${protocol}: joins the pieces of one read, unless told not to`, async () => {
    const { fetch } = replying(saying(protocol, 'a', 'b'))
    const joined = await all(ask(build(protocol, { fetch, contextWindowSize: 99 })))
    assert.equal(
      joined.map(({ type }) => type),
      ['TEXT', 'STEP', 'END'],
    )
    assert.equal(joined.map(usageOf), [
      undefined,
      { inputTokens: 5, outputTokens: 2, contextWindowSize: 99 },
      undefined,
    ])
    assert.equal((await all(ask(build(protocol, { fetch, joinPieces: false })))).slice(0, 2), [text('a'), text('b')])
  })

  test(`${protocol}: framing and unknown events change nothing`, async () => {
    const clean = saying(protocol, 'é', '😀')
    const noise = `: comment\n\n${sse({ type: 'new_event' }, 'keep-alive', 'null', '')}`
    for (const body of [
      clean.replaceAll('\n', '\r\n'),
      `\uFEFF${clean}`,
      clean.trimEnd(),
      noise + clean,
      clean + sse('{late'),
    ]) {
      const bytes = [...Buffer.from(body)].map((byte) => Uint8Array.of(byte))
      assert.equal(await read(protocol, () => new Response(ReadableStream.from(bytes))), await read(protocol, clean))
    }
  })

  test(`${protocol}: a stream that is cut short is an error that keeps its text`, async () => {
    for (const body of [opening(protocol), `${opening(protocol)}data: {"ty`]) {
      const { text, error } = await read(protocol, body)
      assert.equal([text, error?.kind, error?.retryable], ['first', 'truncated', true])
    }
  })

  for (const way of ['break', 'signal', 'CANCEL', 'ABORT']) {
    test(`${protocol}: ${way} closes a silent socket`, async () => {
      const { server, baseURL, close } = await serve((_, response) => response.write(opening(protocol)))
      const closed = once(server, 'request').then(([, response]) => once(response as ServerResponse, 'close'))
      const model = build(protocol, { baseURL })
      const controller = new AbortController()
      const live = duplex(model)
      const isLive = way === 'CANCEL' || way === 'ABORT'
      if (isLive) [text('hi'), end()].forEach((frame) => live.sink.write(frame))
      for await (const frame of isLive ? live.source : model([text('hi')], controller)) {
        if (frame.type === 'ABORT' || way === 'break') break
        if (isLive) live.sink.write(way === 'CANCEL' ? cancel() : abort())
        else controller.abort()
        await closed // The reader has stalled, and the socket closes all the same.
      }
      await closed
      close()
    })
  }

  test(`${protocol}: a signal closes a socket that has sent no headers`, async () => {
    const { server, baseURL, close } = await serve(() => {})
    const controller = new AbortController()
    const result = collect(build(protocol, { baseURL })([text('hi')], controller))
    const [, response] = await once(server, 'request')
    controller.abort()
    await once(response, 'close')
    assert.is((await result).reason, 'aborted')
    close()
  })

  test(`${protocol}: finishes though the body stays open, and leaves a finished body's socket open`, async () => {
    let sockets = 0
    const { server, baseURL, close } = await serve((request, response) =>
      request.url!.startsWith('/open') ? response.write(saying(protocol, 'a')) : response.end(saying(protocol, 'a')),
    )
    server.on('connection', () => sockets++)
    const model = build(protocol, { baseURL })
    for (let round = 0; round < 6; round++) await collect(ask(model))
    assert.ok(sockets <= 2, `${sockets} sockets`)
    assert.is((await collect(ask(build(protocol, { baseURL: `${baseURL}/open` })))).reason, 'end')
    close()
  })
}

test('usage that came before a cancel or a broken socket is reported once', async () => {
  for (const way of ['aborted', 'error']) {
    let stream!: ReadableStreamDefaultController
    const body = new ReadableStream({
      start: (controller) => (stream = controller).enqueue(Buffer.from(opening('anthropic'))),
    })
    const controller = new AbortController()
    const frames = []
    for await (const frame of build('anthropic', { fetch: async () => new Response(body) })([text('hi')], controller)) {
      if (frames.push(frame) > 1) continue
      if (way === 'aborted') controller.abort()
      else stream.error(new TypeError('terminated'))
    }
    const { reason, usage, error } = await collect(frames)
    assert.equal(
      [reason, usage, error?.kind],
      [way, { inputTokens: 5, outputTokens: 1 }, way === 'error' ? 'network' : undefined],
    )
  }
})

test('every read is a sign of life, even one with no frame in it', async () => {
  const reads = [': ping\n\n', ': ping\n\n', saying('chat', 'a')].map((each) => Buffer.from(each))
  let signs = 0
  const model = build('chat', { fetch: async () => new Response(ReadableStream.from(reads)) })
  await collect(model([text('hi')], { signal: new AbortController().signal, keepAlive: () => signs++ }))
  assert.is(signs, 3)
})

test('a call comes after its pieces and before the STEP', async () => {
  const pieces = [{ id: 'a', function: { name: 'f', arguments: '{' } }, { function: { arguments: '}' } }]
  const { fetch } = replying(chat(...pieces.map((piece) => ({ model: 'served', ...delta({ tool_calls: [piece] }) }))))
  assert.equal(
    (await all(ask(build('chat', { fetch })))).map(({ content }) => content),
    [
      { phase: 'input', id: 'a', name: 'f', text: '{}' },
      { phase: 'call', id: 'a', name: 'f', input: {} },
      { reason: 'tool_use', provider: 'openai', model: 'served' },
      { reason: 'tool_use' },
    ],
  )
})

test.run()
