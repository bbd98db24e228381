import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import {
  approve,
  chain,
  collect,
  end,
  fromDuplex,
  loop,
  param,
  redact,
  runTools,
  text,
  tool,
  withTools,
  wrap,
} from 'it-harness'
import { budget, guardInput, guardOutput } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { openaiRealtime } from 'it-harness/realtime'
import { memorySessions, readSession } from 'it-harness/sessions'
import { fakeClock, traceTo } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { ask, held, lines, listen, next, say, sent, silence, speech, until, withCall, write } from './support.ts'

const test = suite('realtime beside other features')
const LONG = 'one two six ten red old new big'
const inputSchema = { type: 'object' }
const weather = tool({ name: 'weather', description: 'The weather', inputSchema, execute: () => 'Snow' })
const calling = {
  transcripts: ['Weather?', 'Thanks'],
  replies: [{ text: 'Wait.', calls: [{ name: 'weather' }] }, 'It snows.', 'Welcome.'],
}
const CALLED = [
  'user: Weather?',
  'assistant: Wait.',
  'function_call: {}',
  'function_call_output: Snow',
  'assistant: It snows.',
  'user: Thanks',
  'assistant: Welcome.',
]
const stored = async (sessions: Parameters<typeof readSession>[0], id = 'call') =>
  lines((await readSession(sessions, id)).messages)

const layers = {
  'an agent': (model) => agent({ model, tools: [weather], system: 'Be brief.' }),
  'a loop by hand': (model) => loop(wrap(model, withTools([weather]))),
  'a chain by hand': (model) => loop(chain(model, runTools([weather]))),
} satisfies Record<string, (model: Parameters<typeof loop>[0]) => unknown>

for (const [name, layer] of Object.entries(layers)) {
  test(
    `${name} runs the tools of spoken turns, and nothing is sent twice`,
    withCall(calling, async (voice, server) => {
      voice.sink.use(layer)
      assert.equal(lines((await say(voice)).messages), [
        'user: Weather?',
        'assistant: Wait.',
        'tool: ',
        'assistant: It snows.',
      ])
      await say(voice)
      assert.equal(held(server), CALLED)
      assert.is(sent(server, 'conversation.item.create').length, 1)
      assert.equal(server.connections[0]!.errors, [])
    }),
  )

  test(
    `${name} takes it as a model through fromDuplex`,
    withCall(calling, async (voice, server) => {
      const harness = layer(fromDuplex(voice))
      assert.is((await collect(harness([text('Weather?')]))).text, 'It snows.')
      await collect(harness([text('Thanks')]))
      assert.equal(held(server), CALLED)
      assert.equal(sent(server, 'conversation.item.delete'), [])
    }),
  )
}

test(
  'a session holds what was heard, and seeds the next call',
  withCall({ transcripts: ['Count', 'Stop', 'Again'], replies: [LONG, 'Sure.', 'No.'] }, async (voice, server) => {
    const sessions = memorySessions()
    const second = openaiRealtime({ model: 'm', baseURL: server.url, clock: fakeClock() })
    for (const each of [voice, second]) {
      each.sink.use((model) => agent({ model, sessions }))
      write(each, param('session', 'call'))
    }
    write(voice, speech(), silence())
    await listen(voice, 2)
    write(voice, speech(), silence())
    await until(() => sent(server, 'conversation.item.truncate').length)
    assert.is((await next(voice)).reason, 'aborted')
    assert.is((await next(voice)).text, 'Sure.')
    const heard = ['user: Count', 'assistant: one two', 'user: Stop', 'assistant: Sure.']
    assert.equal(await stored(sessions), heard)
    assert.equal(held(server), heard.with(1, 'assistant: 200 ms'))

    await say(second)
    second.sink.end()
    await next(second)
    assert.equal(held(server), [...heard, 'user: Again', 'assistant: No.'])
    assert.ok(server.connections[1]!.items[4]!.audioMs, 'The last turn is still the speech itself')
  }),
)

