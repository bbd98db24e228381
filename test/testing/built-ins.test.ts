import { chain, createLifecycleWrapper, deadline, duplex, fromDuplex, idleTimeout, loop, retry } from 'it-harness'
import { redact, runTools, stage, text, tool, withSystemPrompt, withTools, wrap } from 'it-harness'
import { answer, askApproval, mapRequest, start, steerable, supervise, type Stage } from 'it-harness'
import { anthropic } from 'it-harness/anthropic'
import { agent } from 'it-harness/harnesses'
import { fromNodeStream, fromWebStream, toNodeStream, toWebStream } from 'it-harness/serve'
import { assertLaws, checkDuplex, checkLayer, checkStage } from 'it-harness/testing'
import { faults, scripted, type ScriptLine } from 'it-harness/testing'
import { mockProvider } from '../support/mock.ts'
import { suite } from '../support/suite.ts'

const test = suite('built-ins obey the laws')

const shout = stage({ TEXT: ({ content }) => text(content.text.toUpperCase()) })
const tools = [tool({ name: 'lookup', inputSchema: { type: 'object' }, execute: () => 'Found.' })]
const calls = [{ name: 'lookup' }, { name: 'lookup' }]
const script: ScriptLine[] = [{ reasoning: 'Hm.', text: 'Wait.', calls }, ['It is ', 'found.']]
const flaky = [{ text: 'Wai', calls, cut: true }, ...script]
const quickly = { baseDelayMs: 0 }

const adapter = anthropic({ model: 'm', apiKey: 'key', fetch: mockProvider(...script).fetch })

const guarded = [tool({ name: 'lookup', inputSchema: {}, needsApproval: true, execute: () => 'Found.' })]
const external = [tool({ name: 'lookup', inputSchema: {}, external: true })]
const model = scripted(...script)

const stages: Record<string, Stage> = {
  scripted: model,
  supervise: (input, run) => supervise((signal) => model(input, { signal }), { signal: run?.signal }),
  steerable: (input, run) => steerable((own) => model(input, own), run),
  start: answer(({ messages }, run) => start(model, messages, { signal: run?.signal })),
  'to a web stream and back': (input) => fromWebStream(toWebStream(input)),
  'to a Node stream and back': (input) => fromNodeStream(toNodeStream(input)),
  'an agent that waits for approval': agent({ model, tools: guarded }),
  'an agent that asks for approval': agent({ model, tools: guarded, toolLayers: [askApproval(() => true)] }),
  'an agent with an external tool': agent({ model, tools: external }),
  'an agent at its cap': agent({ model, tools, maxIterations: 1 }),
  stage: shout,
  chain: chain(shout, shout),
  redact: redact([/secret/g]),
  runTools: runTools(tools),
  loop: loop(chain(scripted(...script), runTools(tools))),
  'fromDuplex of a transform': fromDuplex(() => duplex(shout)),
  'fromDuplex of a model': fromDuplex(() => duplex(scripted(...script))),
  'fromDuplex of a lifecycle': fromDuplex(() => createLifecycleWrapper(scripted(...script))),
  'retry over a failure': wrap(scripted(...flaky), retry(quickly)),
  agent: agent({ model: scripted(...flaky), system: 'Be brief.', tools, retry: quickly }),
  'an agent over an adapter': agent({ model: adapter, tools }),
}

const layers = {
  retry: retry(),
  idleTimeout: idleTimeout(),
  deadline: deadline(60_000),
  withSystemPrompt: withSystemPrompt({ system: 'Be brief.' }),
  withTools: withTools(tools),
  loop,
  mapRequest: mapRequest((request) => request),
  'faults, when none falls': faults({ rate: 0 }),
}

const duplexes = {
  duplex,
  'a lifecycle around a stage': createLifecycleWrapper,
  'a lifecycle around a duplex': (inner: typeof shout) => createLifecycleWrapper(duplex(inner)),
  "a lifecycle around someone else's duplex": (inner: typeof shout) => createLifecycleWrapper({ ...duplex(inner) }),
  'a lifecycle around an agent': () => createLifecycleWrapper(agent({ model: scripted(...script), tools })),
}

for (const [name, each] of Object.entries(stages)) test(name, () => assertLaws(checkStage(each)))
for (const [name, each] of Object.entries(layers)) test(`the layer ${name}`, () => assertLaws(checkLayer(each)))
for (const [name, open] of Object.entries(duplexes)) test(name, () => assertLaws(checkDuplex((inner) => open(inner))))

test.run()
