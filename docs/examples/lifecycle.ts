import { cancel, createBoundedPushable, createLifecycleWrapper, duplex, end, text, type Frames } from 'it-harness'
import { scripted } from 'it-harness/testing'
import { pipe } from 'it-pipe'

const model = scripted({ text: 'Once upon a time', hang: true })
const lifecycle = createLifecycleWrapper(duplex(model), { maxIterations: 5, onAbort: console.log })

const input = createBoundedPushable()
input.write(text('Tell me a story.'))
input.write(end())

await pipe(input, lifecycle, async (frames: Frames) => {
  for await (const frame of frames) {
    if (frame.type !== 'STATE') console.log(frame.type)
    if (frame.type === 'TEXT') input.write(cancel())
  }
})
console.log(lifecycle.signal.aborted)

// Output:
// TEXT
// aborted via CANCEL
// ABORT
// true