test(
  'a run that is cancelled through fromDuplex does not read the rest as heard',
  withCall({ replies: [LONG, 'Sure.'] }, async (voice, server) => {
    const sessions = memorySessions()
    const helper = agent({ model: fromDuplex(voice), sessions })
    const run = helper.run('Count', { session: 'call' })
    let pieces = 0
    for await (const frame of run) {
      if (frame.type !== 'AUDIO' || ++pieces !== 2) continue
      await new Promise((resolve) => setTimeout(resolve, 20))
      run.cancel()
    }
    assert.ok(pieces <= 3, 'It reads one frame ahead')
    await helper.run('Stop', { session: 'call' })
    assert.equal(held(server), ['user: Count', `assistant: ${pieces * 100} ms`, 'user: Stop', 'assistant: Sure.'])
    assert.is((await stored(sessions))[1], `assistant: ${LONG.split(' ').slice(0, pieces).join(' ')}`)
  }),
)

test(
  'through fromDuplex, neither a session nor a setting reaches the next caller',
  withCall({ replies: () => 'Yes.' }, async (voice, server) => {
    const helper = agent({ model: fromDuplex(voice), sessions: memorySessions() })
    await helper.run('I am Ada', { session: 'a', systemSuffix: 'For Ada' })
    await helper.run('I am Bo', { session: 'b' })
    assert.equal(held(server), ['user: I am Bo', 'assistant: Yes.'])
    assert.is(sent(server, 'session.update').at(-1)!.session.instructions, '')
    await helper.run([speech()])
    assert.equal(sent(server, 'conversation.item.create').at(-1)!.item.content, [
      { type: 'input_audio', audio: speech().content.data },
    ])
    assert.is(held(server).length, 2)
  }),
)

for (const isInside of [true, false]) {
  test(
    `a retry ${isInside ? 'inside' : 'outside'} mends a dropped socket`,
    withCall({ replies: ['Hello.', { text: 'Well', ending: 'drop' }, 'Back.'] }, async (voice, server) => {
      const retry = { baseDelayMs: 0 }
      if (isInside) voice.sink.use((model) => agent({ model, retry }))
      const outside = isInside ? undefined : agent({ model: fromDuplex(voice), retry })
      for (const words of ['Hi', 'And?']) assert.is((await (outside?.run(words) ?? ask(voice, words))).reason, 'end')
      assert.equal(held(server), ['user: Hi', 'assistant: Hello.', 'user: And?', 'assistant: Back.'])
    }),
  )
}

test(
  'a call waits for its approval, and a decision resumes it',
  withCall(
    { transcripts: ['Pay'], replies: [{ calls: [{ name: 'pay' }] }, 'Paid.', 'Bye.'] },
    async (voice) => {
      const payers: unknown[] = []
      const pay = tool({
        name: 'pay',
        description: 'Pays',
        inputSchema,
        needsApproval: true,
        execute: (_, { context }) => payers.push(context),
      })
      voice.sink.use((model) => agent({ model, tools: [pay], sessions: memorySessions() }))
      write(voice, param('session', 'call'))
      const { pending } = await say(voice)
      assert.equal([pending?.[0]?.awaiting, payers], ['approval', []])
      write(voice, silence(), param('decisions', pending!.map(approve)), end())
      assert.equal([(await next(voice)).text, payers], ['Paid.', ['Ada']])
      assert.is((await ask(voice, 'Bye')).text, 'Bye.')
    },
    { context: 'Ada' },
  ),
)

test(
  'speech during a tool cancels it, and the call is closed before the new words',
  withCall(
    { transcripts: ['Look', 'Never mind'], replies: [{ calls: [{ name: 'slow' }] }, 'Fine.'] },
    async (voice, server) => {
      const execute = () => (write(voice, speech(), silence()), new Promise(() => {}))
      voice.sink.use((model) =>
        agent({
          model,
          tools: [tool({ name: 'slow', description: 'Slow', inputSchema, execute })],
          sessions: memorySessions(),
        }),
      )
      write(voice, param('session', 'call'))
      assert.is((await say(voice)).reason, 'aborted')
      assert.is((await next(voice)).text, 'Fine.')
      assert.equal(
        server.connections[0]!.items.map(({ kind }) => kind),
        ['user', 'function_call', 'function_call_output', 'user', 'assistant'],
      )
    },
  ),
)

