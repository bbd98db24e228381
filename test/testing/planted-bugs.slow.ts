import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { PLANTED } from './planted-bugs.ts'

const test = suite('the law kit finds planted bugs')

test('forty bugs are planted', () => assert.is(new Set(PLANTED.map(([name]) => name)).size, 40))

for (const [name, law, check] of PLANTED) {
  test(`law ${law}: ${name}`, async () => {
    const { failures } = await check()
    const isFound = failures.some((each) => each.law === law)
    assert.ok(isFound, `Found only: ${failures.map(({ message }) => message).join('\n')}`)
  })
}

test.run()
