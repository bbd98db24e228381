import { event } from 'it-harness'
import { setImmediate as turn } from 'node:timers/promises'
import * as assert from 'uvu/assert'
import { createOutlet } from '../../src/tools/outlet.ts'
import { suite } from '../support/suite.ts'

const test = suite("a step's outlet")

const billed = event('usage', {}, { inputTokens: 1, outputTokens: 1 })

test('a tool that emits without end is held a few frames ahead, and its frames keep their order', async () => {
  const outlet = createOutlet()
  let emitted = 0
  const writing = (async () => {
    while (emitted < 100) await outlet.emit(event('progress', emitted++))
    outlet.end()
  })()
  for (let read = 0; read < 100; read++) {
    await turn()
    assert.ok(emitted <= read + 17)
    assert.equal(await outlet.read(), event('progress', read))
  }
  assert.is(await outlet.read(), undefined)
  await writing
})

test('usage waits until the reader has asked for what follows it', async () => {
  const outlet = createOutlet()
  let isDealtWith = false
  const emitting = outlet.emit(billed).then(() => (isDealtWith = true))
  assert.is(await outlet.read(), billed)
  await turn()
  assert.is(isDealtWith, false)
  const last = outlet.read()
  await emitting
  outlet.end()
  assert.is(await last, undefined)
})

test('nothing waits for a reader that has left, and nothing more is kept', async () => {
  const outlet = createOutlet()
  const waits = [outlet.emit(billed), outlet.emit(billed)]
  await outlet.read()
  outlet.close()
  await Promise.all([...waits, outlet.emit(billed)])
  assert.is(await outlet.read(), undefined)
})

test('each frame that is read makes room for one more, so a tool need not wait for the buffer to empty', async () => {
  const outlet = createOutlet()
  let emitted = 0
  const tool = (async () => {
    for (; emitted < 40; emitted++) await outlet.emit(event('progress', emitted))
  })()
  for (let read = 0; read <= 24; read++) {
    await turn()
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
  await turn()
  assert.not.ok(isReleased)
  void outlet.read()
  await emitted
})

test.run()
