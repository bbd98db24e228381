import { assertFunction } from '../core/checks.ts'
import { answer, requestFrames } from '../core/request.ts'
import { supervise } from '../core/supervise.ts'
import type { Inbox, Layer } from '../core/types.ts'
import { message } from '../frames/factories.ts'
import { isTerminal } from '../frames/guards.ts'
import { textOf, toMessage, type UserMessage } from '../frames/messages.ts'
import type { Params } from '../frames/params.ts'
import type { Frame, Terminal } from '../frames/types.ts'
import { consult, type Guard } from './verdict.ts'

type InputGuard = Guard<{ message: UserMessage; params: Params }>

/**
 * A layer around a run that checks each user message, steering included, before it is stored or sent.
 * A stop ends the run with the reason `'blocked'`, and with the guard's words as its `detail`.
 */
export function guardInput(guard: InputGuard): Layer {
  assertFunction(guard, 'guardInput: the guard')

  return (inner) =>
    answer(async function* ({ messages, params }, run) {
      let refusal: Terminal | undefined

      /** The frames as they may go on, or none if one is refused. */
      async function admit(frames: Frame[], signal: AbortSignal | undefined): Promise<Frame[]> {
        const admitted: Frame[] = []
        for (const frame of frames) {
          const checked = await check(guard, frame, params, signal)
          if (checked !== frame && isTerminal(checked)) {
            refusal ??= checked
            return []
          }
          admitted.push(checked)
        }
        return admitted
      }

      const guarded = (inbox: Inbox, signal: AbortSignal): Inbox => ({
        async take(last) {
          const frames = await admit(await inbox.take(last), signal)
          if (refusal) reply.cancel('A guard stopped the run')
          return frames
        },
      })

      const admitted = (await admit(messages.map(message), run?.signal)) as Frame<'MESSAGE'>[]
      if (refusal) return yield refusal
      const request = requestFrames({ messages: admitted.map(({ content }) => content), params })
      const reply = supervise(
        (signal) => inner(request, { ...run, signal, inbox: run?.inbox && guarded(run.inbox, signal) }),
        { signal: run?.signal },
      )
      for await (const frame of reply) yield refusal && frame.type === 'ABORT' ? refusal : frame
    })
}

async function check(guard: InputGuard, frame: Frame, params: Params, signal: AbortSignal | undefined): Promise<Frame> {
  if (frame.type !== 'TEXT' && frame.type !== 'MESSAGE') return frame
  const given = toMessage(frame.type === 'TEXT' ? { role: 'user', content: frame.content.text } : frame.content)
  if (given.role !== 'user') return frame
  const words = textOf(given)
  const text = await consult(guard, words, { message: given, params, signal })
  if (typeof text !== 'string') return text
  if (text === words) return frame
  const attachments = given.content.filter(({ type }) => type !== 'text')
  return message({ role: 'user', content: [...attachments, { type: 'text', text }] })
}
