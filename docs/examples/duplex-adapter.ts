// An adapter as a { source, sink }, under an agent and under the law kit.
import { createBoundedPushable, end, fromDuplex, step, text, textOf, type Frame, type Frames } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { checkStage } from 'it-harness/testing'

const echo = fromDuplex(({ signal }) => {
  const source = createBoundedPushable<Frame>()

  async function sink(request: Frames) {
    let last = ''
    for await (const frame of request) {
      if (frame.type === 'TEXT') last += frame.content.text
      if (frame.type === 'MESSAGE') last = textOf(frame.content)
    }
    for (const frame of [text(last), step('end'), end()]) await source.push(frame, { signal })
    source.end()
  }

  signal.addEventListener('abort', () => source.end())
  return { source, sink }
})

console.log((await agent({ model: echo }).run('Hello, duplex')).text)
console.log('Keeps the laws:', (await checkStage(echo)).ok)

// Output:
// Hello, duplex
// Keeps the laws: true
