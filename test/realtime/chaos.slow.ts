import fc from 'fast-check'
import { cancel, end, isTerminal, param, sleep, systemClock, text, textOf, tool, type Frame } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { memorySessions, readSession } from 'it-harness/sessions'
import type { MockRealtimeOptions } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { silence, speech, until, withCall, write } from './support.ts'

const test = suite('a realtime conversation in any order')
const look = tool({ name: 'look', inputSchema: { type: 'object' }, execute: () => sleep(2) })
const INPUTS = {
  type: [text('Typed'), end()],
  speak: [speech()],
  pause: [silence()],
  say: [speech(), silence()],
  end: [end()],
  cancel: [cancel()],
  drop: [],
} satisfies Record<string, Frame[]>
const steps = fc.array(fc.tuple(fc.constantFrom(...(Object.keys(INPUTS) as (keyof typeof INPUTS)[])), fc.nat(8)), {
  maxLength: 12,
  size: 'max',
})

for (const isLayered of [false, true]) {
  test(`whatever came before, the last request is answered once (layered: ${isLayered})`, async () => {
    const property = fc.asyncProperty(steps, async (given) => {
      let count = 0
      const script: MockRealtimeOptions = {
        transcripts: Array.from({ length: 40 }, (_, at) => `Spoken ${at}`),
        replies(items) {
          if (items.some((item) => item.text === 'Last')) return 'Done.'
          if (items.some((item) => item.text === 'Ready?')) return 'Ready.'
          return ++count % 3 === 0
            ? { text: 'Let me look.', calls: [{ name: 'look' }] }
            : `Reply ${count} has some words`
        },
      }
      // After a drop, the next connection waits for the clock.
      await withCall(
        script,
        async (voice, server) => {
          const sessions = memorySessions()
          if (isLayered) {
            voice.sink.use((model) => agent({ model, tools: [look], sessions, retry: { baseDelayMs: 0 } }))
            write(voice, param('session', 'call'))
          }
          const frames: Frame[] = []
          const reading = (async () => {
            for await (const frame of voice.source) if (frames.push(frame) && frame.type === 'AUDIO') await sleep(1)
          })()
          for (const [name, ms] of given) {
            write(voice, ...INPUTS[name])
            if (name === 'drop') server.connections.at(-1)?.drop()
            if (ms > 1) await sleep(ms)
          }
          write(voice, silence())
          // A request that is answered shows that no speech and no drop is still on its way.
          const isAnswered = () => frames.some((frame) => frame.type === 'TEXT' && frame.content.text === 'Ready.')
          while (!isAnswered()) {
            const before = frames.length
            write(voice, text('Ready?'), end())
            await until(() => frames.slice(before).some(isTerminal))
          }
          voice.sink([text('Last'), end()])
          await reading

          assert.ok(isTerminal(frames.at(-1)!))
          const { items } = server.connections.at(-1)!
          assert.equal([items.filter((item) => item.text === 'Last').length, items.at(-1)!.text], [1, 'Done.'])
          const failures = frames.flatMap((frame) =>
            frame.type === 'ERROR' && frame.content.kind !== 'network' ? frame.content.message : [],
          )
          assert.equal(failures, [])
          if (!isLayered) return
          const { messages } = await readSession(sessions, 'call')
          assert.equal(
            items.filter(({ kind }) => kind === 'user').map((item) => item.text),
            messages.filter(({ role }) => role === 'user').map(textOf),
          )
        },
        { clock: systemClock },
      )()
    })
    await fc.assert(property, {
      seed: 1,
      numRuns: 20,
      endOnFailure: true,
      includeErrorInReport: true,
    })
  })
}

test.run()
