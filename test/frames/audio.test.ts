import {
  answer,
  audio,
  chain,
  collect,
  committed,
  end,
  redact,
  requireReply,
  reset,
  step,
  text,
  wrap,
} from 'it-harness'
import type { Frame, FrameInput, ModelRequest } from 'it-harness'
import { guardOutput } from 'it-harness/guards'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('the AUDIO frame')
const sound = (...bytes: number[]) => audio(Uint8Array.from(bytes))

async function all(frames: FrameInput) {
  const seen: Frame[] = []
  for await (const frame of frames) seen.push(frame)
  return seen
}

test('in a request its pieces join into one attachment, whatever their padding', async () => {
  let asked: ModelRequest | undefined
  await all(answer((request) => ((asked = request), [end()]))([sound(9), reset(), sound(1), text('Hi'), sound(2, 3)]))
  const content = [
    { type: 'audio', mediaType: 'audio/pcm', data: 'AQID' },
    { type: 'text', text: 'Hi' },
  ]
  assert.equal(asked?.messages, [{ role: 'user', content }])
})

test('one that has no base64 is refused', async () => {
  const bad = { type: 'AUDIO', content: { data: [1], mediaType: 'audio/pcm' } } as unknown as Frame
  assert.match((await collect(answer(() => [end()])([bad]))).error!.message, 'base64')
})

test('it is provisional output, and a reply of sound alone is not empty', async () => {
  const frames = [sound(1), reset(), sound(2), step('end'), end()]
  assert.equal(await all(committed()(frames)), frames.slice(1))
  assert.equal(
    await all(
      wrap(
        answer(() => frames),
        requireReply(),
      )([text('Hi')]),
    ),
    frames,
  )
})

test('redaction neither changes it nor holds it back, and still finds a secret that it divides', async () => {
  const frames = await all(chain(redact([/AQID|secret/g]))([text('sec'), sound(1, 2, 3), text('ret'), end()]))
  assert.equal(frames[0], sound(1, 2, 3))
  assert.not.match((await collect(frames)).text, 'sec')
})

test('a guard that changes the words drops the sound of the old ones', async () => {
  const reply = [sound(1), text('Old'), step('end'), end()]
  assert.equal(await all(guardOutput(() => ({ rewrite: 'New' }))(reply)), [text('New'), step('end'), end()])
  assert.equal(await all(guardOutput(() => {})(reply)), reply)
})

test.run()
