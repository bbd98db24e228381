/** What one feature provides in a run's scope for others to use. */
import type { ModelRequest } from '../core/request.ts'
import { scopeKey } from '../core/scope.ts'
import type { Run } from '../core/types.ts'
import type { Message } from '../frames/messages.ts'

/** Records that features keep in a session, such as a summary. They are no part of its conversation. */
export interface SessionNotes {
  readonly session: string
  /** The latest data under this name. */
  get(name: string): unknown
  /** Stores plain data. It is saved in order with the run's messages. */
  set(name: string, data: unknown): void
  /** The messages of earlier runs that no model has answered. There are none once this run has had a reply. */
  unanswered?(): Message[]
}

/** Provided by `history`. A sub-agent sees those of the run above it. */
export const SESSION_NOTES = scopeKey<SessionNotes>('session notes')

/** The notes of the session that this request continues. A request on the side, which names none, has none. */
export function notesFor({ params }: ModelRequest, run: Run | undefined): SessionNotes | undefined {
  const notes = SESSION_NOTES.get(run)
  return notes && notes.session === params.session ? notes : undefined
}

/** The name of the served client whose run this is. Provided by the server. */
export const CLIENT = scopeKey<string>('served client')

/** The served client of a run, from its scope or else from the `client` setting. */
export function clientOf({ params }: ModelRequest, run: Run | undefined): unknown {
  return CLIENT.get(run) ?? params.client
}

/** Provided by a layer that shortens a request which is too long, so that `recover` inside it leaves that alone. */
export const COMPACTS = scopeKey<boolean>('compacts')
