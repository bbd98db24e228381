import {
  audio,
  cancel,
  collect,
  createLifecycleWrapper,
  end,
  fromDuplex,
  message,
  param,
  text,
  toolResult,
  type Frame,
} from 'it-harness'
import { openaiRealtime } from 'it-harness/realtime'
import { fakeClock } from 'it-harness/testing'
import { pipe } from 'it-pipe'
import { once } from 'node:events'
import { connect, createServer, type AddressInfo, type Socket } from 'node:net'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { ask, held, lines, listen, next, say, sent, silence, speech, until, withCall, write } from './support.ts'

const test = suite('a realtime conversation')
const LONG = 'one two six ten red old new big'
const weather = { name: 'weather', inputSchema: { type: 'object' } }

test(
  'text, settings and tool results go in, on one socket',
  withCall(
    { replies: [{ calls: [{ name: 'weather', input: { city: 'Oslo' } }] }, 'It snows.'] },
    async (voice, server) => {
      write(voice, param('system', 'Be brief.'), param('tools', [weather]))
      const { toolCalls, reason, usage } = await ask(voice, 'Weather?')
      assert.equal(
        [reason, toolCalls[0]!.input, usage],
        ['tool_use', { city: 'Oslo' }, { inputTokens: 10, outputTokens: 5 }],
      )
      write(voice, toolResult(toolCalls[0]!, 'Snow'), end())
      const frames = await listen(voice)
      assert.equal(
        frames.filter(({ type }) => type !== 'TEXT').map(({ type }) => type),
        ['AUDIO', 'AUDIO', 'STEP', 'END'],
      )
      assert.is((await collect(frames)).text, 'It snows.')
      assert.equal(held(server), [
        'user: Weather?',
        'function_call: {"city":"Oslo"}',
        'function_call_output: Snow',
        'assistant: It snows.',
      ])
      const updates = sent(server, 'session.update')
      assert.equal(
        [updates.length, updates[0]!.session.instructions, updates[0]!.session.tools[0].name],
        [1, 'Be brief.', 'weather'],
      )
      assert.equal(
        server.connections.map(({ errors }) => errors),
        [[]],
      )
    },
  ),
)

test(
  'with voice detection a response needs no request, and follows the words that it answers',
  withCall({ transcripts: ['Hi', 'Bye'], replies: ['Hello.', 'Goodbye.'] }, async (voice, server) => {
    write(voice, message({ role: 'user', content: 'I am Ada.' }))
    assert.equal(lines((await say(voice)).messages), ['user: Hi', 'assistant: Hello.'])
    assert.equal(lines((await say(voice)).messages), ['user: Bye', 'assistant: Goodbye.'])
    assert.equal(sent(server, 'response.create'), [])
    assert.is(held(server)[0], 'user: I am Ada.')
  }),
)

for (const turnDetection of [false, undefined] as const) {
  for (const tail of [[], [silence(400)]]) {
    test(
      `an END after speech gives one response (detection ${turnDetection}, ${tail.length} silences)`,
      withCall(
        { transcripts: ['Hi', ''], replies: () => 'Hello.' },
        async (voice) => {
          write(voice, speech(), ...tail, end())
          assert.equal(lines((await next(voice)).messages), ['user: Hi', 'assistant: Hello.'])
        },
        { turnDetection },
      ),
    )
  }
}

test(
  'in a pipe, the end of the input closes the turn and then the socket',
  withCall(
    { transcripts: ['Hi'], replies: ['Hello.'] },
    async (voice) => {
      const result = await pipe([speech()], voice, collect)
      assert.equal([result.reason, lines(result.messages)], ['end', ['user: Hi', 'assistant: Hello.']])
    },
    { turnDetection: false },
  ),
)

