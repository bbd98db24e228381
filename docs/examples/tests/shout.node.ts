import { test } from 'node:test'
import { chain, stage, text } from 'it-harness'
import { assertFrames, assertLaws, checkStage, scripted } from 'it-harness/testing'

const shout = stage({ TEXT: ({ content }) => text(content.text.toUpperCase()) })

await test('obeys the laws', () => assertLaws(checkStage(shout)))

await test('shouts', () => {
  const harness = chain(scripted(['Hel', 'lo']), shout)
  return assertFrames(harness([text('Hi')]), [text('HELLO'), 'STEP', 'END'])
})
