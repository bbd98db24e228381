import { assertFunction } from '../core/checks.ts'
import type { Stage } from '../core/types.ts'
import { memoise } from './memoise.ts'
import { frozenJson } from './plain-json.ts'
import { assertTier, mergePolicies, TIERS, type ModelSettings, type Policy, type Tier } from './policy.ts'
import { assertSnapshot, changeState, NEW_STATE, withCompleted } from './task-state.ts'
import type { Checkpoints, TaskSnapshot, TaskState } from './task-state.ts'

/** Carries a policy down from project to task to helper. It never changes: each change gives a new scope. */
export interface Scope {
  readonly policy: Readonly<Policy>
  /** The model for a role under this policy. */
  model(role: string): Stage
  /** Which model that is, and with which settings. */
  describe(role: string): ModelSettings & { alias: string }
  /** A scope whose policy is this one's with `policy` over it. */
  with(policy: Policy): this
  /** A scope at the next tier of effort, or at least at the given one. */
  escalate(to?: Tier): this
  /** A new task under this policy. */
  task(id: string, checkpoints?: Checkpoints): TaskScope
}

/** A scope that also holds the state of a piece of work. */
export interface TaskScope extends Scope {
  readonly id: string
  readonly state: TaskState
  /** Replaces the given fields. */
  update(change: Partial<TaskState>): TaskScope
  /** Adds a name to `completed`, once. */
  complete(name: string): TaskScope
  snapshot(): TaskSnapshot
  /** Saves the snapshot, and resolves to this scope. */
  checkpoint(): Promise<TaskScope>
  /** The task as it was last saved, or this scope if it never was. */
  restore(): Promise<TaskScope>
}

export interface Choice {
  alias: string
  settings: ModelSettings
  build(): Stage
}

/** What a scope needs of its catalogue. */
interface Chooser {
  choose(role: string, policy: Policy): Choice
  check(policy: Policy): void
}

export function createScope(chooser: Chooser, policy: Policy): Scope {
  return Object.freeze(scopeMethods(chooser, policy, (next) => createScope(chooser, next)))
}

function scopeMethods(chooser: Chooser, policy: Policy, derive: (policy: Policy) => Scope): Scope {
  function narrow(change: Policy): Scope {
    chooser.check(change)
    return derive(frozenJson(mergePolicies(policy, frozenJson(change, 'policy')), 'policy'))
  }

  return {
    policy,
    model: memoise((role) => chooser.choose(role, policy).build()),
    describe(role) {
      const { alias, settings } = chooser.choose(role, policy)
      return { alias, ...settings }
    },
    with: narrow,
    escalate(to) {
      if (to !== undefined) assertTier(to)
      const now = TIERS.indexOf(policy.effort ?? 'standard')
      return narrow({ effort: TIERS[to ? Math.max(now, TIERS.indexOf(to)) : now + 1] ?? 'max' })
    },
    task(id, checkpoints) {
      if (typeof id !== 'string' || id === '') throw new TypeError('A task needs an id')
      if (checkpoints) for (const name of ['save', 'load'] as const) assertFunction(checkpoints[name], `task: ${name}`)
      return createTask(chooser, { version: 1, id, policy, state: NEW_STATE }, checkpoints)
    },
  }
}

function createTask(chooser: Chooser, snapshot: TaskSnapshot, checkpoints: Checkpoints | undefined): TaskScope {
  const { id, policy, state } = snapshot
  const derive = (change: Partial<TaskSnapshot>): TaskScope =>
    createTask(chooser, { ...snapshot, ...change }, checkpoints)

  function store(): Checkpoints {
    if (checkpoints) return checkpoints
    throw new TypeError(`Task ${id} has nowhere to keep checkpoints. Make it with task(id, { save, load })`)
  }

  const task: TaskScope = Object.freeze({
    ...(scopeMethods(chooser, policy, (next) => derive({ policy: next })) as TaskScope),
    id,
    state,
    update: (change: Partial<TaskState>) => derive({ state: changeState(state, change) }),
    complete: (name: string) => (state.completed.includes(name) ? task : derive({ state: withCompleted(state, name) })),
    snapshot: () => structuredClone(snapshot),
    async checkpoint() {
      await store().save(id, task.snapshot())
      return task
    },
    async restore() {
      const saved = await store().load(id)
      if (saved === undefined || saved === null) return task
      assertSnapshot(saved, id)
      return derive({ state: changeState(NEW_STATE, saved.state) }).with(saved.policy)
    },
  })
  return task
}
