import type { ModelRequest } from '../../core/request.ts'
import type { Frames } from '../../frames/types.ts'
import type { Settled } from '../options.ts'

/** One HTTP request, read by its protocol. */
export interface HttpCall {
  request: ModelRequest
  /** Closing the frames cancels the run. A HarnessError becomes the HTTP status. */
  respond(frames: Frames, options: Pick<Settled, 'buffer' | 'clock'>): Response | Promise<Response>
}
