import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { chaos } from './chaos.ts'

const test = suite('chaos')

test(
  '1,000 conversations over sockets, with 30% of their calls faulted',
  async () => {
    const { calls, faults, failed } = await chaos({ count: 1000, overSockets: true })
    console.log({ calls, faults, failed })
    assert.ok(Math.abs(faults / calls - 0.3) < 0.03)
    assert.ok(failed < 5)
  },
  { timeoutMs: 600_000 },
)

test.run()
