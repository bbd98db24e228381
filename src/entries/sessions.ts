export { history } from '../sessions/history.ts'
export type { History, Locker, SessionEntry, SessionInfo, SessionStore } from '../sessions/store.ts'