for (const ending of [undefined, 'hang'] as const) {
  for (const [how, frame] of [
    ['a CANCEL', cancel()],
    ['speech', speech()],
  ] as const) {
    test(
      `${how} stops a response that the server has ${ending ? 'not ' : ''}finished`,
      withCall({ transcripts: ['Stop'], replies: [{ text: LONG, ending }, 'Sure.'] }, async (voice, server) => {
        write(voice, text('Count'), end())
        const heard = await listen(voice, 3)
        write(voice, frame)
        await until(() => sent(server, 'conversation.item.truncate').length)
        const rest = await listen(voice)
        assert.not(rest.some(({ type }) => type === 'AUDIO'))
        assert.equal(rest[0]!.content, { name: 'interrupted', data: { heardMs: 300 } })
        const result = await collect([...heard, ...rest])
        assert.equal([result.reason, result.text], ['aborted', 'one two six'])

        write(voice, ...(how === 'speech' ? [silence()] : [text('Stop'), end()]))
        const after = await next(voice)
        assert.equal([after.text, result.usage.inputTokens + after.usage.inputTokens], ['Sure.', 20])
        assert.equal(held(server), ['user: Count', 'assistant: 300 ms', 'user: Stop', 'assistant: Sure.'])
        assert.is(server.connections.length, 1)
      }),
    )
  }
}

test(
  'a transcript that runs ahead of its sound is kept only as far as it was heard',
  withCall({ replies: [{ ending: 'hang' }] }, async (voice, server) => {
    write(voice, text('Count'), end())
    const first = listen(voice, 1)
    await until(() => sent(server, 'response.create').length)
    const { send } = server.connections[0]!
    send({ type: 'response.output_audio_transcript.delta', item_id: 'a', delta: LONG })
    for (let count = 0; count < 8; count++)
      send({ type: 'response.output_audio.delta', item_id: 'a', delta: speech(100).content.data })
    send({ type: 'input_audio_buffer.speech_started', item_id: 'b' })
    const heard = await first
    await until(() => sent(server, 'conversation.item.truncate').length)
    assert.is((await collect([...heard, ...(await listen(voice))])).text, 'one')
  }),
)

test(
  'a call behind sound that was not heard is taken back',
  withCall({ replies: [{ text: LONG, calls: [{ name: 'pay' }] }, 'Fine.'] }, async (voice, server) => {
    write(voice, text('Pay'), end())
    await listen(voice, 1)
    write(voice, cancel())
    assert.equal((await next(voice)).toolCalls, [])
    await ask(voice, 'No')
    assert.equal(held(server), ['user: Pay', 'assistant: 100 ms', 'user: No', 'assistant: Fine.'])
  }),
)

test(
  'text that is cancelled is replaced by the part that was read',
  withCall(
    { replies: [{ text: LONG, ending: 'hang' }, 'Fine.'] },
    async (voice, server) => {
      write(voice, text('Count'), end())
      await voice.source.next()
      write(voice, cancel())
      await next(voice)
      await ask(voice, 'Stop')
      assert.equal(held(server), ['user: Count', 'assistant: one', 'user: Stop', 'assistant: Fine.'])
      assert.equal(server.connections[0]!.errors, [])
    },
    { output: 'text' },
  ),
)

test(
  'a dropped socket is a retryable ERROR, and the next is seeded with the conversation',
  withCall(
    { transcripts: ['Hi'], replies: ['Hello.', { text: 'Well', ending: 'drop' }, 'Back.'] },
    async (voice, server) => {
      write(voice, param('system', 'Be brief.'))
      await say(voice)
      const { error } = await ask(voice, 'And?')
      assert.equal([error?.kind, error?.retryable], ['network', true])
      assert.is((await ask(voice, 'Still there?')).text, 'Back.')
      assert.equal(held(server), [
        'user: Hi',
        'assistant: Hello.',
        'user: And?',
        'assistant: Well',
        'user: Still there?',
        'assistant: Back.',
      ])
      assert.is(server.connections[1]!.events[0]!.session.instructions, 'Be brief.')
    },
  ),
)

