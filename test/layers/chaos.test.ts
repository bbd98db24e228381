import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { chaos } from './chaos.ts'

const test = suite('chaos')

test('24 conversations, with 30% of their calls faulted, give the same messages', async () => {
  assert.is((await chaos({ count: 24 })).failed, 0)
})

test('with 85% faulted, those that fail do so cleanly', async () => {
  assert.ok((await chaos({ count: 6, rate: 0.85 })).failed > 0)
})

test.run()
