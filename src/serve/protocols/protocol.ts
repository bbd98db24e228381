import type { ModelRequest } from '../../core/request.ts'
import type { Frames } from '../../frames/types.ts'
import type { Fields } from '../fields.ts'
import type { Memory } from '../memory.ts'
import type { Settled } from '../options.ts'

export interface CallContext extends Pick<Settled, 'allowedSettings'> {
  /** What the server keeps for this client. */
  memory: Memory
  /** Its runs of this agent that wait for an approval. Absent where it is not asked for any. */
  paused?: Memory
  headers: Headers
}

export interface ResponseOptions extends Pick<Settled, 'buffer' | 'clock'> {
  /** Whether the run has started a tool by now. */
  hasUsedTool(): boolean
}

/** One HTTP request, read by its protocol. */
export interface HttpCall {
  request: ModelRequest
  /** Closing the frames cancels the run. A HarnessError becomes the HTTP status. */
  respond(frames: Frames, options: ResponseOptions): Response | Promise<Response>
}

/** Refuses a body that is not valid, naming the field. */
export type ReadCall = (body: Fields, context: CallContext) => HttpCall
