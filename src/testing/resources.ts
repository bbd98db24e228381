/** Tells what one call of a stage starts and leaves behind from whatever else the process is doing. */
import { AsyncLocalStorage, createHook } from 'node:async_hooks'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import type { ModelRequest } from '../core/request.ts'
import { describeError } from '../frames/errors.ts'
import type { Frame } from '../frames/types.ts'

export interface Resource {
  /** In words: "a timer". */
  what: string
  kind: 'timer' | 'io' | 'listener'
  isOpen(): boolean
  /** Where it was started. */
  place?(): string | undefined
  /** Keeps it from holding the process open. */
  release?(): void
}

export interface Scope {
  resources: Resource[]
  /** Unhandled rejections and uncaught exceptions, in words. */
  escaped: string[]
  /** What the scripted models inside were asked, and the frames with which they ended their replies. */
  requests: ModelRequest[]
  endings: Frame[]
}

const storage = new AsyncLocalStorage<Scope>()

export function createScope(): Scope {
  return { resources: [], escaped: [], requests: [], endings: [] }
}

export function runIn<T>(scope: Scope, work: () => T): T {
  return storage.run(scope, work)
}

function currentScope(): Scope | undefined {
  return storage.getStore()
}

/** Tells the law kit, if it is watching, of something that was started. */
export function track(resource: Resource): void {
  currentScope()?.resources.push(resource)
}

export const MODEL_CALL = 'a model call'

/** Tells the law kit, if it is watching, what a scripted model was asked. */
export function trackRequest(request: ModelRequest): void {
  track({ what: MODEL_CALL, kind: 'io', isOpen: () => false })
  currentScope()?.requests.push(request)
}

/** The end of a scripted reply. The law kit hears of each frame that is read, since its usage must be passed on. */
export function* trackEnding(frames: Frame[]): Generator<Frame> {
  for (const frame of frames) {
    currentScope()?.endings.push(frame)
    yield frame
  }
}

/** A value of which each call under the law kit has its own, and all other callers share one. */
export function perScope<T>(create: () => T): () => T {
  const values = new WeakMap<object, T>()
  return () => {
    const key = currentScope() ?? values
    if (!values.has(key)) values.set(key, create())
    return values.get(key)!
  }
}

interface Handle {
  hasRef?(): boolean
  unref?(): void
  _destroyed?: boolean
}

const IO: Record<string, string> = {
  TCPWRAP: 'a socket',
  TCPSERVERWRAP: 'a server',
  UDPWRAP: 'a socket',
  PROCESSWRAP: 'a child process',
  FSEVENTWRAP: 'a file watcher',
  FSREQCALLBACK: 'a file operation',
  FSREQPROMISE: 'a file operation',
  GETADDRINFOREQWRAP: 'a DNS lookup',
}

function onResource(_id: number, type: string, _trigger: number, handle: Handle): void {
  if ((type !== 'Timeout' && !IO[type]) || !currentScope()) return
  const origin = new Error()
  const place = (): string | undefined => callerOf(origin)
  const release = (): void => handle.unref?.()
  // An idle pooled socket has no ref, nor have the timers of Node's own fetch and AbortSignal.timeout.
  const isHeld = (): boolean => handle.hasRef?.() === true
  const isRunning = (): boolean => !handle._destroyed && (isHeld() || !place()?.includes('node:'))
  if (type === 'Timeout') track({ what: 'a timer', kind: 'timer', isOpen: isRunning, place, release })
  else track({ what: IO[type]!, kind: 'io', isOpen: isHeld, release })
}

function callerOf({ stack = '' }: Error): string | undefined {
  const callers = stack.split('\n').slice(2)
  return callers.find((line) => !/node:(internal\/)?(async_hooks|timers)/.test(line))?.trim()
}

function onRequest(): void {
  track({ what: 'an HTTP request', kind: 'io', isOpen: () => false })
}

function onListener(name: string | symbol, listener: unknown): void {
  const isOpen = (): boolean => (process as NodeJS.EventEmitter).listeners(name).some((each) => each === listener)
  track({ what: `a listener for "${String(name)}" on process`, kind: 'listener', isOpen })
}

function catcher(event: string, what: string): (thrown: unknown) => void {
  return (thrown) => {
    const scope = currentScope()
    if (scope) scope.escaped.push(`${what} (${describeError(thrown)})`)
    else if (process.listenerCount(event) === 1) throw thrown // Not the stage's, so it stays fatal.
  }
}

const hook = createHook({ init: onResource })
const listeners = Object.entries({
  unhandledRejection: catcher('unhandledRejection', 'an unhandled rejection'),
  uncaughtException: catcher('uncaughtException', 'an uncaught exception'),
  newListener: onListener,
})
let watchers = 0

/** Fills the scopes while `work` runs. At other times the process pays nothing. */
export async function watching<T>(work: () => Promise<T>): Promise<T> {
  if (watchers++ === 0) {
    hook.enable()
    subscribe('undici:request:create', onRequest)
    for (const [event, listener] of listeners) process.on(event, listener)
  }
  try {
    return await work()
  } finally {
    if (--watchers === 0) {
      hook.disable()
      storage.disable()
      unsubscribe('undici:request:create', onRequest)
      for (const [event, listener] of listeners) process.off(event, listener)
    }
  }
}
