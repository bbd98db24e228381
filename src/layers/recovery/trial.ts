/** Tells a refusal from an outage, where neither the status nor the words do. */
import { requestFrames, type ModelRequest } from '../../core/request.ts'
import type { Run, Stage } from '../../core/types.ts'
import { usageOf } from '../../frames/guards.ts'
import type { ErrorContent } from '../../frames/types.ts'
import { addUsage, type Usage } from '../../frames/usage.ts'

/** Servers crash on a request with 500, gateways hand that on as 502, routers find no model with 404, and filters use 403. */
const UNCLEAR_STATUSES = new Set([403, 404, 500, 502])

export function mayBeRefusal({ status = 0, kind }: ErrorContent): boolean {
  return UNCLEAR_STATUSES.has(status) && kind !== 'quota' && kind !== 'overloaded'
}

export interface Trial {
  isAnswered: boolean
  usage?: Usage
}

/** Asks only to see whether an answer comes. Nobody gets it, and it ends before any call in it could run. */
export async function holdTrial(model: Stage, request: ModelRequest, run: Run): Promise<Trial> {
  let usage: Usage | undefined
  for await (const frame of model(requestFrames(request), run)) {
    const billed = usageOf(frame)
    if (billed) usage = usage ? addUsage(usage, billed) : billed
    if (frame.type === 'STEP' || frame.type === 'END') return { isAnswered: true, usage }
  }
  return { isAnswered: false, usage }
}
