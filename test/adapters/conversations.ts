/** Random conversations with every provider's strict mock: features in any combination, steering, stops and restarts. */
import fc from 'fast-check'
import {
  approve,
  awaitingApproval,
  subAgent,
  tool,
  type Message,
  type Params,
  type Prompt,
  type Result,
  type Stage,
} from 'it-harness'
import { budget, mask, redaction } from 'it-harness/guards'
import { agent, type AgentOptions } from 'it-harness/harnesses'
import { resolveModel, type ResolveOptions } from 'it-harness/models'
import { compaction, longTermMemory, memoryFacts, memorySessions, type SessionEntry } from 'it-harness/sessions'
import { mockProvider, scripted, type MockProvider, type Reply, type StrictOptions } from 'it-harness/testing'
import * as assert from 'uvu/assert'

const local = { baseURL: 'http://127.0.0.1:9/v1' }
const SERVICES: [name: string, strict?: StrictOptions, options?: ResolveOptions][] = [
  ['anthropic/claude-sonnet-5-6'],
  ['anthropic/claude-sonnet-4-5'],
  ['openai/gpt-5.6'],
  ['openai/gpt-4.1', {}, { protocol: 'chat' }],
  ['google/gemini-3-flash'],
  ['gemini/gemini-3-flash'],
  ['gemini/gemini-2.5-flash'],
  ['deepseek/deepseek-v4-pro'],
  ['openrouter/anthropic/claude-sonnet-5.6'],
  ['groq/llama-4'],
  ['mistral/mistral-large'],
  ['xai/grok-4'],
  ['ollama/qwen3', { provider: 'ollama' }, local],
  ['compatible/strict', { provider: 'compatible', template: true }, local],
  ['compatible/strict', { provider: 'compatible', template: true }, { ...local, protocol: 'anthropic' }],
  ['compatible/strict', { provider: 'compatible', template: true }, { ...local, protocol: 'responses' }],
  ['compatible/small', { provider: 'compatible', facts: { contextWindowSize: 12_000 } }, local],
]

const PICTURE = { type: 'image', mediaType: 'image/png', data: 'iVBORw0KGgoAAAANSUhEUg==' } as const
const WORDS = [
  'Hello.',
  'Write to ann@example.com about my boat.',
  'The key is SECRET-1.',
  'Are peanuts safe? 🥜',
  'word '.repeat(300),
]
const FEATURES = ['session', 'compaction', 'memory', 'mask', 'redaction', 'budget', 'noCache'] as const

const reply = fc.record({
  reasoning: fc.constantFrom(undefined, 'Let me think.', 'It concerns SECRET-1.'),
  text: fc.constantFrom(undefined, 'Here it is.', ' ', 'I will write to [EMAIL_1].'),
  calls: fc.array(fc.constantFrom('read', 'shot', 'fail', 'pay', 'mcp.choose', 'helper', 'unknown'), { maxLength: 3 }),
  fault: fc.constantFrom(...Array<undefined>(8), 'cut', 'overload', 'length'),
})

const turn = fc.record({
  words: fc.constantFrom(...WORDS),
  pictures: fc.constantFrom(0, 0, 1, 2),
  replies: fc.array(reply, { maxLength: 3 }),
  service: fc.option(fc.nat(SERVICES.length - 1), { freq: 2 }),
  restarts: fc.boolean(),
  fewerTools: fc.boolean(),
  event: fc.constantFrom(undefined, 'steer', 'cancel', 'abort', 'cap'),
  atFrame: fc.nat(12),
  systemSuffix: fc.constantFrom(undefined, undefined, 'It is Monday.'),
  reasoning: fc.constantFrom<Params['reasoning']>(undefined, false, { effort: 'max' }, { budgetTokens: 2000 }),
  temperature: fc.constantFrom(undefined, 0.5),
})

const conversation = fc.record({
  service: fc.nat(SERVICES.length - 1),
  features: fc.subarray([...FEATURES]),
  turns: fc.array(turn, { minLength: 2, maxLength: 6 }),
})

type Plan<Arbitrary> = Arbitrary extends fc.Arbitrary<infer Value> ? Value : never

function toReply({ reasoning, text, calls, fault }: Plan<typeof reply>): Reply {
  if (fault === 'overload') return { error: { kind: 'overloaded' } }
  if (fault === 'length') return { reasoning: 'Let me think at length', reason: 'max_tokens' }
  const said = calls.length === 0 && !text?.trim() ? 'Fine.' : text
  return { reasoning, text: said, calls: calls.map((name) => ({ name: name.replace('.', '_') })), cut: fault === 'cut' }
}

