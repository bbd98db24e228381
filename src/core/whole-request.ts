/** A request on its way from one layer to the next. It becomes frames only for a stage that reads frames. */
import { traitsOf } from '../frames/declared.ts'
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

export class WholeRequest {
  readonly messages: readonly Message[]
  readonly params: Params = {}

  constructor({ messages, params }: ModelRequest) {
    this.messages = [...messages]
    for (const key of Object.keys(params)) {
      if (params[key] !== undefined && key !== '__proto__') this.params[key] = params[key]
    }
  }

  /** What reading its frames would give. Nothing, if the reader has something to mend or to refuse. */
  read(): ModelRequest | undefined {
    if (!isNormalForm(this.messages)) return undefined
    for (const key in this.params) warnIfMisspelt(key)
    return { messages: this.messages.slice(), params: { ...this.params } }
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