test(
  'a drop that loses speech is reported with no request',
  withCall({ replies: [] }, async (voice, server) => {
    write(voice, speech())
    await until(() => sent(server, 'input_audio_buffer.append').length)
    server.connections[0]!.drop()
    assert.is((await next(voice)).error?.retryable, true)
  }),
)

test(
  'a failed response and an error event are ERRORs, and the socket goes on',
  withCall(
    { replies: [{ error: { code: 'rate_limit_exceeded', message: 'Slow down' } }, { ending: 'hang' }, 'Fine.'] },
    async (voice, server) => {
      const { error, usage } = await ask(voice, 'Hi')
      assert.equal([error?.kind, error?.retryable, usage.inputTokens], ['rate_limit', true, 10])
      const second = ask(voice, 'Hi')
      await until(() => sent(server, 'response.create').length === 2)
      server.connections[0]!.send({ type: 'error', error: { type: 'server_error', message: 'Oops' } })
      assert.is((await second).error?.kind, 'server')
      assert.is((await ask(voice, 'Hi')).text, 'Fine.')
      assert.equal([server.connections.length, held(server)], [1, ['user: Hi', 'assistant: Fine.']])
    },
  ),
)

test(
  'a request that the service refuses does not fail the next',
  withCall({ replies: () => 'Fine.' }, async (voice) => {
    write(voice, toolResult({ id: 'unknown', name: 'x' }, 'Lost'), end())
    assert.is((await next(voice)).error?.kind, 'invalid_request')
    assert.is((await ask(voice, 'Hi')).text, 'Fine.')
  }),
)

test(
  'bad input is one ERROR, and the next turn works',
  withCall({ replies: ['Fine.'] }, async (voice) => {
    const bad: Frame[][] = [
      [audio('AAAA', 'audio/wav'), audio('AAAA', 'audio/wav')],
      [audio('AAAA', 'audio/pcm;rate=16000')],
      [message({ role: 'user', content: [{ type: 'video', url: 'film.mp4' }] })],
      [null as never],
      [param('tools', 1 as never)],
    ]
    for (const frames of bad) {
      write(voice, ...frames, end())
      assert.is((await next(voice)).error?.kind, 'invalid_request')
    }
    assert.is((await ask(voice, 'Hi')).text, 'Fine.')
  }),
)

test(
  'a failed transcription is an event, and the reply is kept',
  withCall({ replies: ['Hello.'] }, async (voice) => {
    write(voice, speech(), silence())
    const frames = await listen(voice)
    assert.ok(frames.some((frame) => frame.type === 'EVENT' && frame.content.name === 'transcript.failed'))
    assert.equal(lines((await collect(frames)).messages), ['assistant: Hello.'])
  }),
)

test(
  'the key goes in a header, and into no URL or error',
  withCall(
    { apiKey: 'right-key', replies: ['Hi.'] },
    async (voice, server) => {
      const { error } = await ask(voice, 'Hi')
      assert.equal([error?.kind, error?.status, error?.retryable], ['auth', 401, false])
      assert.is(error?.message, 'Incorrect API key provided: [redacted]')
      const other = openaiRealtime({
        model: 'm',
        apiKey: 'right-key',
        provider: 'azure',
        baseURL: `${server.url}?api-version=1`,
      })
      await pipe([text('Hi')], other, collect)
      assert.equal(
        [server.connections[0]!.url, server.connections[0]!.headers['api-key']],
        ['/v1/realtime?api-version=1&model=m', 'right-key'],
      )
      assert.throws(() => openaiRealtime({ model: 'm', baseURL: `${server.url}?api-key=abc` }), /does not belong/)
    },
    { apiKey: 'wrong-key' },
  ),
)

test(
  'a key from the environment does not go to another host',
  withCall({ replies: ['Hi.'] }, async (_voice, server) => {
    const { env } = process
    process.env = { ...env, OPENAI_API_KEY: 'from-the-environment' }
    const voice = openaiRealtime({ model: 'm', baseURL: server.url })
    process.env = env
    await pipe([text('Hi')], voice, collect)
    assert.is(server.connections[0]!.headers.authorization, undefined)
  }),
)

