import { abortable, type Layer, type Stage } from 'it-harness'
import { assertLaws, checkLayer, checkStage } from 'it-harness/testing'
import { journalLayers } from '../../src/durable/journal.ts'
import { unpublished } from '../../src/durable/unpublished.ts'
import { suite } from '../support/suite.ts'
import { memoryJournal } from './memory-journal.ts'

const test = suite('durable laws')

test('the model layer obeys the laws', async () => {
  // As in a worker, each run has a journal of its own.
  const journalled: Layer = (inner) => (input, run) => journalLayers(memoryJournal()).modelLayer(inner)(input, run)
  await assertLaws(
    checkLayer(journalled, { breaks: { 1: 'From its first STEP on, a reply is read to its end and recorded' } }),
  )
})

test('the filter of published frames obeys the laws', async () => {
  const filter: Stage = (input, run) => unpublished(abortable(input, run?.signal), [])
  await assertLaws(checkStage(filter))
})

test.run()
