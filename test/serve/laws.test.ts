import { fromDuplex, type Stage } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { remote } from 'it-harness/serve'
import { assertLaws, checkDuplex, checkStage, scripted } from 'it-harness/testing'
import { suite } from '../support/suite.ts'
import { closeServers, KEY, serve } from './support.ts'

const test = suite('laws')
test.afterEach(closeServers)

test('the remote duplex keeps the laws', async () => {
  // The server is no part of the duplex, so it starts outside the check. Each duplex gets a model name of its own.
  const stages: Stage[] = []
  const agents = Object.fromEntries(
    Array.from({ length: 100 }, (_, at): [string, Stage] => [`stage-${at}`, (input, run) => stages[at]!(input, run)]),
  )
  const { url } = await serve(scripted(), { agents })
  await assertLaws(checkDuplex((stage) => remote({ url, apiKey: KEY, model: `stage-${stages.push(stage) - 1}` })))
})

test('and so does a remote agent as a stage', async () => {
  const { url } = await serve(agent({ model: scripted(() => ['Hello ', 'there.']) }))
  await assertLaws(checkStage(fromDuplex(() => remote({ url, apiKey: KEY, model: 'bot' }))))
})

test.run()