test(
  'speech that a guard stops or cannot read is never answered, and leaves the server',
  withCall({ transcripts: ['My PIN is 1234', null, '', 'Hi'], replies: ['Hello.'] }, async (voice, server) => {
    voice.sink.use(guardInput((words) => (words.includes('PIN') ? { stop: 'No PINs' } : undefined)))
    assert.is((await say(voice)).reason, 'blocked')
    assert.is((await say(voice)).error?.kind, 'transcription')
    assert.is((await say(voice)).reason, 'silence')
    await say(voice)
    assert.equal(held(server), ['user: Hi', 'assistant: Hello.'])
  }),
)

test(
  'guardOutput holds the sound back, and redact changes only the transcript',
  withCall({ replies: ['The code is 1234', 'A rude word'] }, async (voice) => {
    const guard = guardOutput((words) => (words.includes('rude') ? { stop: 'Rude' } : undefined))
    voice.sink.use((model) => agent({ model, stages: [redact([/\d{4}/g]), guard] }))
    write(voice, text('Code?'), end(), text('Swear'), end())
    const [first, second] = [await listen(voice), await listen(voice)]
    assert.not.match((await collect(first)).text, '1234')
    assert.equal(
      [first, second].map((frames) => frames.filter(({ type }) => type === 'AUDIO').length),
      [4, 0],
    )
    assert.is((await collect(second)).reason, 'blocked')
  }),
)

test(
  'a budget stops a turn, and a trace has its words but not its sound',
  withCall(calling, async (voice, server) => {
    const folder = mkdtempSync(join(tmpdir(), 'voice-'))
    const trace = traceTo(join(folder, 'trace.jsonl'))
    voice.sink.use((model) => agent({ model, tools: [weather], extensions: [budget({ tokens: 12 }), trace] }))
    assert.is((await say(voice)).reason, 'budget')
    assert.is(sent(server, 'response.create').length, 1)
    trace.close()
    const written = readFileSync(join(folder, 'trace.jsonl'), 'utf8')
    rmSync(folder, { recursive: true })
    for (const part of ['Weather?', 'Wait.', '"AUDIO"', 'gpt-realtime']) assert.match(written, part)
    assert.not.match(written, /[\w+/]{200}/)
  }),
)

test(
  'speech that a typed turn overtakes reaches the model in the order that is stored',
  withCall(
    { transcripts: ['Spoken'], replies: () => 'Yes.' },
    async (voice, server) => {
      voice.sink.use((model) => agent({ model, sessions: memorySessions() }))
      voice.sink.use(
        guardInput(async (words) => {
          if (words !== 'Typed') return
          write(voice, speech(), silence())
          await until(() => server.connections[0]?.items.length)
          await new Promise((resolve) => setTimeout(resolve, 20))
        }),
      )
      write(voice, param('session', 'call'))
      await ask(voice, 'Typed')
      await next(voice)
      assert.equal(held(server), ['user: Typed', 'assistant: Yes.', 'user: Spoken', 'assistant: Yes.'])
    },
    { turnDetection: { interrupt_response: false } },
  ),
)

test(
  'a drop while a turn waits for its transcript is one retryable ERROR',
  withCall({ replies: ['Yes.'] }, async (voice, server) => {
    voice.sink.use((model) => agent({ model }))
    const first = next(voice)
    await until(() => sent(server, 'session.update').length)
    server.connections[0]!.send({ type: 'input_audio_buffer.speech_stopped', item_id: 'spoken' })
    server.connections[0]!.drop()
    assert.is((await first).error?.retryable, true)
    assert.is((await ask(voice, 'Hi')).text, 'Yes.')
  }),
)

test.run()
