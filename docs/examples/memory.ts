import { agent } from 'it-harness/harnesses'
import { longTermMemory, memoryFacts } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'

const store = memoryFacts()
const extractor = scripted('{"add": ["The user is allergic to peanuts."]}', '{}')
const model = scripted('Noted.', 'No: it has peanuts in it.')
const bot = agent({ model, extensions: [longTermMemory({ model: extractor, store })] })
const metadata = { user: 'user-1' }

await bot.run('I am allergic to peanuts.', { metadata })

for await (const frame of bot.run('Can I eat peanut sauce?', { metadata })) {
  if (frame.type === 'EVENT' && frame.content.name === 'memory.recalled') console.log(frame.content.data)
  if (frame.type === 'TEXT') console.log(frame.content.text)
}

console.log('forgotten:', await store.forget('user-1'))

// Output:
// { facts: [ 'The user is allergic to peanuts.' ] }
// No: it has peanuts in it.
// forgotten: 1
