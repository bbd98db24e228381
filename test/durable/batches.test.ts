import * as assert from 'uvu/assert'
import { createBoundedPushable } from 'it-harness'
import { fakeClock } from 'it-harness/testing'
import { batches } from '../../src/durable/batches.ts'
import { suite } from '../support/suite.ts'

const test = suite('batches')
const tick = () => new Promise((resolve) => setImmediate(resolve))

test('the first item leaves at once, and what follows waits for the interval', async () => {
  const clock = fakeClock()
  const source = createBoundedPushable<number>()
  const seen: number[][] = []
  const reading = (async () => {
    for await (const batch of batches(source, 20, clock)) seen.push(batch)
  })()
  for (const item of [1, 2, 3]) await source.push(item).then(tick)
  assert.equal(seen, [[1]])
  source.end()
  await clock.advance(20)
  await reading
  assert.equal(seen, [[1], [2, 3]])
})

test('a stalled reader holds the source back, and leaving closes it', async () => {
  let produced = 0
  let isClosed = false
  async function* endless() {
    try {
      for (;;) yield produced++
    } finally {
      isClosed = true
    }
  }
  const reader = batches(endless(), 20, fakeClock())
  const { value } = await reader.next()
  await tick()
  assert.ok(produced - value.length <= 1001)
  await reader.return(undefined).then(tick)
  assert.ok(isClosed)
})

test('a failure comes after the items before it', async () => {
  async function* failing() {
    yield* [1, 2, 3]
    throw new Error('broken')
  }
  const seen: unknown[] = []
  try {
    for await (const batch of batches(failing(), 0)) seen.push(...batch)
  } catch (thrown) {
    seen.push((thrown as Error).message)
  }
  assert.equal(seen, [1, 2, 3, 'broken'])
})

test.run()
