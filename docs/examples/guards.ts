import { keyPatterns, textOf } from 'it-harness'
import { budget, guardInput, mask, redaction } from 'it-harness/guards'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'

const model = scripted(['I wrote to [EMA', 'IL_1] with the key sk-0123456789', 'abcdefghij.'])

const support = agent({
  model,
  layers: [guardInput((text) => (text.includes('password') ? { stop: 'Never send a password.' } : undefined))],
  modelLayers: [mask()],
  extensions: [redaction(keyPatterns), budget({ tokens: 50_000 })],
})

const { text } = await support.run('Send a new key to ann@example.com')
console.log('The model saw:', textOf(model.requests[0]!.messages[0]!))
console.log('The user saw:', text)

const { reason, detail } = await support.run('My password is swordfish')
console.log(reason, detail)

// Output:
// The model saw: Send a new key to [EMAIL_1]
// The user saw: I wrote to ann@example.com with the key [REDACTED].
// blocked Never send a password.
