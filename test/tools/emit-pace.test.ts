import { setImmediate } from 'node:timers/promises'
import * as assert from 'uvu/assert'
import { event } from '../../src/frames/factories.ts'
import { createOutlet } from '../../src/tools/outlet.ts'
import { suite } from '../support/suite.ts'

const test = suite('the pace of emit')

test('each frame that is read makes room for one more, so a tool need not wait for the buffer to empty', async () => {
  const outlet = createOutlet()
  let emitted = 0
  const tool = (async () => {
    for (; emitted < 40; emitted++) await outlet.emit(event('progress', emitted))
  })()
  for (let read = 0; read <= 24; read++) {
    await setImmediate()
    assert.is(emitted, 16 + read)
    assert.equal(await outlet.read(), event('progress', read))
  }
  await tool
})

test('usage behind a full buffer still waits until the reader has dealt with it', async () => {
  const outlet = createOutlet()
  for (let at = 0; at < 16; at++) await outlet.emit(event('progress', at))
  let isReleased = false
  const usage = { inputTokens: 1, outputTokens: 1 }
  const emitted = outlet.emit({ type: 'EVENT', content: { name: 'spent', usage } }).then(() => (isReleased = true))
  for (let at = 0; at < 17; at++) await outlet.read()
  await setImmediate()
  assert.not.ok(isReleased)
  void outlet.read()
  await emitted
})

test.run()
