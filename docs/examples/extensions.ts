import { textOf, tool } from 'it-harness'
import type { Extension } from 'it-harness/extensions'
import { agent } from 'it-harness/harnesses'
import { scripted } from 'it-harness/testing'
import keywordExtractor from 'keyword-extractor'
import { z } from 'zod'

const weather = (lookUp: (city: string) => string): Extension => ({
  name: 'weather',
  system: 'Look the weather up. Never guess it.',
  tools: [tool({ name: 'weather', inputSchema: z.object({ city: z.string() }), execute: ({ city }) => lookUp(city) })],
})

const emoji: Extension = { name: 'emoji', hooks: { beforeResponse: (reply) => `🌤 ${reply}` } }

const keywords = (onKeywords: (words: string[]) => void): Extension => ({
  name: 'keywords',
  hooks: { beforeTurn: ({ messages }) => onKeywords(keywordExtractor.extract(messages.map(textOf).join(' '))) },
})

const timestamps = (now = () => new Date()): Extension => ({
  name: 'timestamps',
  priority: -1, // After the emoji, so that the time comes first.
  hooks: { beforeResponse: (reply) => `[${now().toISOString().slice(11, 16)}] ${reply}` },
})

const forecaster = agent({
  model: scripted({ calls: [{ name: 'weather', input: { city: 'Lisbon' } }] }, 'It is 19 °C and clear.'),
  extensions: [
    timestamps(() => new Date('2026-05-01T09:30Z')),
    weather(() => '19 °C, clear'),
    emoji,
    keywords(console.log),
  ],
})
console.log((await forecaster.run('What is the weather in Lisbon?')).text)

// Output:
// [ 'weather', 'lisbon' ]
// [09:30] 🌤 It is 19 °C and clear.
