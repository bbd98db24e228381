/** `acpAgent` against `serveAcp`, through a real process. */
import { fileURLToPath } from 'node:url'
import { duplex, param, start, textOf } from 'it-harness'
import type { AcpAgentOptions } from 'it-harness/acp'
import { assertLaws, checkDuplex, checkStage } from 'it-harness/testing'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'
import { cleanUp, started } from './support.ts'

const test = suite('the two sides of ACP')
test.afterEach(cleanUp)

/** The process is started first, since the kit allows one call far less time than that takes. */
async function bothSides(options?: Partial<AcpAgentOptions>) {
  const args = ['--import', 'tsx', fileURLToPath(new URL('served.ts', import.meta.url))]
  const stage = started({ command: process.execPath, args, ...options })
  assert.is((await start(stage, 'Hello')).text, 'Message 1.')
  return stage
}

test('they keep the laws of a stage, with an approver and without', async () => {
  await assertLaws(checkStage(await bothSides({ approve: () => true }), { inputs: ['look', 'pay', 'fail'] }))
  await assertLaws(checkStage(await bothSides(), { inputs: ['pay'] }))
})

test('they keep the laws of a duplex', async () => {
  const stage = await bothSides()
  await assertLaws(checkDuplex(() => duplex(stage)))
})

test('usage, approvals, context, a retraction and an error all come through', async () => {
  const stage = await bothSides({ approve: () => true })
  const ask = (words: string) => start(stage, [param('session', 's'), words])
  const paid = await ask('pay')
  assert.equal([paid.text, paid.usage], ['It gave "Paid".', { inputTokens: 20, outputTokens: 10, cacheReadTokens: 8 }])
  assert.equal((await ask('retry')).messages.map(textOf), ['Message 5.'])
  assert.is((await ask('fail')).error?.kind, 'auth')
})

test.run()
