import type { Pool } from 'pg'
import { sha256 } from '../platform/digest.ts'
import { migrateTables, type Tables } from './migrations.ts'

// Ids and entries are JSON in text columns: jsonb refuses NUL and lone surrogates, and reorders keys.
const SESSION_TABLES: Tables = {
  name: 'sessions',
  steps: [
    `CREATE TABLE it_harness.sessions (
       key text PRIMARY KEY,
       id text NOT NULL,
       length integer NOT NULL,
       updated_at timestamptz NOT NULL
     );
     CREATE TABLE it_harness.session_entries (
       key text REFERENCES it_harness.sessions ON DELETE CASCADE,
       position integer,
       entry text NOT NULL,
       PRIMARY KEY (key, position)
     );
     CREATE TABLE it_harness.session_locks (
       key text PRIMARY KEY,
       token uuid NOT NULL,
       owner text,
       expires_at timestamptz NOT NULL
     )`,
  ],
}

/** Creates or upgrades the tables of `postgresSessions`. Any number of hosts may call it at once. */
export function migrateSessions(pool: Pool): Promise<void> {
  return migrateTables(pool, SESSION_TABLES)
}

/** A key that fits an index, for an id of any length and any characters. */
export function sessionKey(session: string): string {
  return sha256(JSON.stringify(session))
}
