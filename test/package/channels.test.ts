/** Built-in stages and layers reach a run, and each other, only in ways that a user's own can. */
import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import * as assert from 'uvu/assert'
import { suite } from '../support/suite.ts'

const test = suite('no private channels')
const root = fileURLToPath(new URL('../..', import.meta.url))
const read = (file: string) => readFileSync(join(root, file), 'utf8')
const folderOf = (file: string) => file.split('/')[1]!
const isCore = (file: string) => ['frames', 'streams', 'core', 'parts'].includes(folderOf(file))

/** The test kit watches stages from outside, and is no feature. */
const sources = readdirSync(join(root, 'src'), { recursive: true, encoding: 'utf8' })
  .map((name) => join('src', name))
  .filter((file) => file.endsWith('.ts') && folderOf(file) !== 'testing')

const valuesIn = (list: string) =>
  list
    .split(',')
    .map((each) => each.trim().split(' as ')[0]!)
    .filter((name) => name !== '' && !name.startsWith('type '))

/** The values that a file exports or passes on, each as `file#name` of its declaration. */
function exportsOf(file: string): string[] {
  const declared = read(file).matchAll(/^export (?:async )?(?:function\*?|const|class) (\w+)/gm)
  const passed = read(file).matchAll(/^export (?:\*|\{([^}]*)\}) from '(\.[^']+)'/gm)
  return [
    ...Array.from(declared, ([, name]) => `${file}#${name}`),
    ...[...passed].flatMap(([, list, from]) => chosen(join(dirname(file), from!), list)),
  ]
}

function chosen(file: string, list: string | undefined) {
  return exportsOf(file).filter((each) => list === undefined || valuesIn(list).includes(each.split('#')[1]!))
}

function importsOf(file: string) {
  const found = read(file).matchAll(/^import \{([^}]*)\} from '(\.[^']+)'/gm)
  return [...found].flatMap(([, list, from]) => chosen(join(dirname(file), from!), list))
}

/** A declaration's code, without its comments. */
function codeOf(file: string, name: string) {
  const statements = read(file)
    .replace(/\/\*.*?\*\//gs, '')
    .split(/\n(?=[a-z])/)
  const declares = RegExp(`^export (async )?(function\\*?|const|class) ${name}\\b`)
  return statements.filter((each) => declares.test(each)).join('\n')
}

const isPublic = new Set(sources.filter((file) => /^src\/(index\.ts|entries\/)/.test(file)).flatMap(exportsOf))

/** What a feature takes from another folder, and users cannot import. */
const privateUses = sources
  .filter((file) => !isCore(file))
  .flatMap((user) =>
    importsOf(user).flatMap((used) => {
      const [file, name] = used.split('#') as [string, string]
      return isPublic.has(used) || folderOf(file) === folderOf(user) ? [] : [{ user, file, name }]
    }),
  )

const described = (uses: typeof privateUses) => uses.map(({ user, file, name }) => `${user} uses ${name} of ${file}`)

test('the scan sees exports and imports', () => {
  assert.ok(isPublic.has('src/core/scope.ts#scopeKey') && isPublic.has('src/layers/retry.ts#retry'))
  assert.ok(described(privateUses).includes('src/layers/retry.ts uses assertFunction of src/core/checks.ts'))
  assert.match(codeOf('src/core/scope.ts', 'withScope'), /\bRun\b/)
})

test("all that a feature does to a run through the core, a user's stage can do", () => {
  const touchesRun = /\b(Run|ScopedRun|Scope|Inbox|Exchange|Stop|scopeKey)\b/
  assert.equal(
    described(privateUses.filter(({ file, name }) => isCore(file) && touchesRun.test(codeOf(file, name)))),
    [],
  )
})

test('a scope key that two features share is public', () => {
  const sharing = privateUses.filter(({ file, name }) => {
    const keys = Array.from(read(file).matchAll(/^(?:export )?const (\w+) = scopeKey/gm), ([, key]) => key!)
    return keys.some((key) => !isPublic.has(`${file}#${key}`) && RegExp(`\\b${key}\\b`).test(codeOf(file, name)))
  })
  assert.equal(described(sharing), [])
})

test('nothing rides on a symbol, and no table knows a run, a signal, an inbox or a duplex by its identity', () => {
  const hidden = /\bSymbol(\.for)?\(|Weak(Map|Set)<\s*(Run|ScopedRun|Scope|AbortSignal|Inbox|Duplex|Sink|Source)\b/
  // `onAbort` shares one listener among the callbacks of a signal, which tells none of them anything.
  assert.equal(
    sources.filter((file) => hidden.test(read(file))),
    ['src/streams/signals.ts'],
  )
})

test.run()
