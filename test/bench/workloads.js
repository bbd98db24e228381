/** What is compared, and the most that it-harness may cost as a multiple of pi and of the bare SDK. */

export const CONTENDERS = {
  fetch: 'raw fetch',
  sdk: 'bare SDK',
  'it-harness': 'it-harness',
  unjoined: 'it-harness, joining off',
  pi: 'pi',
  ai: '`ai`',
  'openai-agents': '@openai/agents',
  langchain: 'LangChain',
}

const PROTOCOLS = { anthropic: 'Anthropic', chat: 'Chat' }

const KINDS = {
  deltas: {
    title: '100,000 text deltas',
    plan: { deltas: 100_000 },
    targets: { anthropic: { pi: 0.5, sdk: 0.9 }, chat: { pi: 0.33, sdk: 0.4 } },
    alsoUnjoined: true,
  },
  paced: { title: '500 deltas, 2 ms apart', plan: { deltas: 500, paceMs: 2 } },
  rounds: { title: '200 tool rounds', plan: { rounds: 200 }, targets: { pi: 0.8, sdk: 1.15 } },
  argument: {
    title: 'A 1 MB argument',
    plan: { rounds: 1, argumentBytes: 1_000_000 },
    targets: { pi: 0.7, sdk: 1.2 },
    alsoUnjoined: true,
  },
  concurrent: {
    title: '1,000 paced runs',
    plan: { rounds: 1, deltas: 40, paceMs: 50 },
    runs: 1000,
    targets: { pi: 1, sdk: 1.15 },
    alsoRss: true,
  },
}

export const WORKLOADS = Object.entries(KINDS).flatMap(([kind, { title, targets, alsoUnjoined, ...rest }]) =>
  Object.entries(PROTOCOLS).map(([protocol, label]) => ({
    ...rest,
    name: `${kind}-${protocol}`,
    title: `${title}, ${label}`,
    protocol,
    targets: targets?.[protocol] ?? targets,
    suits: (contender) => ({ unjoined: !!alsoUnjoined, 'openai-agents': protocol === 'chat' })[contender] ?? true,
  })),
)
