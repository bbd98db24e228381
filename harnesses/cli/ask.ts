import type { Approver } from 'it-harness'
import type { Interface } from 'node:readline/promises'
import PQueue from 'p-queue'
import { note, withoutNotes } from './terminal.ts'

/** Asks about one call at a time, and shows all of its input. Words other than yes or no deny it, as the reason. */
export function askOn(terminal: () => Interface): Approver {
  const turns = new PQueue({ concurrency: 1 })
  return ({ name, input }, { signal }) =>
    turns.add(async () => {
      signal.throwIfAborted()
      note(`The model wants to call ${name} with ${JSON.stringify(input)}`)
      const reply = (await withoutNotes(terminal().question('Allow it? [y/N] ', { signal }))).trim()
      return /^(y|yes|n|no|)$/i.test(reply) ? /^y/i.test(reply) : { approved: false, reason: reply }
    })
}
