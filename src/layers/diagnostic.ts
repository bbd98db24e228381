import { passingThrough, passReply } from '../core/pass-through.ts'
import { answer, requestFrames, type ModelRequest } from '../core/request.ts'
import type { Stage } from '../core/types.ts'
import { privateEvent } from '../frames/events.ts'
import { createFold, type Result } from '../frames/fold.ts'
import { SHOWN_PARAMS } from '../frames/params.ts'
import type { Frame, FrameContent, StopReason } from '../frames/types.ts'
import type { Usage } from '../frames/usage.ts'
import { hasContent } from './escalation.ts'

/** The data of a `diagnostic` EVENT: all that is known of a model call whose reply could not be used. */
export interface Diagnostic {
  problem: string
  attempt: number
  label?: string
  provider?: string
  model?: string
  /** Why the model stopped. */
  reason: StopReason
  /** For reading only: the same tokens are counted by a RESET or by the terminal. */
  usage: Usage
  /** Without the bytes and addresses of attachments, or the opaque data of providers. */
  request: ModelRequest
  response: Pick<Result, 'text' | 'reasoning' | 'toolCalls'>
}

export function diagnostic(
  facts: Pick<Diagnostic, 'problem' | 'attempt'>,
  { messages, params }: ModelRequest,
  { text, reasoning, toolCalls, reason, usage }: Result,
  { provider, model }: Partial<FrameContent['STEP']> = {},
): Frame<'EVENT'> {
  const request = {
    messages: messages.map((each) => ({ ...each, content: each.content.map(shownBlock) })),
    params: Object.fromEntries(Object.entries(params).filter(([key]) => SHOWN_PARAMS.has(key))),
  }
  const response = { text, reasoning, toolCalls }
  const data = { ...facts, label: params.label, provider, model, reason, usage, request, response }
  return privateEvent('diagnostic', JSON.parse(JSON.stringify(data)))
}

export function isDiagnostic(frame: Frame): boolean {
  return frame.type === 'EVENT' && frame.content.name === 'diagnostic'
}

/** Whether the model ended this reply. After a pause, a failure or a guard's stop there is nothing to judge. */
export function isModelsOwn({ reason }: Result): boolean {
  return ['end', 'tool_use', 'max_tokens', 'refusal'].includes(reason)
}

export function whyEmpty({ reason }: Result): string {
  return reason === 'refusal' ? 'The model refused.' : 'The reply is empty.'
}

/** A layer that reports a reply with nothing usable in it, after its STEP, unless a layer inside has. */
export function diagnoseEmpty(inner: Stage): Stage {
  return answer(
    passingThrough(async function* (request, run) {
      const fold = createFold()
      let step: FrameContent['STEP'] | undefined
      let attempt = 1
      let isReported = false
      const terminal = yield* passReply(inner(requestFrames(request), run), (frame) => {
        fold.add(frame)
        if (frame.type === 'STEP') step = frame.content
        else if (frame.type === 'RESET') [attempt, isReported] = [attempt + 1, false]
        else isReported ||= isDiagnostic(frame)
      })
      fold.add(terminal)
      const reply = fold.result()
      if (!isReported && isModelsOwn(reply) && !hasContent(reply)) {
        yield diagnostic({ problem: whyEmpty(reply), attempt }, request, reply, step)
      }
      yield terminal
    }),
  )
}

function shownBlock(block: object): object {
  const { data: _data, url: _url, opaque: _opaque, ...shown } = block as Record<string, unknown>
  return Array.isArray(shown.output) ? { ...shown, output: shown.output.map(shownBlock) } : shown
}
