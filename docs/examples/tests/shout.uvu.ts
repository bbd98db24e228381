import { test } from 'uvu'
import { chain, stage, text } from 'it-harness'
import { assertFrames, assertLaws, checkStage, scripted } from 'it-harness/testing'

const shout = stage({ TEXT: ({ content }) => text(content.text.toUpperCase()) })

test('obeys the laws', () => assertLaws(checkStage(shout)))

test('shouts', () => {
  const harness = chain(scripted(['Hel', 'lo']), shout)
  return assertFrames(harness([text('Hi')]), [text('HELLO'), 'STEP', 'END'])
})

test.run()
