import { fallback, retry, wrap } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'

const first = scripted({ error: { kind: 'overloaded' } }, { text: 'The ans', cut: true })
const spare = scripted('The answer is 42.')
const model = wrap(first, fallback(spare), retry({ maxAttempts: 2, baseDelayMs: 10 }))

const run = agent({ model }).run('What is the answer?')
for await (const { type, content } of run) {
  if (type === 'TEXT') console.log(`text: ${content.text}`)
  if (type === 'RESET') console.log(`${content.reason}, after: ${content.error?.kind}`)
}
console.log(`result: ${(await run).text}`)

// Output:
// retry, after: overloaded
// text: The ans
// fallback, after: truncated
// text: The answer is 42.
// result: The answer is 42.
