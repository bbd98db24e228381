/** Footnotes for an answer from a web search. They stay in place though a stage changes the text before them. */
import { redact, webSearch } from 'it-harness'
import { gemini } from 'it-harness/google'
import { agent } from 'it-harness/harnesses'
import { mockProvider } from 'it-harness/testing'

const provider = mockProvider({
  text: ['For booking 48151623: the sun returns ', 'on 21 January. Buses run all winter.'],
  sources: [
    { url: 'https://example.com/sun', title: 'Sun times', text: 'the sun returns on 21 January.' },
    { url: 'https://example.com/bus', title: 'Timetables', text: 'Buses run all winter.' },
  ],
}).strict()

const researcher = agent({
  model: gemini({ model: 'gemini-3.8-flash', apiKey: 'unused', fetch: provider.fetch }),
  tools: [webSearch()],
  extensions: [{ name: 'hide-bookings', stages: [redact(/\d{8}/)] }],
})
const { text, sources = [] } = await researcher.run('When does the polar night end in Tromsø?')

// From the end, so that each mark leaves the places before it as they are.
const marks = sources.map(({ end = text.length }, at) => ({ end, mark: `[${at + 1}]` })).sort((a, b) => b.end - a.end)
console.log(marks.reduce((marked, { end, mark }) => marked.slice(0, end) + mark + marked.slice(end), text))
sources.forEach(({ title, url }, at) => console.log(`[${at + 1}] ${title}: ${url}`))

// Output:
// For booking [REDACTED]: the sun returns on 21 January.[1] Buses run all winter.[2]
// [1] Sun times: https://example.com/sun
// [2] Timetables: https://example.com/bus
