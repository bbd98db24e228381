/** The laws of an adapter, tried against a provider that misbehaves. */
import { collect } from '../../frames/fold.ts'
import { isTerminal, isToolCall } from '../../frames/guards.ts'
import type { Reply } from '../script.ts'
import { show, showFrame } from '../show.ts'
import { eventually, turns } from '../waiting.ts'
import { findings, type Examiner, type Finding } from './examiner.ts'
import { leak } from './flow-laws.ts'
import { judgeOutput } from './output-laws.ts'
import type { Subject, Trial } from './trial.ts'

/** Changes how the body of a reply arrives. Each chunk that it is given is one event. */
export type Rewire = (body: ReadableStream<Uint8Array>) => AsyncIterable<Uint8Array>

/** Calls the adapter, whose provider will give this reply. */
export type Start = (reply: Reply, rewire?: Rewire) => Trial

const CALLS = [
  { name: 'lookup', input: { city: 'Tromsø' } },
  { name: 'lookup', input: { city: '東京' } },
]
const USAGE = { inputTokens: 12, outputTokens: 5 }
export const SHORT: Reply = { text: ['Hello ', 'there.'], usage: USAGE }
const FULL: Reply = { reasoning: ['Let me ', 'see.'], text: ['Naïve 😀', ' words.\n'], calls: CALLS, usage: USAGE }

const FAILURES: [string, Reply][] = [
  ['answered 401', { error: { status: 401 } }],
  ['answered 429', { error: { status: 429 } }],
  ['answered 500', { error: { status: 500 } }],
  ['sent an error in mid-stream', { text: 'Hello', error: { kind: 'overloaded' } }],
]

export const WIRE_EXPERIMENTS = [fidelity, failures, cuts, stalls, floods]

async function finish(subject: Subject, trial: Trial, when: string): Promise<Finding[]> {
  await trial.read()
  const found = judgeOutput(subject, trial).map(({ law, problem }) => ({ law, problem: `${when}: ${problem}` }))
  return [...found, ...findings({ 5: await leak(subject, trial, when) })]
}

/** The parts of a result that every adapter must get right. */
async function gist({ output }: Trial): Promise<string> {
  const { text, toolCalls, reason } = await collect(output)
  return show({ text, calls: toolCalls.map(({ name, input }) => ({ name, input })), reason })
}

const FULL_GIST = show({ text: 'Naïve 😀 words.\n', calls: CALLS, reason: 'tool_use' })

async function fidelity(start: Start, subject: Subject): Promise<Finding[]> {
  async function* byByte(body: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of body) for (const byte of chunk) yield Uint8Array.of(byte)
  }
  async function* atOnce(body: ReadableStream<Uint8Array>): AsyncGenerator<Uint8Array> {
    yield new Uint8Array(await new Response(body).arrayBuffer())
  }
  const plain = start(FULL)
  const found = await finish(subject, plain, 'When the provider sent text and two calls')
  const expected = await gist(plain)
  found.push(...findings({ 10: expected !== FULL_GIST && `The provider sent ${FULL_GIST}, and it gave ${expected}.` }))
  const { inputTokens, outputTokens } = (await collect(plain.output)).usage
  const [billed, reported] = [show(USAGE), show({ inputTokens, outputTokens })]
  found.push(...findings({ 14: reported !== billed && `The provider billed ${billed}, and it reported ${reported}.` }))
  for (const [how, rewire] of [
    ['byte by byte', byByte],
    ['all at once', atOnce],
  ] as const) {
    const trial = start(FULL, rewire)
    found.push(...(await finish(subject, trial, `When the reply came ${how}`)))
    const actual = await gist(trial)
    found.push(
      ...findings({ 6: actual !== expected && `Sent ${how}, the reply gave ${actual} in place of ${expected}.` }),
    )
  }
  return found
}

function failures(start: Start, subject: Subject): Promise<Finding[]> {
  return subject.each(FAILURES, async ([what, reply]) => {
    const trial = start(reply)
    const found = await finish(subject, trial, `When the provider ${what}`)
    const terminal = trial.output.find(isTerminal)
    const problem =
      terminal && terminal.type !== 'ERROR' && `When the provider ${what}, it gave ${showFrame(terminal)}.`
    return [...found, ...findings({ 8: problem })]
  })
}

async function cuts(start: Start, subject: Subject): Promise<Finding[]> {
  const unfinished: Reply = { ...FULL, cut: true }
  let events = 0
  await start(unfinished, async function* (body) {
    for await (const event of body) yield (events++, event)
  }).read()

  const places = Array.from({ length: events + 1 }, (_, count) => ['ended', 'broke'].map((how) => ({ count, how })))
  return subject.each(places.flat(), async ({ count, how }) => {
    const trial = start(unfinished, async function* (body) {
      let sent = 0
      for await (const event of body) {
        if (sent++ === count) break
        yield event
      }
      if (how === 'broke') throw new TypeError('terminated')
    })
    const when = `When the stream ${how} after ${count} of its events`
    const found = await finish(subject, trial, when)
    const terminal = trial.output.find(isTerminal)
    const whole = CALLS.map(({ input }) => show(input))
    const partial = trial.output.filter(isToolCall).find(({ content }) => !whole.includes(show(content.input)))
    return found.concat(
      findings({
        9: terminal?.type !== 'ERROR' && `${when}, it gave ${terminal ? showFrame(terminal) : 'no ERROR'}.`,
        10: partial && `${when}, it gave a call that was not complete: ${showFrame(partial)}.`,
      }),
    )
  })
}

async function stalls(start: Start, subject: Subject): Promise<Finding[]> {
  const trial = start({ ...SHORT, hang: true })
  await trial.stop(() => eventually(subject.timeoutMs / 10, () => trial.output.length > 0).then(() => turns(9)), true)
  const terminal = trial.output.find(isTerminal)
  const when = 'When the signal fired while the provider was silent'
  const problem = terminal?.type !== 'ABORT' && `${when}, it gave ${terminal ? showFrame(terminal) : 'no ABORT'}.`
  return findings({ 5: await leak(subject, trial, when), 8: problem })
}

async function floods(start: Start, { readAhead }: Examiner): Promise<Finding[]> {
  if (readAhead === Infinity) return []
  let made = 0
  function* pieces(): Generator<string> {
    while (made++ < readAhead + 100) yield 'more '
  }
  const trial = start({ text: pieces() })
  await trial.read(1)
  for (let seen = -1; seen < made; await turns()) seen = made
  await trial.leave()
  return findings({
    1: made - 1 > readAhead && `It read ${made - 1} events ahead of its reader, and the bound is ${readAhead}.`,
  })
}
