/** The resumable state of a task, and its stored form. */
import { frozenJson } from './plain-json.ts'
import { assertFields, type Policy } from './policy.ts'

export interface TaskState {
  readonly phase?: string
  readonly cursor?: string | number
  /** The names of the parts that are done, in order. */
  readonly completed: readonly string[]
  readonly data: Readonly<Record<string, unknown>>
}

export interface TaskSnapshot {
  version: 1
  id: string
  policy: Policy
  state: TaskState
}

/** Where snapshots are kept. `load` gives nothing for a task that has none. */
export interface Checkpoints {
  save(id: string, snapshot: TaskSnapshot): unknown
  load(id: string): TaskSnapshot | null | undefined | Promise<TaskSnapshot | null | undefined>
}

export const NEW_STATE: TaskState = frozenJson({ completed: [], data: {} }, 'state')

/** Only what changes is checked and copied. A field that is given as undefined is cleared. */
export function changeState(state: TaskState, change: Partial<TaskState>): TaskState {
  assertFields(change, ['phase', 'cursor', 'completed', 'data'], "A task's state")
  const kept = Object.entries(state).filter(([field]) => !(field in change))
  const next: TaskState = { ...NEW_STATE, ...Object.fromEntries(kept), ...frozenJson(change, 'state') }
  if (!Array.isArray(next.completed)) throw new TypeError('state.completed must be an array')
  if (typeof next.data !== 'object' || next.data === null) throw new TypeError('state.data must be an object')
  return Object.freeze(next)
}

/** Unlike `changeState`, it does not check again the names that are there, of which there may be thousands. */
export function withCompleted(state: TaskState, name: string): TaskState {
  return Object.freeze({
    ...state,
    completed: Object.freeze([...state.completed, frozenJson(name, 'A completed name')]),
  })
}

export function assertSnapshot(snapshot: TaskSnapshot, id: string): void {
  const what = `The checkpoint of task ${id}`
  if (typeof snapshot !== 'object') throw new TypeError(`${what} is a ${typeof snapshot}. load must parse it`)
  const version: unknown = snapshot.version
  if (typeof version === 'number' && version > 1) {
    throw new TypeError(`${what} has version ${version}, and only 1 is known. Upgrade it-harness to read it`)
  }
  if (version !== 1 || !snapshot.policy || !snapshot.state) throw new TypeError(`${what} is not a task snapshot`)
  if (snapshot.id !== id) throw new TypeError(`${what} belongs to task ${snapshot.id}`)
}