const inputSchema = { type: 'object' }
const tools = [
  tool({ name: 'read', inputSchema, execute: () => `bob@example.com SECRET-2 ${'line\n'.repeat(400)}` }),
  tool({ name: 'shot', inputSchema, execute: () => [PICTURE] }),
  tool({ name: 'fail', inputSchema, execute: () => Promise.reject(new Error('')) }),
  tool({ name: 'pay', inputSchema, needsApproval: true, execute: () => '' }),
  tool({
    name: 'mcp.choose',
    inputSchema: { oneOf: [inputSchema, { type: 'object', properties: { list: { type: 'array' } } }] },
    execute: () => ({ chosen: true }),
  }),
  subAgent({ name: 'helper', description: 'Helps.', agent: agent({ model: scripted(() => 'Helped.') }) }),
]

export interface Tally {
  runs: number
  requests: number
  /** The reason of each refusal. */
  refused: string[]
}

async function converse(plan: Plan<typeof conversation>, tally: Tally): Promise<void> {
  const has = (feature: (typeof FEATURES)[number]) => plan.features.includes(feature)
  const providers: MockProvider[] = []
  const facts = memoryFacts()
  await facts.add('u', ['The user has a boat.', 'The user cannot eat peanuts.'])
  let sessions = memorySessions()
  let replies: Reply[] = []
  let said: Message[] = []
  let service = plan.service

  function connect(): Stage {
    const [name, strict, options] = SERVICES[service]!
    const provider = mockProvider(() => replies.shift() ?? { reasoning: 'Done.', text: 'Done.' }).strict(strict)
    providers.push(provider)
    return resolveModel(name, { apiKey: 'any', fetch: provider.fetch, ...options })
  }

  function build() {
    const options: AgentOptions = {
      model: connect(),
      system: 'Be brief.',
      tools,
      sessions,
      cache: !has('noCache'),
      retry: { baseDelayMs: 0 },
      modelLayers: has('mask') ? [mask()] : [],
      extensions: [
        // Nothing else can get past a window that is full.
        has('compaction') || service === SERVICES.length - 1
          ? compaction({ model: scripted(() => 'They talked.'), contextWindowSize: 2500 })
          : [],
        has('memory') ? longTermMemory({ model: scripted(() => '{}'), store: facts }) : [],
        has('redaction') ? redaction(/SECRET-\d/) : [],
        has('budget') ? budget({ tokens: 1e9 }) : [],
      ].flat(),
    }
    return agent(options)
  }

  /** All that outlasts a process is JSON. */
  async function restart(): Promise<void> {
    const entries: SessionEntry[] = JSON.parse(JSON.stringify(await sessions.read('s')))
    sessions = memorySessions()
    if (entries.length > 0) await sessions.append('s', entries)
    said = JSON.parse(JSON.stringify(said))
  }

  let bot = build()
  for (const [
    index,
    { words, event, atFrame, systemSuffix, reasoning, temperature, ...turn },
  ] of plan.turns.entries()) {
    if (turn.restarts) await restart()
    service = turn.service ?? service
    if (turn.restarts || turn.service !== null) bot = build()
    replies = turn.replies.map(toReply)

    async function run(input: Message[], more: object = {}): Promise<Result> {
      const prompt: Prompt = has('session') ? input : [...said, ...input]
      const settings = { reasoning, temperature, maxIterations: event === 'cap' ? 1 : undefined }
      const session = has('session') ? 's' : undefined
      const own = turn.fewerTools ? tools.slice(0, 4) : undefined
      const handle = bot.run(prompt, { session, systemSuffix, settings, tools: own, metadata: { user: 'u' }, ...more })
      let seen = 0
      for await (const _ of handle) {
        if (seen++ !== atFrame) continue
        if (event === 'steer') handle.steer('One more thing.')
        if (event === 'cancel' || event === 'abort') handle[event]()
      }
      const result = await handle
      said = [...said, ...input, ...result.messages]
      tally.runs++
      // A picture for a model that reads none fails its own turn, by name. The turns after it must work.
      if (turn.pictures > 0 && result.error?.message.startsWith('The image cannot be sent to deepseek')) return result
      assert.is(
        result.error?.message,
        undefined,
        `Turn ${index} with ${SERVICES[service]![0]}: ${result.error?.message}`,
      )
      return result
    }

    const pictures = Array.from({ length: turn.pictures }, () => PICTURE)
    const { pending } = await run([{ role: 'user', content: [{ type: 'text', text: words }, ...pictures] }])
    const decisions = awaitingApproval(pending).map((call) => approve(call))
    if (decisions.length > 0 && atFrame % 2 === 0) await run([], { decisions, ...(!has('session') && { pending }) })
  }
  for (const { refusals } of providers.flatMap(({ requests }) => requests)) {
    tally.requests++
    if (refusals) tally.refused.push(refusals[0]!)
  }
}

/** It throws for any run that ends with an error. */
export async function holdConversations(seed: number, numRuns: number): Promise<Tally> {
  const tally: Tally = { runs: 0, requests: 0, refused: [] }
  await fc.assert(
    fc.asyncProperty(conversation, (plan) => converse(plan, tally)),
    { seed, numRuns },
  )
  return tally
}
