/** What a person has allowed "always". */
import { createHash } from 'node:crypto'
import { scopeKey } from '../../core/scope.ts'
import type { Run } from '../../core/types.ts'
import { SESSION_NOTES } from '../../parts/scope-keys.ts'
import type { Action } from './actions.ts'

export interface Grants {
  has(grant: string): boolean
  add(grant: string): void
}

const RUN_GRANTS = scopeKey<Set<string>>('permission grants')

/** They are kept in the session, or with none for the run. Sub-agents share those of the run above them. */
export function grantsOf(run: Run | undefined): Grants {
  let scope = run?.scope
  while (scope?.parent) scope = scope.parent
  const own = RUN_GRANTS.state(run && { ...run, scope }, () => new Set()) ?? new Set()
  const notes = SESSION_NOTES.get(run)
  const has = (grant: string): boolean => own.has(grant) || notes?.get(grant) === true
  return {
    has,
    add(grant) {
      if (!has(grant)) notes?.set(grant, true)
      own.add(grant)
    },
  }
}

/**
 * The name of the note that allows an action. It is a digest, since a command may hold a secret that the session's
 * messages do not. A tool's own `needsApproval` has grants of its own, so a yes to a rule's question does not lift it.
 */
export function grantFor(action: Action, asker: 'rule' | 'tool'): string {
  const subject = JSON.stringify([asker, action.tool.name, action.kind, ...subjectOf(action)])
  return `allowed.1.${createHash('sha256').update(subject).digest('base64url')}`
}

function subjectOf(action: Action): unknown[] {
  if (action.kind === 'call') return []
  if (action.kind === 'path') return [action.touched.access, action.touched.absolutePath ?? action.touched.path]
  const { cwd, isPlain, invocation, line } = action
  // The words say all only of a plain command with no glob.
  return [cwd, isPlain && !invocation.words.includes(undefined) ? invocation.words : line]
}
