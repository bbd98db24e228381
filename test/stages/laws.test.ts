import { committed, end, event, keyPatterns, reasoning, redact, reset, step, text } from 'it-harness'
import { assertLaws, checkStage } from 'it-harness/testing'
import { suite } from '../support/suite.ts'

const test = suite('stages: laws')

const inputs = [
  [reasoning('a sk-abc'), text('b sk-'), event('ping'), reset(), text('c sk-abc d s'), step('end'), end()],
]

test('redact', async () => {
  await assertLaws(checkStage(redact(keyPatterns)))
  await assertLaws(checkStage(redact([/sk-\w+/, /\b\w{5}\b/]), { inputs }))
})

test('committed', () => assertLaws(checkStage(committed(), { inputs })))

test.run()
