import { fileTools } from 'it-harness/tools'
import * as assert from 'uvu/assert'
import { suite } from '../../support/suite.ts'
import { caller, scratch } from '../../tools/support/helpers.ts'

const test = suite('file tools: minified files')

test('files on which a pattern runs out of time are named, and the others are searched', async () => {
  const code = 'var a=b;'
  const root = scratch({
    'a.js': 'a b a b!',
    'one-line.js': code.repeat(50_000),
    'wrapped.js': `${code.repeat(60)}\n`.repeat(1000),
    'z.js': 'a b a b!',
  })
  const { ok, fails } = caller({ tools: fileTools({ root }) })
  const pattern = 'a.*b.*a.*b.*!'
  assert.match(await ok('grep', { pattern }), /^a\.js:1: .*\nz\.js:1: .*\n\[2 skipped .* long lines, such as one-line/)
  assert.match(await fails('grep', { pattern, path: 'one-line.js' }), 'took too long')
})

test.run()
