import type { Frame } from 'it-harness'

/** Lets everything that is ready run. */
export async function settle() {
  for (let turn = 0; turn < 3; turn++) await new Promise(setImmediate)
}

export async function all<T>(source: AsyncIterable<T>) {
  const items: T[] = []
  for await (const item of source) items.push(item)
  return items
}

export const withoutState = (frames: Frame[]) => frames.filter(({ type }) => type !== 'STATE')

export const typesOf = (frames: Frame[]) => withoutState(frames).map(({ type }) => type)

export const shown = (frames: Frame[]) =>
  frames.map((frame) => (frame.type === 'TEXT' ? frame.content.text : '')).join('')

export function deferred<T = void>() {
  let resolve!: (value: T) => void
  const promise = new Promise<T>((done) => (resolve = done))
  return { promise, resolve }
}

export const never = () => new Promise<never>(() => {})

export async function rejection(promise: PromiseLike<unknown>): Promise<any> {
  try {
    await promise
  } catch (thrown) {
    return thrown
  }
  throw new Error('Expected a rejection')
}

/** A push sink that keeps what it is told. */
export function recordingSink<T = Frame>() {
  const sink = {
    paused: false,
    frames: [] as T[],
    endings: [] as [string, Error | undefined][],
    write: (frame: T) => void sink.frames.push(frame),
    end: (error?: Error) => void sink.endings.push(['end', error]),
    abort: (error?: Error) => void sink.endings.push(['abort', error]),
  }
  return sink
}
