import { pushable } from 'it-pushable'
import { answer, chain, end, event, isTerminal, isText, sleep, stage, step, text } from 'it-harness'
import { reset, toolCall, toolInput, toolResult, type Frame, type Stage } from 'it-harness'
import { assertLaws, checkStage, fakeClock, scripted, type CheckOptions, type Law } from 'it-harness/testing'
import { randomUUID } from 'node:crypto'
import { readFile } from 'node:fs/promises'
import { createServer, type Server } from 'node:net'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('checkStage')

const never = new Promise<never>(() => {})
const call = { id: 'a', name: 'add', input: {} }
const mapText = (change: (words: string) => string) => stage({ TEXT: ({ content }) => text(change(content.text)) })

/** A model with no help from the toolkit. */
function replying(...frames: unknown[]): Stage {
  return async function* (input) {
    for await (const _ of input);
    yield* frames as Frame[]
  }
}

/** Passes everything, and does something else besides. */
function alongside(act: (signal: AbortSignal | undefined) => unknown): Stage {
  return async function* (input, run) {
    await act(run?.signal)
    yield* input
  }
}

/** Holds text back until another frame comes. */
function holding(state: () => { held: string }, keepsOnReset = false): Stage {
  return async function* (input) {
    const box = state()
    box.held = ''
    for await (const frame of input) {
      if (isText(frame)) box.held += frame.content.text
      else if (frame.type === 'RESET' && keepsOnReset) yield frame
      else {
        if (box.held) yield text(box.held.replaceAll('secret', '***'))
        box.held = ''
        yield frame
      }
    }
    if (box.held) yield text(box.held)
  }
}

const sound: Record<string, Stage> = {
  'a plain generator': async function* (input) {
    for await (const frame of input) yield isText(frame) ? text(frame.content.text.toUpperCase()) : frame
  },
  'the identity': (input) => input as AsyncIterable<Frame>,
  'handlers by type': mapText((words) => words.toUpperCase()),
  'a replacement of one character': mapText((words) => words.replace(/[aeiou]/g, '*')),
  'a filter': stage({ REASONING: () => null, EVENT: () => null, STATE: () => null }),
  'a stage that holds text back': holding(() => ({ held: '' })),
  'a stage that rebuilds END': stage({ END: ({ content }) => end(content.reason) }),
  'a stage that stamps ids and times': stage({
    STEP: (frame) => [frame, event('seen', { at: Date.now(), elapsedMs: Math.random(), key: randomUUID() })],
  }),
  'a stage that waits a little': alongside(() => sleep(2)),
  'a stage with a timeout signal': alongside(() => void AbortSignal.timeout(60_000)),
  'a stage that cleans up': async function* (input, run) {
    const timer = setInterval(() => {}, 1000)
    const listener = () => {}
    run?.signal.addEventListener('abort', listener)
    try {
      yield* input
    } finally {
      clearInterval(timer)
      run?.signal.removeEventListener('abort', listener)
    }
  },
  'a stage that tags every frame': async function* (input) {
    for await (const frame of input) yield { ...frame, seenBy: 'me' }
  },
  'a stage that leaves out a needless RESET': stage(() => {
    let isDirty = false
    const mark = () => void (isDirty = true)
    return { TEXT: mark, REASONING: mark, TOOL: mark, RESET: (frame) => (isDirty ? frame : null) }
  }),
  'a chain': chain(
    mapText((words) => words.toLowerCase()),
    holding(() => ({ held: '' })),
  ),
  'a plain model': replying(text('Hi'), step('end'), end()),
  'a model that leaves a call pending': replying(toolCall(call), step('tool_use'), end('tool_use')),
  'a model that throws when it is stopped': answer(async function* (_request, run) {
    await sleep(1, run?.signal)
    yield* [text('Hi'), end()]
  }),
  'a script of one reply': scripted({ reasoning: 'Hm', text: ['a', 'b'], calls: [{ name: 'add' }] }),
  'a script that fails': scripted({ text: 'a', error: 'Boom' }),
  'a script and a transform': chain(
    scripted('Hello'),
    mapText((words) => words.toUpperCase()),
  ),
}

for (const [name, subject] of Object.entries(sound)) test(`passes ${name}`, () => assertLaws(checkStage(subject)))

const servers: Server[] = []
test.after(() => servers.forEach((server) => server.close()))

const shared = { held: '' }
let count = 0
let hasGreeted = false

