import { requestFrames, type ModelRequest } from '../core/request.ts'
import { childRun } from '../core/scope.ts'
import { superviseRun } from '../core/supervise.ts'
import type { Run, Stage } from '../core/types.ts'
import { HarnessError } from '../frames/errors.ts'
import { privateEvent } from '../frames/events.ts'
import { collect } from '../frames/fold.ts'
import type { Frame } from '../frames/types.ts'

interface Question {
  /** Names the call for observers, and its EVENT. */
  label: string
  system: string
  text: string
  metadata: ModelRequest['params']['metadata']
}

/** Asks a model on the side. Only its usage joins the run, as an EVENT. It throws unless there is an answer. */
export async function* consult(model: Stage, { text, ...params }: Question, run?: Run): AsyncGenerator<Frame, string> {
  const request = requestFrames({ messages: [{ role: 'user', content: [{ type: 'text', text }] }], params })
  const result = await collect(superviseRun((own) => model(request, own), childRun(run), { catchErrors: true }))
  const source = model.info && { model: model.info.model, provider: model.info.provider }
  const { contextWindowSize: _, ...usage } = result.usage
  yield privateEvent(`${params.label}.usage`, source, usage)
  if (result.error) throw new HarnessError(result.error)
  if (!['end', 'max_tokens'].includes(result.reason)) throw new Error(`The reply ended with "${result.reason}"`)
  if (result.text.trim() === '') throw new Error('The reply was empty')
  return result.text.trim()
}
