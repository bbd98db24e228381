/** Every public function and constant has hover text that states its defaults, and the main ones have an example. */
import { readFileSync } from 'node:fs'
import { isCallable, readApi, type Declaration } from '../package/api.ts'

const MAIN = `agent extract generateText generateObject refine mapReduce orchestrator behaviourTree
  stage chain wrap loop collect start answer tool withTools subAgent duplex fromDuplex createBoundedPushable
  createLifecycleWrapper retry fallback limiter responseCache redact scopeKey
  anthropic openaiChat openaiResponses gemini resolveModel fromAiSdk catalogue openaiRealtime acpAgent
  fileTools openShell permissions loadSkills connectMcp fileSessions history compaction longTermMemory
  mask guardInput guardOutput budget observe tracing createServer chatHandler postgresSessions startWorker connectClient
  scripted mockProvider checkStage assertFrames probe sweepCancel fakeClock traceTo recording`.split(/\s+/)

const all = readApi({ comments: true }).entries.flatMap(({ declarations }) => declarations)
const byName = new Map(all.map((each) => [each.name, each]))

/** A declaration, and the types of options that it names at any depth. */
function withOptions(start: Declaration) {
  const found = new Set([start])
  for (const { text } of found) {
    for (const [word] of text.matchAll(/\b[A-Z]\w*(Options|Composition)\b/g)) found.add(byName.get(word) ?? start)
  }
  return [...found]
}

/**
 * The parameters and options to which the function's own source gives a default, as in `const { limit = 5 } = options`.
 * An empty default needs no words. One that a helper applies is not seen.
 */
function defaultsOf({ name, file }: Declaration & { name: string }) {
  const source = readFileSync(file.replace(/.*?\/(src|harnesses)\//, '$1/').replace('.d.ts', '.ts'), 'utf8')
  const body = new RegExp(
    `^export (?:async )?(?:function\\*?|const) ${name}\\b.*?\\n(?:\\}?\\n|\\}?$(?![^]))`,
    'ms',
  ).exec(source)
  const defaults = body?.[0].matchAll(/[{,(]\s*(\w+)(?:: \w+)? = (?!\{\}|\[\]|''|false\b|undefined\b|noop\b)/g) ?? []
  return [...defaults].map(([, option]) => option!)
}

const STATES_DEFAULT = /default|unless|without|otherwise/i

function unstatedDefaults(declaration: Declaration & { name: string }) {
  const types = withOptions(declaration)
    .map(({ text }) => text)
    .join('\n')
  return defaultsOf(declaration).filter((option) => {
    const uses = [...types.matchAll(new RegExp(`(/\\*\\*(?:(?!\\*/).)*\\*/\\s*)?\\b${option}\\?:`, 'gs'))]
    const isInHoverText = declaration.comment.includes(`\`${option}\``) && STATES_DEFAULT.test(declaration.comment)
    return uses.length > 0 && !isInHoverText && !uses.some(([, comment = '']) => STATES_DEFAULT.test(comment))
  })
}

const values = all.filter((each) => isCallable(each) || each.text.startsWith('const '))
const problems = new Set([
  ...values.filter(({ comment }) => comment === '').map(({ name }) => `${name} has no hover text`),
  ...values.flatMap((each) =>
    unstatedDefaults(each).map((option) => `${each.name} does not state the default of ${option}`),
  ),
  ...MAIN.filter((name) => !byName.get(name)?.comment.includes('@example')).map((name) => `${name} has no @example`),
])

for (const problem of problems) console.error(problem)
console.log(`${new Set(values.map(({ name }) => name)).size} functions and constants checked`)
process.exitCode = problems.size > 0 ? 1 : 0
