import type { Message, ToolCall } from '../frames/messages.ts'
import type { Params } from '../frames/params.ts'
import type { StopReason } from '../frames/types.ts'
import type { Usage } from '../frames/usage.ts'
import type { Diagnostic } from '../layers/diagnostic.ts'
import type { Clock } from '../streams/clock.ts'

export interface CallEvent {
  /** Pairs the events of one call. For a tool it is the id that the model gave. */
  callId: string
  /** Milliseconds since the epoch. */
  time: number
  session?: string
  metadata?: Record<string, unknown>
}

export interface ModelEvent extends CallEvent {
  model: string
  provider: string
  label?: string
}

export interface ModelOutcome extends ModelEvent {
  durationMs: number
  /** Until the first text, reasoning or tool input, if there was any. */
  firstTokenMs?: number
  usage: Usage
}

/** The fields marked "captured" are there only with `capture: true`. */
export interface Events {
  'llm.request': ModelEvent & {
    /** Captured. */
    messages?: Message[]
    /** Captured. */
    tools?: Params['tools']
    /** Captured. */
    system?: Params['system']
  }
  'llm.response': ModelOutcome & {
    reason: StopReason
    /** The provider's id of the response. */
    responseId?: string
    /** Captured. */
    text?: string
    /** Captured. */
    reasoning?: string
    /** Captured. */
    toolCalls?: ToolCall[]
  }
  /** `error` is a HarnessError for an ERROR frame, `signal.reason` on cancel, or else what was thrown. */
  'llm.error': ModelOutcome & { error: unknown }
  /** A reply could not be used. `request` and `response` are captured. */
  'llm.diagnostic': Omit<CallEvent, 'callId'> &
    Omit<Diagnostic, 'request' | 'response'> &
    Partial<Pick<Diagnostic, 'request' | 'response'>>
  'tool.call': CallEvent & {
    name: string
    /** Captured. */
    input?: unknown
  }
  'tool.result': CallEvent & {
    name: string
    durationMs: number
    isError: boolean
    /** There whenever the tool threw, even if it threw `undefined`: test with `'error' in event`. */
    error?: unknown
    /** The call was left waiting for this. */
    awaiting?: 'result' | 'approval'
    /** Captured. */
    output?: unknown
  }
}

/** `ObservedEvent` is any event, and `ObservedEvent<'llm.error'>` one of that type. */
export type ObservedEvent<Type extends keyof Events = keyof Events> = { [T in Type]: { type: T } & Events[T] }[Type]

export type Listener<Event = ObservedEvent> = (event: Event) => unknown

export interface ObserveOptions {
  /** Adds messages, tools, the system prompt, inputs and outputs. Off by default. */
  capture?: boolean
  /** Real time by default. A test can give `fakeClock()`. */
  clock?: Clock
}
