import { redact, stage, text } from 'it-harness'
import { assertLaws, checkStage } from 'it-harness/testing'

// This looks right, but a provider may send the order number in two pieces.
const naive = stage({ TEXT: ({ content }) => text(content.text.replace(/ORD-\d/g, '[order]')) })
await assertLaws(checkStage(naive)).catch((error: Error) => console.log(error.message))

console.log(await checkStage(redact([/ORD-\d/g]), { inputs: ['Your order is ORD-7.'] }))

// Output:
// Law 6 (gives the same folded result wherever the text was split): With the text in these pieces, result.text was 'ORD-1' in place of '[order]'.
//   Input: TEXT 'O', TEXT 'RD-1'
// { ok: true, failures: [] }
