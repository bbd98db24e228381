/** The client's types. They name no optional peer, so that a program which only serves a chat compiles without one. */
import type { ModelRequest, Prompt } from '../core/request.ts'
import type { Result } from '../frames/fold.ts'
import type { Decision, Params } from '../frames/params.ts'
import type { Frames } from '../frames/types.ts'

/** `queued`: behind another run of its lane. `running`: with DBOS. `waiting`: for an approval or a tool's result. */
export type RunState = 'queued' | 'running' | 'waiting' | 'ended'

export interface RunInfo {
  id: string
  agent: string
  state: RunState
  /** When it was started or resumed, began to wait, or ended, in milliseconds since the epoch. */
  updatedAt: number
}

export interface RunListOptions {
  /** Only the runs whose ids begin with this. */
  prefix?: string
  agent?: string
  session?: string
  state?: RunState | readonly RunState[]
  /** The most to give: 100 by default. */
  limit?: number
  /** The last run of the page before. */
  after?: Pick<RunInfo, 'id' | 'updatedAt'>
}

export interface DurableRunOptions extends Pick<Params, 'session' | 'sessionTurn' | 'systemSuffix' | 'metadata'> {
  /** Starting again with the same id and request gives the same run. A new UUID by default. */
  id?: string
  settings?: Params
}

/** A run that lives in the database. It goes on whether or not anyone reads it. */
export interface DurableRun {
  readonly id: string
  /** From the frame at offset `from` until the run ends or waits. Leaving, or firing the signal, only detaches. */
  frames(options?: { from?: number; signal?: AbortSignal }): Frames
  /** All of the frames, folded. If the run waits, `pending` says for what. */
  result(options?: { signal?: AbortSignal }): Promise<Result>
  status(): Promise<RunState>
  /** The messages and settings that it was started with. */
  request(): Promise<ModelRequest>
  /** Adds words, a message or a PARAM before the next model call. False means that the run is ending or waiting. */
  steer(input: Prompt): Promise<boolean>
  /** Gives a waiting run decisions, or input such as tool results. False means that it was not waiting for them. */
  resume(answer: { decisions?: Decision[]; input?: Prompt }): Promise<boolean>
  /** Stops the run and keeps what was done. False means that it had ended. */
  cancel(reason?: string): Promise<boolean>
  /** Removes a run that has ended, with its frames and its journal. */
  delete(): Promise<void>
}

export interface DurableClient {
  /** Resolves when the run is stored. No worker need be up. */
  start(agent: string, input: Prompt, options?: DurableRunOptions): Promise<DurableRun>
  attach(id: string): DurableRun
  /** A page of runs, the most recently updated first. */
  list(options?: RunListOptions): Promise<RunInfo[]>
  /** Deletes the runs that ended longer ago than this, and says how many. Sessions stay. */
  prune(options: { olderThanMs: number }): Promise<number>
  /** Detaches all readers and closes the connections. */
  close(): Promise<void>
}