test(
  'it works under a lifecycle, and opened for each call',
  withCall({ replies: () => 'Hello.' }, async (voice, { url }) => {
    assert.is((await pipe([text('Hi'), end()], createLifecycleWrapper(voice), collect)).text, 'Hello.')
    const model = fromDuplex(() => openaiRealtime({ model: 'm', baseURL: url }))
    assert.is((await collect(model([text('Hi')]))).text, 'Hello.')
  }),
)

test(
  'a request that is cancelled before it is read stays in the conversation',
  withCall({ replies: ['Fine.'] }, async (voice, server) => {
    write(voice, text('One'), end(), cancel())
    assert.is((await next(voice)).reason, 'aborted')
    await ask(voice, 'Two')
    assert.equal(held(server), ['user: One', 'user: Two', 'assistant: Fine.'])
  }),
)

for (const isLayered of [false, true]) {
  for (const [last, turns] of [
    [[silence()], 0],
    [[speech()], 1],
    [[speech(), silence(400)], 1],
  ] as const) {
    test(
      `when the input ends, its last sound gets ${turns} turns (${last.length} pieces, layered: ${isLayered})`,
      withCall({ transcripts: ['Hi', 'Bye'], replies: () => 'Hello.' }, async (voice) => {
        if (isLayered) voice.sink.use((model) => model)
        await say(voice)
        voice.sink(last)
        const { messages } = await collect(voice.source)
        assert.equal(lines(messages), turns > 0 ? ['user: Bye', 'assistant: Hello.'] : [])
      }),
    )
  }
}

test(
  'settings that the service refuses are an ERROR, until they are changed',
  withCall({ replies: () => 'Hello.' }, async (voice) => {
    write(voice, param('providerOptions', { openai: { type: 'unknown' } }))
    assert.is((await ask(voice, 'Hi')).error?.kind, 'invalid_request')
    write(voice, param('providerOptions', undefined))
    assert.is((await ask(voice, 'Hi')).text, 'Hello.')
  }),
)

test(
  'G.711 is counted at its own rate',
  withCall(
    { replies: [LONG] },
    async (voice, server) => {
      write(voice, text('Count'), end())
      assert.is(((await listen(voice, 1)).at(-1) as Frame<'AUDIO'>).content.mediaType, 'audio/pcmu')
      write(voice, cancel())
      await until(() => sent(server, 'conversation.item.truncate').length)
      assert.is(sent(server, 'conversation.item.truncate')[0]!.audio_end_ms, 4800 / 8)
      assert.equal(sent(server, 'session.update')[0]!.session.audio.output.format, { type: 'audio/pcmu' })
    },
    { format: 'audio/pcmu' },
  ),
)

test(
  'the last speech is not lost when it is seconds on its way',
  withCall({ transcripts: ['Hi', 'Bye'], replies: () => 'Hello.' }, async (_voice, { url }) => {
    let uplink!: Socket
    const relay = createServer((socket) => {
      const onward = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {})
      uplink = socket.on('error', () => {}).on('close', () => onward.destroy())
      socket.on('data', (data) => onward.write(data))
      onward.pipe(socket)
    })
    await once(relay.listen(0, '127.0.0.1'), 'listening')
    const clock = fakeClock()
    const voice = openaiRealtime({
      model: 'm',
      baseURL: `ws://127.0.0.1:${(relay.address() as AddressInfo).port}`,
      clock,
    })
    try {
      await say(voice)
      uplink.pause()
      voice.sink([speech()])
      const rest = collect(voice.source)
      await until(() => uplink.readableLength > 0)
      for (let second = 0; second < 8; second++) await clock.advance(1000)
      uplink.resume()
      assert.equal(lines((await rest).messages), ['user: Bye', 'assistant: Hello.'])
    } finally {
      voice.sink.abort()
      uplink.destroy()
      await new Promise((resolve) => relay.close(resolve))
    }
  }),
)

test.run()