const broken: [Law, string, Stage, RegExp?, CheckOptions?][] = [
  [
    1,
    'reads as soon as it is called',
    (input) => {
      const queue = pushable<Frame>({ objectMode: true })
      void (async () => {
        for await (const frame of input) queue.push(frame)
      })().then(() => queue.end(), queue.end)
      return queue
    },
    /before anything was read/,
  ],
  [
    1,
    'reads everything first',
    async function* (input) {
      const all = []
      for await (const frame of input) all.push(frame)
      yield* all
    },
    /frames ahead/,
  ],
  [1, 'reads past its stated bound', holding(() => ({ held: '' })), /bound is 0/, { readAhead: 0 }],
  [
    2,
    'drops what it does not know',
    async function* (input) {
      for await (const frame of input) if (isText(frame) || isTerminal(frame)) yield frame
    },
    /dropped a frame/,
  ],
  [
    2,
    'swaps pieces of text',
    async function* (input) {
      let held: Frame[] = []
      for await (const frame of input) {
        if (isText(frame)) held.unshift(text(frame.content.text.toUpperCase()))
        else yield* [...held.splice(0), frame]
      }
    },
    /changed the order/,
  ],
  [
    2,
    'lets text fall behind its STEP',
    async function* (input) {
      let held: Frame | undefined
      for await (const frame of input) {
        if (!isText(frame)) yield frame
        else {
          if (held) yield held
          held = frame
        }
      }
      if (held) yield held
    },
    /changed the order/,
  ],
  [2, 'mutates its input', stage({ TEXT: (frame) => void (frame.content.text += '!') }), /mutated/],
  [3, 'counts across calls', stage({ STEP: (frame) => [frame, event('steps', ++count)] })],
  [3, 'shares a buffer', holding(() => shared), /Beside other calls/],
  [
    3,
    'acts in its first call alone',
    stage({ STEP: (frame) => (hasGreeted ? frame : ((hasGreeted = true), [text('Hi'), frame])) }),
    /first call/,
  ],
  [4, 'hangs', alongside(() => never), /still pending/, { timeoutMs: 200 }],
  [4, 'hangs once the signal has fired', alongside((signal) => signal?.aborted && never), /still pending/],
  [4, 'starts I/O with a fired signal', alongside(() => readFile(new URL(import.meta.url))), /file operation/],
  [5, 'leaks a timer', alongside(() => void setInterval(() => {}, 1000)), /a timer \(at .*check-stage.test.ts/],
  [5, 'leaks a timer with no ref', alongside(() => void setTimeout(() => {}, 60_000).unref()), /a timer/],
  [5, 'leaks a timer of a fake clock', alongside(() => fakeClock().after(5, () => {})), /fake clock/],
  [5, 'leaks a listener', alongside((signal) => signal?.addEventListener('abort', () => {})), /listener/],
  [5, 'leaks a server', alongside(() => servers.push(createServer().listen(0, '127.0.0.1'))), /a server/],
  [
    5,
    'clears its timer only at the end',
    async function* (input) {
      const timer = setInterval(() => {}, 1000)
      yield* input
      clearInterval(timer)
    },
    /When its reader left after frame 1, it left a timer/,
  ],
  [5, 'throws from a timer', alongside(() => setImmediate(() => assert.unreachable('Late'))), /exception \(Late\)/],
  [5, 'leaves a rejection', alongside(() => void Promise.reject(new Error('Lost'))), /unhandled rejection \(Lost\)/],
  [
    5,
    'does not close upstream',
    async function* (input) {
      const iterator = (input as AsyncIterable<Frame>)[Symbol.asyncIterator]()
      for (let next = await iterator.next(); !next.done; next = await iterator.next()) yield next.value
    },
    /did not close upstream/,
  ],
  [6, 'replaces a common word piece by piece', mapText((words) => words.replace(/secret/g, '***'))],
  [6, 'replaces a pattern of its own', mapText((words) => words.replace(/\bZX-\d{4}(?:q|r)+/g, '#'))],
  [
    6,
    'tests a pattern of its own',
    async function* (input) {
      for await (const frame of input) yield isText(frame) && /xyzzy\d/.test(frame.content.text) ? text('#') : frame
    },
  ],
  [6, 'trims each piece', mapText((words) => words.trim())],
  [6, 'acts only on text that is given', mapText((words) => (words === 'qq' ? '' : words)), /./, { inputs: ['qq'] }],
  [7, 'keeps held text across RESET', holding(() => ({ held: '' }), true)],
  [7, 'swallows RESET', stage({ RESET: () => null })],
  [
    7,
    'counts retracted text',
    stage(() => {
      let length = 0
      return {
        TEXT: ({ content }) => void (length += content.text.length),
        END: (frame) => [event('length', length), frame],
      }
    }),
  ],
  [8, 'gives two terminals', replying(text('Hi'), end(), end()), /two terminals/],
  [8, 'gives no terminal', replying(text('Hi'), step('end')), /no terminal/],
  [8, 'goes on after its terminal', replying(end(), text('Hi')), /after the terminal/],
  [
    8,
    'adds a terminal to a stream that has one',
    async function* (input) {
      yield* input
      yield end()
    },
    /two terminals/,
  ],
  [8, 'throws', alongside(() => Promise.reject(new Error('Boom'))), /threw: Boom/],
  [8, 'is no generator', (() => undefined) as unknown as Stage, /threw/],
  [8, 'waits for a signal alone', scripted({ hang: true }), /No frame came/, { timeoutMs: 200 }],
  [
    8,
    'never ends',
    async function* () {
      for (;;) yield text('more')
    },
    /did not end/,
  ],
  [
    9,
    'hides a failure of upstream',
    async function* (input) {
      try {
        yield* input
      } catch {
        yield end()
      }
    },
  ],
  [10, 'repeats an id', replying(toolCall(call), toolCall(call), step('tool_use'), end('tool_use')), /Two calls/],
  [10, 'leaves a call incomplete', replying(toolInput(call, '{'), step('tool_use'), end('tool_use')), /complete/],
  [10, 'gives a call no input', replying(toolCall({ ...call, input: undefined }), end()), /an input/],
  [10, 'runs a retracted call', replying(toolCall(call), reset(), toolResult(call, 1), end()), /retracted/],
  [10, 'answers twice', replying(toolCall(call), toolResult(call, 1), toolResult(call, 1), end()), /two results/],
  [10, 'moves on from a call', replying(toolCall(call), step('tool_use'), text('a'), step('end'), end()), /no result/],
  [11, 'gives a Date', replying(event('at', { when: new Date() }), end()), /"when" is/],
  [11, 'gives a BigInt', replying(step('end', { usage: { inputTokens: 1n as never, outputTokens: 0 } }), end())],
  [11, 'gives NaN', stage({ STEP: (frame) => [frame, event('cost', NaN)] }), /NaN/],
  [11, 'gives a string', replying('Hi', end()), /not a well-formed frame/],
  [11, 'gives TEXT with no text', replying({ type: 'TEXT', content: {} }, end()), /not a well-formed frame/],
]

for (const [law, name, subject, words = /./, options] of broken) {
  test(`law ${law} catches a stage that ${name}`, async () => {
    const { ok, failures } = await checkStage(subject, options)
    const failure = failures.find((each) => each.law === law)
    assert.ok(!ok && failure, `Found only: ${failures.map(({ message }) => message).join('\n')}`)
    assert.ok(failure.message.startsWith(`Law ${law} (${failure.name}): `))
    assert.match(failure.message, words)
  })
}

test('shows the smallest input, and no other law', async () => {
  const { failures } = await checkStage(mapText((words) => words.replace(/secret/g, '***')))
  assert.equal(
    failures.map(({ law, input }) => ({ law, input })),
    [{ law: 6, input: [text('s'), text('ecret')] }],
  )
})

test('a law can be broken on purpose', async () => {
  const lossy = stage({ RESET: () => null })
  assert.equal(await checkStage(lossy, { breaks: { 7: 'It shows drafts', 10: 'Likewise' } }), {
    ok: true,
    failures: [],
  })
})

test('a declared hang hides no other law', async () => {
  const stubborn = alongside((signal) => signal?.aborted && never)
  const sloppy = chain(stubborn, (input) => stage({ RESET: () => null })(input))
  const breaks = { 4: 'It finishes its work', 10: 'It runs drafts' }
  assert.is((await checkStage(sloppy, { breaks })).failures[0]?.law, 7)
  const stuck = alongside(() => never)
  assert.is((await checkStage(stuck, { breaks, timeoutMs: 20 })).failures[0]?.law, 4)
})

test('is not fooled by the timers of others, nor by one that is started once', async () => {
  const timers: NodeJS.Timeout[] = [setInterval(() => timers.push(setTimeout(() => {}, 60_000)), 1)]
  let sweeper: NodeJS.Timeout | undefined
  try {
    const leaky = checkStage(alongside(() => void timers.push(setTimeout(() => {}, 60_000))))
    await assertLaws(checkStage(alongside(() => (sweeper ??= setInterval(() => {}, 1000)))))
    assert.is((await leaky).ok, false)
  } finally {
    ;[...timers, sweeper].forEach(clearTimeout)
  }
})

test('leaves the script and the process as they were', async () => {
  const events = ['unhandledRejection', 'uncaughtException', 'newListener']
  const before = events.map((name) => process.listenerCount(name))
  const model = scripted('First')
  await checkStage(model)
  assert.equal(
    (
      await model([text('Hi')])
        [Symbol.asyncIterator]()
        .next()
    ).value,
    text('First'),
  )
  assert.equal(
    events.map((name) => process.listenerCount(name)),
    before,
  )
})

test('assertLaws gives the law, what happened and the input', async () => {
  const thrown = await assertLaws(checkStage(mapText((words) => words.replace('cat', 'dog')))).catch((error) => error)
  assert.match(
    thrown.message,
    /^Law 6 \(gives the same folded result.*result.text was 'cat' in place of 'dog'.\n {2}Input: TEXT 'c', TEXT 'at'$/,
  )
})

test('a mistake in the options is an error', async () => {
  const refusal = (options: object) => checkStage(sound['a filter']!, options).catch(({ message }) => message)
  assert.match(await refusal({ input: ['a'] }), /no option "input"/)
  assert.match(await refusal({ inputs: 'a' }), /must be an array/)
  assert.match(await refusal({ breaks: [2] }), /a reason for each law/)
  assert.match(await refusal({ readAhead: -1 }), /whole number/)
})

test.run()
