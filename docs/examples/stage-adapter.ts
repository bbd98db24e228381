// An adapter as a stage, under an agent and under the law kit.
import {
  abortable,
  aborted,
  answer,
  describeError,
  end,
  error,
  step,
  text,
  textOf,
  withInfo,
  type Message,
} from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { checkStage } from 'it-harness/testing'

/** Stands in for a client library: it says the last message backwards, a word at a time. */
async function* complete(messages: Message[], signal?: AbortSignal) {
  const words = textOf(messages.at(-1)!).split(' ')
  while (!signal?.aborted && words.length > 0) {
    const word = words.pop()!
    yield words.length > 0 ? { words: `${word} `, isLast: false } : { words: word, isLast: true }
  }
}

const info = { provider: 'acme', model: 'small' }

const acme = withInfo(
  answer(async function* ({ messages }, run) {
    let failure = { message: 'The stream was cut short', kind: 'truncated' }
    try {
      for await (const { words, isLast } of abortable(complete(messages, run?.signal), run?.signal)) {
        run?.keepAlive?.()
        yield text(words)
        if (isLast) return yield* [step('end', info), end()]
      }
    } catch (thrown) {
      failure = { message: describeError(thrown), kind: 'network' }
    }
    yield run?.signal.aborted ? aborted(run.signal) : error({ ...failure, source: 'acme', retryable: true })
  }),
  info,
)

console.log((await agent({ model: acme }).run('one two three')).text)
console.log('Keeps the laws:', (await checkStage(acme)).ok)

// Output:
// three two one
// Keeps the laws: true
