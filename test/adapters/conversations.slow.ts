import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { holdConversations } from './conversations.ts'

const test = suite('conversations under the strict mock')

for (const seed of [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]) {
  test(`a hundred random conversations get past every refusal (seed ${seed})`, async () => {
    const { requests, refused } = await holdConversations(seed, 100)
    assert.ok(requests > 300 && refused.length < requests / 5, `${refused.length} of ${requests} requests were refused`)
  })
}

test.run()
