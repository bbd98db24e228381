/**
 * A journal by name, kept in the steps of a DBOS workflow. DBOS knows a step by its position, which parallel
 * calls would scramble. So the work runs outside any step, and each outcome is then recorded as the next one.
 */
import { AsyncResource } from 'node:async_hooks'
import { randomUUID } from 'node:crypto'
import type { DBOSClient } from '@dbos-inc/dbos-sdk'
import { Superseded, type Journal } from './journal.ts'
import { sdk } from './peers.ts'

export interface Steps extends Pick<Journal, 'recall' | 'record'> {
  /** Higher than that of every worker before this one. */
  claim: number
  /** How many workers in a row have taken the workflow and recorded nothing. */
  fruitlessClaims: number
}

const CLAIM = 'claim'

/** Call it inside the workflow. DBOS refuses every write, the claim first, from a worker that has lost it. */
export async function openSteps(dbos: DBOSClient): Promise<Steps> {
  const runStep = AsyncResource.bind((name: string, json: string) =>
    sdk.DBOS.runStep(async () => json, { name }).catch(explain),
  )
  const names = ((await dbos.listWorkflowSteps(sdk.DBOS.workflowID!)) ?? []).map(({ name }) => name)
  const past = new Map<string, string>()
  for (const name of names) past.set(name, await runStep(name, '')) // A finished step gives what it gave then.
  // With a name of its own, this can never pass for the replay of another worker's step.
  await runStep(`${CLAIM} ${randomUUID()}`, '')

  let latest: Promise<unknown> = Promise.resolve()
  return {
    claim: names.length + 1,
    fruitlessClaims: names.length - 1 - names.findLastIndex((name) => !name.startsWith(CLAIM)),
    recall: <T>(name: string) => (past.has(name) ? (JSON.parse(past.get(name)!) as T) : undefined),
    async record(name, value) {
      const json = JSON.stringify(value)
      await (latest = latest.then(() => runStep(name, json))) // One at a time, and none after a failure: no gaps.
    },
  }
}

/** Either DBOS refused the write, or the next worker's claim stands where this step would have gone. */
function explain(thrown: unknown): never {
  const { DBOSWorkflowConflictError, DBOSUnexpectedStepError } = sdk.Error
  throw thrown instanceof DBOSWorkflowConflictError || thrown instanceof DBOSUnexpectedStepError
    ? new Superseded()
    : thrown
}
