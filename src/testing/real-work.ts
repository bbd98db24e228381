/** Tells work that is in flight outside JavaScript, and will end by itself, from a wait that only time can end. */
import { createHook } from 'node:async_hooks'
import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import type { EventEmitter } from 'node:events'
import { Socket } from 'node:net'
import type { Readable } from 'node:stream'
import { tick, TICK_MS, turns } from './waiting.ts'

/** How long a connection must be silent to count as stalled. */
const SILENCE_MS = 250

/** Work that goes on for longer, such as a read of a pipe or an endless download, is no longer waited for. */
const PATIENCE_MS = 10_000

/** A child process or a worker that lives longer counts as a server, or as hung. */
const CHILD_MS = 3000

/** What Node lists among its active resources for files, DNS and connecting. */
const REQUEST = /^(FSReq|CloseReq|Get(Addr|Name)InfoReq|ConnectWrap)/

interface NativeHandle {
  /** The callback of a crypto job. A synchronous one has none. */
  ondone?: unknown
  /** The input that zlib is working on. */
  buffer?: unknown
}

// Node lists none of these, so they are followed from their start.
/** Crypto jobs and calls to the thread of the module loader, by their async id. */
const jobs = new Set<number>()
const zlibHandles = new Map<number, WeakRef<NativeHandle>>()
/** Requests that `fetch` has not sent yet. The first waits for its parser to be compiled. */
const unsent = new Set<unknown>()
/** Child processes and workers that have not ended, with the time of their start. */
const children = new Map<EventEmitter, number>()
/** Goes up as work goes on, which shows work that began and ended between two looks. */
let steps = 0

function init(id: number, type: string, _trigger: number, handle: NativeHandle): void {
  if (type === 'PROMISE') return
  if (type === 'ZLIB') zlibHandles.set(id, new WeakRef(handle))
  else if (type === 'MESSAGEPORT' && new Error().stack?.includes('node:internal/modules/esm/')) jobs.add(id)
  else if (type.endsWith('REQUEST') && type !== 'HTTPCLIENTREQUEST') {
    jobs.add(id)
    process.nextTick(() => handle.ondone ?? jobs.delete(id))
  } else if (type.startsWith('FSREQ')) steps++
}

function before(id: number): void {
  if (jobs.delete(id) || zlibHandles.has(id)) steps++
}

function follow(child: EventEmitter, ending: string): void {
  children.set(child, performance.now())
  child.once(ending, () => {
    if (children.delete(child)) steps++
  })
}

const hook = createHook({ init, before })
const requestIn = (message: unknown): unknown => (message as { request: unknown }).request
const channels = Object.entries({
  child_process: (message: unknown): void => follow((message as { process: EventEmitter }).process, 'close'),
  worker_threads: (message: unknown): void => follow((message as { worker: EventEmitter }).worker, 'exit'),
  'undici:request:create': (message: unknown): unknown => unsent.add(requestIn(message)),
  'undici:client:sendHeaders': (message: unknown): unknown => unsent.delete(requestIn(message)),
  'undici:request:error': (message: unknown): unknown => unsent.delete(requestIn(message)),
})

let watchers = 0
const collected = new FinalizationRegistry(() => {
  if (--watchers > 0) return
  hook.disable()
  for (const [name, listener] of channels) unsubscribe(name, listener)
  for (const each of [jobs, zlibHandles, unsent, children]) each.clear()
})

/** A zlib stream whose output nobody reads keeps its input, but does no work. */
function isCompressing(handle: NativeHandle): boolean {
  if (!handle.buffer) return false
  const owner = Object.getOwnPropertySymbols(handle).find(({ description }) => description === 'owner_symbol')
  const stream = Reflect.get(handle, owner!) as Readable
  return !stream.destroyed && stream.readableLength < stream.readableHighWaterMark
}

function isBusy(): boolean {
  for (const [id, reference] of zlibHandles) {
    const handle = reference.deref()
    if (!handle) zlibHandles.delete(id)
    else if (isCompressing(handle)) return true
  }
  for (const [child, start] of children) if (performance.now() - start > CHILD_MS) children.delete(child)
  return (
    jobs.size + unsent.size + children.size > 0 || process.getActiveResourcesInfo().some((name) => REQUEST.test(name))
  )
}

/** The byte counts of all TCP connections, or '' when the process opened none itself. Those idle in a pool are left out. */
function traffic(): string {
  const handles = (process as unknown as { _getActiveHandles(): unknown[] })._getActiveHandles()
  const sockets = handles.filter((each): each is Socket => each instanceof Socket && each.remotePort !== undefined)
  if (sockets.every((socket) => Reflect.get(socket, 'server'))) return ''
  return sockets.map(({ localPort, bytesRead, bytesWritten }) => `${localPort} ${bytesRead} ${bytesWritten}`).join()
}

/**
 * Gives a function that waits until no real work is in flight, or until `isOver`.
 * Work is followed from now on, for as long as that function is in use, since it starts before anyone waits for it.
 */
export function watchRealWork(): (isOver: () => boolean) => Promise<void> {
  /** The traffic when it last counted as stalled. */
  let stalled = ''
  let isOverdue = false

  async function standstill(isOver: () => boolean): Promise<void> {
    let [seen, silentMs] = [traffic(), 0]
    for (let waitedMs = 0; waitedMs < PATIENCE_MS;) {
      const [wasBusy, stepsBefore] = [isBusy(), steps]
      await turns()
      if (isOver()) return
      const now = traffic()
      const isWorking = wasBusy || steps !== stepsBefore || isBusy() || now !== seen
      if (isWorking) [seen, silentMs] = [now, 0]
      else if (now === '' || now === stalled || silentMs >= SILENCE_MS) {
        stalled = now
        isOverdue = false
        return
      }
      if (isOverdue) return
      await tick()
      waitedMs += TICK_MS
      silentMs += TICK_MS
    }
    isOverdue = true
  }

  if (watchers++ === 0) {
    hook.enable()
    for (const [name, listener] of channels) subscribe(name, listener)
  }
  collected.register(standstill, undefined)
  return standstill
}
