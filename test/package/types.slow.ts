import { spawnSync } from 'node:child_process'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { readApi } from './api.ts'

const test = suite('types')

test('every type in a public signature can be imported', () => {
  // A constant that a type is derived from, as in `(typeof LEVELS)[number]`, is reached through that type.
  const types = readApi().unnamed.filter(({ text }) => /^(type|interface|class) /.test(text))
  assert.equal(
    types.map(({ file, text }) => `${text.split(/[\s<]/)[1]} in ${file.replace(/.*\/(src|harnesses)\//, '$1/')}`),
    [],
  )
})

test('what should compile does, and what should not does not', () => {
  const { status, stdout } = spawnSync('npx', ['tsc', '-p', 'test/package/typed'], { encoding: 'utf8' })
  assert.is(status, 0, stdout)
})

test.run()
