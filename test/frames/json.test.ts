import * as assert from 'uvu/assert'
import { parseArguments, parseExact } from '../../src/frames/json.ts'
import { suite } from '../support/suite.ts'

const test = suite('exact JSON')

test('a number that would change becomes its digits', () => {
  for (const digits of ['9007199254740993', '-1234567890123456789', '1e999', '1e-999', '12345678901234567890.5']) {
    assert.equal(parseExact(`{"a":[${digits}]}`), { value: { a: [digits] }, inexact: [digits] })
  }
})

test('any other number, and digits in a string, stay as they are', () => {
  for (const json of [
    '9007199254740991',
    '1e21',
    '100000000000000000000',
    '0.12345678901234567890',
    '0e999',
    '"\\" 1234567890123456789"',
  ]) {
    assert.equal(parseExact(json), { value: JSON.parse(json), inexact: [] })
  }
})

test('arguments keep their text when it cannot be read as it stands', () => {
  const long = '{"id": 1234567890123456789}'
  assert.equal(parseArguments(long), { input: { id: '1234567890123456789' }, malformed: long })
  assert.equal(parseArguments('{"id":'), { input: {}, malformed: '{"id":' })
  assert.equal(parseArguments('{"id":1.10}'), { input: { id: 1.1 } })
  for (const empty of ['', ' \n', 'null']) assert.equal(parseArguments(empty), { input: {} })
})

test('strings end where JSON ends them, however many escapes they have', () => {
  for (const text of ['\\', '\\"', '"\\\\', '\n'.repeat(5_000_000)]) {
    const { value, inexact } = parseExact(`[${JSON.stringify(text)},-1234567890123456789,"1e999",1.5e-7]`)
    assert.ok((value as unknown[])[0] === text)
    assert.equal([(value as unknown[]).slice(1), inexact.length], [['-1234567890123456789', '1e999', 1.5e-7], 1])
  }
})

test.run()
