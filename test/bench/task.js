/** The job that every contender is given, and what the mock answers. The prompt carries the plan of the answer. */

export const API_KEY = 'bench'
export const MODELS = {
  anthropic: 'claude-sonnet-4-6',
  chat: 'gpt-4.1',
  responses: 'gpt-4.1',
  gemini: 'gemini-2.5-flash',
}
export const SYSTEM = 'You are a careful assistant.'
export const MAX_TOKENS = 16_384
export const MAX_STEPS = 1000

export const TOOL = {
  name: 'save',
  description: 'Saves a note',
  schema: {
    type: 'object',
    properties: { note: { type: 'string' } },
    required: ['note'],
    additionalProperties: false,
  },
}

const WORDS = ['The', ' quick', ' brown', ' fox', ' jumps', ' over', ' a', ' lazy', ' dog', '.\n']
const prose = (length) => ''.padEnd(length, WORDS.join(''))

export const RESULT = 'Saved. '.padEnd(1024, 'All is well. ')
export const ARGUMENT_PIECE = 20

/** The model calls the tool in each of `rounds` replies, and then writes `deltas` pieces of text. */
const PLAN = { rounds: 0, argumentBytes: 40, deltas: 10, paceMs: 0 }

export const fullPlan = (plan) => ({ ...PLAN, ...plan })
export const toPrompt = (plan) => `Follow plan ${Object.values(fullPlan(plan)).join('/')}`

/** The last plan in a request body. */
export function planIn(body) {
  const numbers = /[\d/]+/.exec(body.slice(body.lastIndexOf('Follow plan ')))[0].split('/')
  return Object.fromEntries(Object.keys(PLAN).map((key, at) => [key, Number(numbers[at])]))
}

export const deltaAt = (index) => WORDS[index % WORDS.length]
export const noteOf = ({ argumentBytes }) => prose(argumentBytes)
export const textOf = ({ deltas }) =>
  WORDS.join('').repeat(deltas / WORDS.length) + WORDS.slice(0, deltas % WORDS.length).join('')
