/** The questions that a run puts to the person at the terminal. */
import type { ApprovalRequest, ApproverAnswer, Tool } from 'it-harness'
import { browserSignIn } from 'it-harness/mcp'
import PQueue from 'p-queue'
import { elicitOn } from './elicit.ts'
import type { Ask } from './keyboard.ts'
import type { Frontend } from './setup.ts'
import { showCall } from './show-call.ts'
import { note } from './terminal.ts'

export interface Person extends Required<Pick<Frontend, 'onElicitation' | 'signIn'>> {
  approve(call: ApprovalRequest, context: { signal: AbortSignal }): Promise<ApproverAnswer>
}

/** Asks about one thing at a time. Words other than yes, always or no deny a call, as the reason. */
export function personAt(ask: Ask, listTools: () => Tool[]): Person {
  const turns = new PQueue({ concurrency: 1 })
  let hasHinted = false

  async function approve(call: ApprovalRequest, signal: AbortSignal): Promise<ApproverAnswer> {
    signal.throwIfAborted()
    // A sub-agent's tool may have the name of one of ours, and do something else.
    await showCall(call, call.path?.length ? undefined : listTools().find(({ name }) => name === call.name))
    if (!hasHinted) note('["a" allows it always in this session. Other words say no, and go to the model.]')
    hasHinted = true
    const reply = (await ask('Allow it? [y/N] ', signal)).trim()
    if (/^(a|always)$/i.test(reply)) return { approved: true, always: true }
    return /^(y|yes|n|no|)$/i.test(reply) ? /^y/i.test(reply) : { approved: false, reason: reply }
  }

  return {
    approve: (call, { signal }) => turns.add(() => approve(call, signal)),
    onElicitation: (request) => turns.add(() => elicitOn(ask, request)),
    signIn: browserSignIn({ open: (url, server) => note(`To sign in to the MCP server ${server}, open ${url.href}`) }),
  }
}
