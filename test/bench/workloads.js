/** What is compared, and the most that it-harness may cost as a multiple of pi and of the bare SDK. */

export const CONTENDERS = {
  fetch: 'raw fetch',
  sdk: 'bare SDK',
  'it-harness': 'it-harness',
  unjoined: 'joining off',
  equipped: 'five features',
  undici: 'on undici',
  pi: 'pi',
  ai: '`ai`',
  'openai-agents': '@openai/agents',
  langchain: 'LangChain',
}

/** Other settings of it-harness. Each has a row of its own, in the workloads that name it. */
export const VARIANTS = ['unjoined', 'equipped', 'undici']

const PROTOCOLS = { anthropic: 'Anthropic', chat: 'Chat', responses: 'Responses', gemini: 'Gemini' }
const ON_EVERY_PROTOCOL = ['fetch', 'sdk', 'it-harness', 'pi']

const KINDS = {
  deltas: {
    title: '100,000 text deltas',
    plan: { deltas: 100_000 },
    allProtocols: true,
    targets: {
      anthropic: { 'it-harness': { sdk: 0.8 }, unjoined: { sdk: 1.3 } },
      chat: { 'it-harness': { sdk: 0.4 }, unjoined: { sdk: 0.7 } },
    },
    variants: ['unjoined'],
  },
  paced: { title: '500 deltas, 2 ms apart', plan: { deltas: 500, paceMs: 2 } },
  rounds: {
    title: '200 tool rounds',
    plan: { rounds: 200 },
    allProtocols: true,
    targets: {
      anthropic: { 'it-harness': { sdk: 1, pi: 0.7 }, equipped: { 'it-harness': 1.3 } },
      chat: { 'it-harness': { sdk: 1, pi: 0.6 }, equipped: { 'it-harness': 1.3 } },
    },
    variants: ['equipped', 'undici'],
  },
  long: { title: '800 tool rounds', plan: { rounds: 800 }, only: ['fetch', 'sdk', 'it-harness'] },
  argument: { title: 'A 1 MB argument', plan: { rounds: 1, argumentBytes: 1_000_000 } },
  concurrent: {
    title: '1,000 paced runs',
    plan: { rounds: 1, deltas: 40, paceMs: 50 },
    runs: 1000,
    targets: { anthropic: { 'it-harness': { sdk: 1.1 } }, chat: { 'it-harness': { sdk: 1.1 } } },
    rssTargets: { 'it-harness': { pi: 1 } },
  },
}

export const WORKLOADS = Object.entries(KINDS).flatMap(
  ([kind, { title, targets, variants = [], only, allProtocols, ...rest }]) =>
    Object.entries(PROTOCOLS).flatMap(([protocol, label]) => {
      const isMain = protocol === 'anthropic' || protocol === 'chat'
      function suits(contender) {
        if (only || !isMain) return (only ?? ON_EVERY_PROTOCOL).includes(contender)
        if (VARIANTS.includes(contender)) return variants.includes(contender)
        return contender !== 'openai-agents' || protocol === 'chat'
      }
      const workload = { ...rest, name: `${kind}-${protocol}`, title: `${title}, ${label}`, protocol, suits }
      return isMain || allProtocols ? { ...workload, targets: targets?.[protocol] } : []
    }),
)
