export { migrateSessions } from '../postgres/session-tables.ts'
export { postgresSessions, type PostgresSessionsOptions } from '../postgres/sessions.ts'
