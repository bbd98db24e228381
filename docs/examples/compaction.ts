import { agent } from 'it-harness/harnesses'
import { compaction, memorySessions, readSession } from 'it-harness/sessions'
import { scripted } from 'it-harness/testing'

const model = scripted(() => 'A long answer. '.repeat(20))
const summaryModel = scripted(() => 'The user has asked numbered questions.')
const sessions = memorySessions()
const bot = agent({ model, sessions, extensions: [compaction({ model: summaryModel, contextWindowSize: 1000 })] })

for (let turn = 1; turn <= 12; turn++) await bot.run(`Question ${turn}`, { session: 'long' })

console.log('summaries:', summaryModel.requests.length)
console.log('messages last sent:', model.requests.at(-1)?.messages.length)
console.log('messages stored:', (await readSession(sessions, 'long')).messages.length)

// Output:
// summaries: 1
// messages last sent: 11
// messages stored: 24
