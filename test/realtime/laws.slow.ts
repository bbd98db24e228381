import { openaiRealtime, paceAudio, sentences } from 'it-harness/realtime'
import { assertLaws, checkDuplex, checkStage } from 'it-harness/testing'
import { suite } from '../support/suite.ts'
import { withCall } from './support.ts'

const test = suite('realtime under the law kit')

test(
  'it keeps the laws of a duplex, bare and around a stage',
  withCall({ replies: () => 'one two three four five' }, async (_voice, { url }) => {
    const open = () => openaiRealtime({ model: 'm', baseURL: url })
    await assertLaws(checkDuplex(open))
    await assertLaws(
      checkDuplex((stage) => {
        const voice = open()
        voice.sink.use(() => stage)
        return voice
      }),
    )
  }),
)

test('the stages for speech keep the laws', async () => {
  await assertLaws(checkStage(sentences()))
  await assertLaws(checkStage(paceAudio()))
})

test.run()
