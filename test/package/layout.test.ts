import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { fileURLToPath } from 'node:url'
import * as assert from 'uvu/assert'
import { entries } from '../support/entries.ts'
import { suite } from '../support/suite.ts'

const test = suite('layout')
const root = fileURLToPath(new URL('../..', import.meta.url))
const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))

/** A folder imports from its own row and from the rows above it. */
const ROWS = [
  ['platform'],
  ['frames'],
  ['streams'],
  ['core'],
  ['json', 'parts', 'transport', 'storage', 'wire'],
  ['stages', 'local', 'layers', 'tools', 'adapters', 'sessions', 'extensions', 'guards', 'observe'],
  ['toolbox', 'context', 'trace', 'models', 'serve', 'testing', 'postgres', 'durable'],
  ['acp', 'realtime', 'entries', 'index.ts'],
]

function sourcesIn(folder: string) {
  return readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => join(folder, name))
}

/** A specifier is resolved to a file of the project where it names one. */
function importsOf(file: string) {
  const source = readFileSync(join(root, file), 'utf8')
  const found = source.matchAll(/^(?:import|export) (type )?[^'=;()]*?from '([^']+)'|\bimport\('([^']+)'\)/gm)
  return [...found].map(([, type, fixed, dynamic]) => {
    const specifier = (fixed ?? dynamic)!
    const own = manifest.exports[specifier.replace(/^it-harness/, '.')]?.replace(/^.\/dist\/(.*)\.js$/, '$1.ts')
    const target: string | undefined = specifier.startsWith('.')
      ? relative(root, join(root, dirname(file), specifier))
      : own
    return { specifier, target, isType: Boolean(type), isLoaded: !type && !dynamic }
  })
}

const packageOf = (specifier: string) => /^(@[^/]+\/)?[^/]+/.exec(specifier)![0]

function packagesLoadedBy(entry: string) {
  const files = new Set([entry])
  const packages = new Set<string>()
  for (const file of files) {
    for (const { specifier, target } of importsOf(file).filter(({ isLoaded }) => isLoaded)) {
      if (target) files.add(target)
      else if (!specifier.startsWith('node:')) packages.add(packageOf(specifier))
    }
  }
  return [...packages].sort()
}

test('imports in src point one way', () => {
  const rowOf = (file: string) => ROWS.findIndex((row) => file.startsWith('src/') && row.includes(file.split('/')[1]!))
  for (const file of sourcesIn('src')) {
    for (const { target } of importsOf(file)) {
      if (target) assert.ok(rowOf(target) >= 0 && rowOf(target) <= rowOf(file), `${file} imports ${target}`)
    }
  }
})

test('the folders of one row form no cycle', () => {
  const folderOf = (file: string) => file.split('/')[1]!
  const uses = new Map<string, Set<string>>()
  for (const file of sourcesIn('src')) {
    const used = uses.get(folderOf(file)) ?? new Set()
    // What is built on the public API has an entry point, and imports others by the package's name.
    for (const { specifier, target } of importsOf(file)) if (specifier.startsWith('.')) used.add(folderOf(target!))
    used.delete(folderOf(file))
    uses.set(folderOf(file), used)
  }
  function visit(path: string[]) {
    for (const next of uses.get(path.at(-1)!)!) {
      assert.not(path.includes(next), `A cycle: ${[...path, next].join(' > ')}`)
      if (ROWS.some((row) => row.includes(next) && row.includes(path[0]!))) visit([...path, next])
    }
  }
  for (const folder of uses.keys()) visit([folder])
})

test('harnesses use the public API alone', () => {
  for (const file of sourcesIn('harnesses')) {
    for (const { specifier, target } of importsOf(file)) {
      if (specifier.startsWith('.')) assert.match(target!, /^harnesses\//, `${file} imports ${target}`)
    }
  }
})

test('the realtime adapter and both sides of ACP use the public API alone', () => {
  for (const file of [...sourcesIn('src/acp'), ...sourcesIn('src/realtime')]) {
    for (const { specifier, target } of importsOf(file)) {
      if (specifier.startsWith('.')) assert.is(target!.split('/')[1], file.split('/')[1], `${file} imports ${target}`)
    }
  }
})

test('the root and the harnesses load small libraries alone', () => {
  const small = [
    '@cfworker/json-schema',
    '@eslint-community/regexpp',
    '@noble/hashes',
    'diff',
    'fastest-levenshtein',
    'it-pipe',
    'it-pushable',
    'p-queue',
    'yocto-queue',
  ]
  assert.equal(packagesLoadedBy('src/index.ts'), small)
  assert.equal(packagesLoadedBy('harnesses/index.ts'), small)
})

test('an SDK or an optional peer loads through its own entry point alone', () => {
  const heavy = ['@anthropic-ai/sdk', 'openai', ...Object.keys(manifest.peerDependencies)]
  const loading = sourcesIn('src/entries').filter((entry) =>
    packagesLoadedBy(entry).some((name) => heavy.includes(name)),
  )
  const allowed = /\/(anthropic|openai|otel|postgres|durable|undici)\.ts$/
  assert.equal(
    loading.filter((entry) => !allowed.test(entry)),
    [],
  )
})

test('the entry points for the web reach Node through src/platform alone', () => {
  const files = new Set(entries.filter(({ isForWeb }) => isForWeb).map(({ source }) => source))
  // Only a file store calls these, and by then it has Node's modules.
  const onDisk = ['src/storage/file-lock.ts', 'src/sessions/session-file.ts']
  const found: string[] = []
  for (const file of files) {
    for (const { specifier, target } of importsOf(file).filter(({ isType }) => !isType)) {
      if (target) files.add(target)
      else if (specifier.startsWith('node:')) found.push(`${file}: ${specifier}`)
    }
    const code = readFileSync(join(root, file), 'utf8').replace(/\/\*[^]*?\*\/|\/\/ .*/g, '')
    const [name] = /(?<![\w.])(Buffer[.(]|process\??\.\w+|setImmediate)|\.unref\(/.exec(code) ?? []
    if (name && !onDisk.includes(file)) found.push(`${file}: ${name}`)
  }
  assert.equal(found, [])
})

test('the declared dependencies are those that the source imports', () => {
  const imported = [...sourcesIn('src'), ...sourcesIn('harnesses')]
    .flatMap(importsOf)
    .filter(({ specifier, target }) => !target && !specifier.startsWith('node:'))
  const declared = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies })
  assert.equal([...new Set(imported.map(({ specifier }) => packageOf(specifier)))].sort(), declared.sort())
})

test.run()
