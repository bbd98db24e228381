import { answer, delegate, end, parallel, start, step, text, type Run, type Stage } from 'it-harness'
import { scripted } from 'it-harness/testing'

/** Asks several models at once, and answers with what most of them said. */
function vote(...voters: Stage[]): Stage {
  return answer(async function* ({ messages }, run) {
    const tasks = voters.map((voter, index) => (own: Run) => delegate(`voter ${index + 1}`, voter, messages, own))
    const votes = (yield* parallel(tasks, run)).flatMap((result) => (result?.reason === 'end' ? [result.text] : []))
    const count = (choice: string) => votes.filter((each) => each === choice).length
    const [winner] = votes.toSorted((a, b) => count(b) - count(a))
    yield* winner === undefined ? [end('no_votes')] : [text(winner), step('end'), end()]
  })
}

const result = await start(
  vote(scripted('Sydney'), scripted('Canberra'), scripted('Canberra')),
  'The capital of Australia?',
)
console.log(result.text)

// Output:
// Canberra
