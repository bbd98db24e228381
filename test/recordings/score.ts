/** `score.ts DIRECTORY` holds the adapters against recorded traffic, and fails on any miss. */
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describeError } from 'it-harness'
import { allProtocols, protocols } from '../adapters/wire.ts'
import { checkExchange } from './exchanges.ts'
import { checkRealtime } from './realtime.ts'
import { scoreServed } from './served.ts'
import { checkAccepted, checkRefused, isRefusedForShape, readRequests } from './requests.ts'
import { checkError, checkStream, checkUnscored } from './streams.ts'

const root = process.argv[2]
if (!root || !existsSync(join(root, 'streams'))) {
  console.error('Usage: npm run test:recordings -- DIRECTORY, where DIRECTORY has streams/, errors/ and exchanges/')
  process.exit(2)
}

function casesIn(folder: string) {
  const path = join(root!, folder)
  const names = existsSync(path) ? readdirSync(path).filter((name) => name.endsWith('.json')) : []
  return names.map((file) => ({
    name: file.slice(0, -'.json'.length),
    folder,
    data: () => JSON.parse(readFileSync(join(path, file), 'utf8')),
    body: () => readFileSync(join(path, file.replace(/json$/, 'sse'))),
  }))
}

function requestsIn(file: string) {
  const folder = join('requests', file)
  return readRequests(join(root!, folder)).map((each, at) => ({ ...each, folder, name: `line ${at + 1}` }))
}

async function score<Case extends { folder: string; name: string }>(
  title: string,
  cases: Case[],
  check: (each: Case) => unknown,
) {
  let passed = 0
  for (const each of cases) {
    try {
      await check(each)
      passed++
    } catch (thrown) {
      console.log(`MISS ${each.folder}/${each.name}: ${describeError(thrown).slice(0, 1500)}`)
    }
  }
  console.log(`${title}: ${passed}/${cases.length}`)
  if (passed < cases.length || cases.length === 0) process.exitCode = 1
}

const protocolIn = (words: string) => allProtocols.find((protocol) => words.startsWith(protocol))!

await score(
  'streams',
  protocols.flatMap((protocol) => casesIn(`streams/${protocol}`)),
  ({ folder, body, data }) => checkStream(protocolIn(folder.slice('streams/'.length)), body(), data()),
)
await score('errors', casesIn('errors'), ({ data }) => checkError(data()))
await score('conversations', casesIn('exchanges'), ({ data }) => checkExchange(data()))
await score('realtime connections', casesIn('realtime'), ({ data }) => checkRealtime(data()))
await score('unscored', casesIn('unscored'), ({ name, body }) => checkUnscored(name, protocolIn(name), body()))
await score('Gemini streams', casesIn('gemini/streams'), ({ body, data }) => checkStream('gemini', body(), data()))
await score('Gemini errors', casesIn('gemini/errors'), ({ data }) => checkError({ ...data(), protocol: 'gemini' }))
await score('Gemini conversations', casesIn('gemini/exchanges'), ({ data }) => checkExchange(data()))
await score('Gemini unscored', casesIn('gemini/unscored'), ({ name, body }) => checkUnscored(name, 'gemini', body()))
if (!(await scoreServed(join(root, 'requests/accepted.jsonl')))) process.exitCode = 1
await score('accepted requests', requestsIn('accepted.jsonl'), checkAccepted)
const refused = requestsIn('refused.jsonl')
await score(
  `requests refused for their shape, of ${refused.length} refused`,
  refused.filter(isRefusedForShape),
  checkRefused,
)
