/** What a model was asked, for the stages that come after it. */
import { isToolCall } from '../frames/guards.ts'
import type { ToolCall } from '../frames/messages.ts'
import type { Params } from '../frames/params.ts'
import type { Frame, FrameInput, Frames } from '../frames/types.ts'
import { iteratorOf } from '../streams/abortable.ts'
import { passingThrough, passUntil } from './pass-through.ts'
import { withScope } from './scope.ts'
import type { Run, ScopedRun } from './types.ts'
import { isAtHand, WholeRequest, type ModelRequest } from './whole-request.ts'

/** The settings that say which tools a model may call. */
export type Offer = Pick<Params, 'tools' | 'toolChoice'>

/** One call of a chain, one turn of a loop, or one request to `withTools`. */
export interface Exchange {
  /** The request that the model is answering, as the first stage to read it got it. */
  request?: ModelRequest
  /** The frames that began the exchange, where they were at hand: the request of a model that reads them itself. */
  readonly input?: Iterable<Frame>
  readonly outer?: Exchange
  /** Present while a stage that runs tools is reading the reply. */
  offers?: Offers
  /** A loop has counted this turn's model call, which is still to be made. A loop inside takes it as its first. */
  isCounted?: boolean
}

/** Which tools the model was offered. Layers may change them between the stage that runs tools and the model. */
export interface Offers {
  /** What the request declared. A transform on its way to the model may change that. */
  declared?: Offer
  /** By the id of each call that answered a request with other tools: whether its tool was among them. */
  readonly byCall: Map<string, boolean>
}

/**
 * The run to give both a model and the stage that runs its tools, so that they share `scope.exchange`: the request, and
 * the tools that it offered. `chain` does this for you.
 */
export function openExchange<Context>(run: Run<Context> | undefined, input?: FrameInput): ScopedRun<Context> {
  return withScope(run, ({ exchange: outer }) => ({ exchange: isAtHand(input) ? { outer, input } : { outer } }))
}

/** Tells the exchanges under way that a stage has read this request. */
export function noteRequest(run: Run | undefined, request: ModelRequest): void {
  for (const exchange of exchangesOf(run)) exchange.request ??= request
}

/** Whether a loop around has counted the call that is about to be made. Only the first to ask is told so. */
export function claimCountedCall(run: Run | undefined): boolean {
  const counted = exchangesOf(run).find(({ isCounted }) => isCounted)
  if (counted) counted.isCounted = false
  return counted !== undefined
}

function exchangesOf(run: Run | undefined): Exchange[] {
  const exchanges: Exchange[] = []
  for (let exchange = run?.scope?.exchange; exchange; exchange = exchange.outer) exchanges.push(exchange)
  return exchanges
}

function isOffer(frame: Frame): frame is Frame<'PARAM'> {
  return frame?.type === 'PARAM' && (frame.content?.key === 'tools' || frame.content?.key === 'toolChoice')
}

/** The `tools` and `toolChoice` that these frames set. */
export function offerIn(frames: Iterable<Frame>): Offer {
  if (frames instanceof WholeRequest) return frames.params
  return Object.fromEntries([...frames].filter(isOffer).map(({ content }) => [content.key, content.value]))
}

/**
 * A stream on its way to a stage, which may be a model that reads its frames by itself. If a stage that runs tools is
 * waiting for the reply, it hears of the tools among them. If none is, this adds no cost to a frame.
 */
export function notingOffer<Input extends FrameInput>(frames: Input, run: Run | undefined): Input | Frames {
  if (isAtHand(frames) || !(Symbol.asyncIterator in Object(frames))) return frames
  return {
    [Symbol.asyncIterator]() {
      const listeners = exchangesOf(run).flatMap(({ offers }) => offers ?? [])
      return listeners.length > 0 ? tap(frames, listeners) : iteratorOf(frames)
    },
  }
}

const tap = passingThrough(async function* (frames: FrameInput, listeners: Offers[]) {
  const seen: Frame[] = []
  yield passUntil(frames, (frame) => {
    const offer = isOffer(frame) && seen.push(frame) > 0 && offerIn(seen)
    if (offer && offer.tools) for (const offers of listeners) offers.declared = offer
    return false
  })
})

/**
 * Calls `respond`, and notes for each call in its reply whether `offer` held that tool. The stage nearest to the model
 * notes it first, and its word stands. Where the tools are as they were declared, the reply is left alone.
 */
export function underOffer<Reply extends FrameInput>(
  run: Run | undefined,
  offer: Offer,
  respond: () => Reply,
): Reply | Frames {
  let changed: Map<Offers, Offer> | undefined
  for (const { offers } of exchangesOf(run)) {
    if (!offers || !(offers.declared ??= offer.tools && offer)) continue
    if (offers.declared.tools !== offer.tools || offers.declared.toolChoice !== offer.toolChoice)
      (changed ??= new Map()).set(offers, offers.declared)
  }
  return changed ? noteCalls(respond(), offer, changed) : respond()
}

/** `listeners` gives what each had as declared when the request went by. */
async function* noteCalls(reply: FrameInput, offer: Offer, listeners: Map<Offers, Offer>): AsyncGenerator<Frame> {
  for await (const frame of reply) {
    if (isToolCall(frame)) {
      const { id, name } = frame.content
      for (const [{ byCall, declared }, before] of listeners) {
        // A transform nearer to the model may have taken the tool out since.
        if (!byCall.has(id)) byCall.set(id, holds(offer, name) && (declared === before || holds(declared!, name)))
      }
    }
    yield frame
  }
}

function holds({ tools = [], toolChoice }: Offer, name: string): boolean {
  return toolChoice !== 'none' && tools.some((tool) => tool.name === name)
}

/** Whether the request that a call answered offered its tool. Where no request declared any tools, every call passes. */
export function wasOffered({ declared, byCall }: Offers, { id, name }: ToolCall): boolean {
  return byCall.get(id) ?? (!declared || holds(declared, name))
}
