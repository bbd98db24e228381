/** A scripted reply, or a refusal, on the wire. */
import type { Usage } from '../../frames/usage.ts'
import type { Piece, WireFailure } from '../../wire/reply.ts'
import { callTypeOfTool } from '../../wire/responses-calls.ts'
import type { Refusal } from '../requests/rule.ts'
import { argumentsOf, STATUS_OF_KIND, type Failure, type Take } from '../script.ts'
import { UNBOUND_SIGNATURE } from './bound-thinking.ts'
import type { Protocol, Stamps, Wire } from './protocol.ts'

/** The server-sent events of one reply. */
export interface ReplyEvents {
  /** All up to where the reply would end. Each is made when it is asked for. */
  output: Iterable<string>
  ending(): string[]
  /** All of the reply as one body, in place of the events. */
  whole(): object
  failing(failure: Failure): string[]
}

export function replyEvents(
  protocol: Protocol,
  take: Take & { usage: Usage },
  body: Wire,
  stamps: Stamps,
): ReplyEvents {
  const { usage, reason } = take
  const { sign = () => UNBOUND_SIGNATURE, idSuffix = '' } = stamps
  const includeUsage = body.stream_options?.include_usage
  const head = {
    id: `mock${idSuffix}`,
    model: body.model,
    created: 0,
    usage,
    includeUsage,
    sign,
  }
  const encoder = protocol.encoding.stream(head)
  const pieces = piecesOf(take, protocol.name === 'responses' ? body.tools : undefined)
  encoder.expect?.(take.sources ?? [])

  function* output(): Generator<string> {
    yield* encoder.start()
    for (const piece of pieces) yield* encoder.add(piece)
    yield* encoder.flush()
  }

  return {
    output: output(),
    ending: () => encoder.end({ type: 'end', reason, usage }),
    whole: () => protocol.encoding.json(head, [...pieces], { type: 'end', reason, usage }),
    failing: (failure) => encoder.fail(toWireFailure(protocol, failure)),
  }
}

/** A call of one of OpenAI's own `tools` has that tool's form. */
function* piecesOf(take: Take, tools: Wire[] | undefined): Generator<Piece> {
  for (const type of ['reasoning', 'text'] as const) for (const text of take[type]) yield { type, text }
  for (const source of take.sources ?? []) yield { type: 'citation', source }
  for (const call of take.calls) {
    // Arguments come in two halves after the call has opened, so that a client has to join them.
    const characters = Array.from(argumentsOf(call))
    const middle = characters.length >> 1
    const fragments = ['', characters.slice(0, middle).join(''), characters.slice(middle).join('')]
    const callType = callTypeOfTool(tools?.find(({ name, type }) => (name ?? type) === call.name)?.type)
    yield { type: 'call', id: call.id, name: call.name, fragments, callType }
  }
}

/** The kinds that have a code of their own at OpenAI. */
const CODED_KINDS = ['auth', 'not_found', 'context_overflow', 'rate_limit', 'quota']

/** Where a protocol has no code for a kind, its words tell. */
const PREFIXES: Record<string, string> = {
  'messages context_overflow': 'prompt is too long',
  'gemini context_overflow': 'The input token count exceeds the maximum number of tokens allowed',
  'gemini quota': 'Quota exceeded for requests per day',
}

/** The body follows the failure's kind, whatever status a script sends it with. */
export function toWireFailure({ name }: Protocol, failure: Failure & Refusal): WireFailure {
  const { kind = '', message, retryable, param } = failure
  const isCoded = CODED_KINDS.includes(kind)
  const general = kind === 'overloaded' ? 'server_is_overloaded' : retryable && !isCoded ? 'server_error' : undefined
  return {
    message: PREFIXES[`${name} ${kind}`] ? `${PREFIXES[`${name} ${kind}`]}: ${message}` : message,
    status: STATUS_OF_KIND[kind] ?? (retryable ? 500 : 400),
    kind: isCoded ? kind : undefined,
    code: failure.code ?? general,
    param: param ?? undefined,
  }
}
