import { tool } from 'it-harness'
import { agent } from 'it-harness/harnesses'
import { observe, statistics } from 'it-harness/observe'
import { scripted } from 'it-harness/testing'

const usage = { inputTokens: 1000, outputTokens: 100 }
const model = scripted({ calls: [{ name: 'time' }], usage }, { text: 'It is noon.', usage })
const time = tool({ name: 'time', inputSchema: { type: 'object' }, execute: () => '12:00' })

const events = observe((event) => console.log(event.type, 'name' in event ? event.name : event.model))
const totals = statistics({
  prices: { scripted: { input: 3, output: 15 } },
  onRun: ({ modelCalls, cost }) => console.log(`${modelCalls} model calls, $${cost?.toFixed(4)}`),
})

await agent({ model, tools: [time], extensions: [events, totals] }).run('What time is it?')

// Output:
// llm.request scripted
// llm.response scripted
// tool.call time
// tool.result time
// llm.request scripted
// llm.response scripted
// 2 model calls, $0.0090
