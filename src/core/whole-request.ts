/** A request on its way from one layer to the next. It becomes frames only for a stage that reads frames. */
import { traitsOf } from '../frames/declared.ts'
import { sharedStart } from '../frames/derived.ts'
import { end, param } from '../frames/factories.ts'
import { isFrame } from '../frames/guards.ts'
import { isNormalForm, type Message } from '../frames/messages.ts'
import type { Params } from '../frames/params.ts'
import type { Frame, FrameInput } from '../frames/types.ts'
import { iteratorOf } from '../streams/abortable.ts'
import { warnIfMisspelt } from './spelling.ts'

/** A whole request. Treat it as frozen: to change it, make a copy. */
export interface ModelRequest {
  messages: Message[]
  params: Params
}

/** A list that nobody changes, and whether it needs no mending. */
interface Snapshot {
  messages: readonly Message[]
  isNormal: boolean
}

/** By the first message. Most layers hand on the list as they got it, and to compare it costs a fraction of a copy. */
const snapshots = new WeakMap<Message, Snapshot>()

function snapshotOf(given: readonly Message[], isShared: boolean): Snapshot {
  const last = snapshots.get(given[0]!)
  if (last?.messages === given) return last
  if (!isShared && last?.messages.length === given.length && sharedStart(last.messages, given) === given.length)
    return last
  const messages = isShared ? given : [...given]
  const snapshot = { messages, isNormal: isNormalForm(messages) }
  if (snapshot.isNormal && messages.length > 0) snapshots.set(messages[0]!, snapshot)
  return snapshot
}

export class WholeRequest {
  readonly messages: readonly Message[]
  readonly params: Params = {}
  readonly #isNormal: boolean

  constructor({ messages, params }: ModelRequest, isShared = false) {
    const snapshot = snapshotOf(messages, isShared)
    this.messages = snapshot.messages
    this.#isNormal = snapshot.isNormal
    for (const key of Object.keys(params)) {
      if (params[key] !== undefined && key !== '__proto__') this.params[key] = params[key]
    }
  }

  /** What reading its frames would give. Nothing, if the reader has something to mend or to refuse. */
  read(isShared = false): ModelRequest | undefined {
    if (!this.#isNormal) return undefined
    for (const key in this.params) warnIfMisspelt(key)
    return { messages: isShared ? (this.messages as Message[]) : this.messages.slice(), params: { ...this.params } }
  }

  frames(): Frame[] {
    const own = isRequestFrames(this.params.frames) ? this.params.frames : undefined
    const frames: Frame[] = Object.entries(this.params).flatMap(([key, value]) =>
      value === own ? [] : param(key, value),
    )
    for (const content of this.messages) frames.push({ type: 'MESSAGE', content })
    for (const frame of own ?? []) frames.push(frame)
    frames.push(end())
    return frames
  }

  [Symbol.iterator](): Iterator<Frame> {
    return this.frames().values()
  }

  [Symbol.asyncIterator](): AsyncIterator<Frame> {
    return iteratorOf(this.frames())
  }
}

/** Anything else under that key is a program's own setting. */
function isRequestFrames(value: unknown): value is Frame[] {
  return Array.isArray(value) && value.every((each) => isFrame(each) && traitsOf(each.type)?.inRequest)
}

/** Whether all the frames are there, to be read at once and any number of times. */
export function isAtHand(input: FrameInput | undefined): input is Iterable<Frame> {
  return Array.isArray(input) || input instanceof WholeRequest
}
