import { answer, requestFrames } from '../core/request.ts'
import type { Layer } from '../core/types.ts'
import { createFold } from '../frames/fold.ts'
import type { Message } from '../frames/messages.ts'
import type { History, Locker } from './store.ts'

/** Puts the stored conversation before the request of a run that names a `session`, and saves what it adds. */
export function history(store: History & Locker): Layer {
  return (inner) =>
    answer(async function* (request, run) {
      const { session } = request.params
      if (session === undefined) return yield* inner(requestFrames(request), run)
      const release = await store.lock(session, { signal: run?.signal })
      try {
        const stored = (await store.read(session)).flatMap((entry) => (entry.type === 'message' ? [entry.message] : []))
        const unsaved: Message[] = [...request.messages]
        const save = (): Promise<void> =>
          store.append(
            session,
            unsaved.splice(0).map((message) => ({ type: 'message', message })),
          )
        const fold = createFold((message) => unsaved.push(message))
        await save()
        for await (const frame of inner(
          requestFrames({ ...request, messages: [...stored, ...request.messages] }),
          run,
        )) {
          fold.add(frame)
          if (unsaved.length > 0) await save()
          yield frame
        }
      } finally {
        await release()
      }
    })
}
