/** The default agent with a session, compaction, redaction, a budget and an observer. */
import { keyPatterns } from 'it-harness'
import { budget, redaction } from 'it-harness/guards'
import { observe } from 'it-harness/observe'
import { compaction, memorySessions } from 'it-harness/sessions'
import { create as createPlain } from './it-harness.js'

export function create(options) {
  const extensions = [compaction(), redaction(keyPatterns), budget({ tokens: 1e9 }), observe(() => {})]
  return createPlain({ ...options, sessions: memorySessions(), extensions })
}
