/** Compares the public declarations with api.txt. `--update` rewrites that file. */
import { execFileSync, spawnSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'

const SNAPSHOT = 'test/package/api.txt'

interface Declaration {
  file: string
  text: string
}

/** The compiler starts each statement at the margin, and indents all that is inside it. */
const statementsOf = (file: string) =>
  readFileSync(file, 'utf8')
    .trim()
    .split(/\n(?=[a-z])/)

const cache = new Map<string, Map<string, Declaration>>()

/** What a file declares, imports or passes on, by name. With `onlyExports`, what it exports. */
function namesIn(file: string, onlyExports: boolean): Map<string, Declaration> {
  const key = `${file} ${onlyExports}`
  if (cache.has(key)) return cache.get(key)!
  const names = new Map<string, Declaration>()
  cache.set(key, names)
  for (const text of statementsOf(file).filter((each) => !onlyExports || each.startsWith('export'))) {
    const [, list, from] = /^(?:import|export) (?:type )?(\*|\{.*\}) from ['"](.+)['"];$/s.exec(text) ?? []
    if (from?.startsWith('.')) {
      const offered = namesIn(join(dirname(file), from.replace(/\.[jt]s$/, '.d.ts')), true)
      const pairs =
        list === '*'
          ? [...offered.keys()].map((name) => [name])
          : list!
              .slice(1, -1)
              .split(',')
              .map((each) => each.replace('type ', '').trim().split(' as '))
      for (const [name, alias = name] of pairs) if (offered.has(name!)) names.set(alias!, offered.get(name!)!)
      continue
    }
    const name = /^(?:export )?(?:declare )?(?:function|const|class|interface|type) (\w+)/.exec(text)?.[1]
    if (!name) continue
    const own = text.replace(/^(export )?(declare )?/, '').replace(/import\("[^"]+"\)\./g, '')
    names.set(name, { file, text: names.has(name) ? `${names.get(name)!.text}\n${own}` : own })
  }
  return names
}

function describeApi(built: string) {
  const { exports } = JSON.parse(readFileSync('package.json', 'utf8')) as { exports: Record<string, string> }
  const shown = new Set<Declaration['text']>()
  const reached: Declaration[] = []
  const sections = Object.entries(exports)
    .filter(([, path]) => path.endsWith('.js'))
    .map(([entry, path]) => {
      const names = [...namesIn(join(built, path.replace('./dist', '').replace(/\.js$/, '.d.ts')), true)]
      const declarations = names.sort(([a], [b]) => (a < b ? -1 : 1)).map(([, declaration]) => declaration)
      for (const each of declarations) shown.add(each.text)
      reached.push(...declarations)
      return `## ${entry.replace('.', 'it-harness')}\n\n${declarations.map(({ text }) => text).join('\n')}\n`
    })

  const unnamed: string[] = []
  for (const { file, text } of reached) {
    for (const [word] of text.matchAll(/\b[A-Z]\w*/g)) {
      const used = namesIn(file, false).get(word)
      if (!used || shown.has(used.text)) continue
      shown.add(used.text)
      reached.push(used)
      unnamed.push(used.text)
    }
  }
  return [...sections, `## Types that these use, and that are not exported\n\n${unnamed.sort().join('\n')}\n`].join(
    '\n',
  )
}

const built = mkdtempSync(join(tmpdir(), 'api-'))
try {
  execFileSync('npx', ['tsc', '-p', '.', '--emitDeclarationOnly', '--removeComments', '--outDir', built], {
    stdio: 'inherit',
  })
  const api = describeApi(built)
  if (process.argv.includes('--update')) writeFileSync(SNAPSHOT, api)
  else if (
    spawnSync('diff', ['-u', SNAPSHOT, '-'], { input: api, stdio: ['pipe', 'inherit', 'inherit'] }).status !== 0
  ) {
    console.error('The public API has changed. If no program can break by it, run: npm run check:api -- --update')
    process.exitCode = 1
  }
} finally {
  rmSync(built, { recursive: true })
}
