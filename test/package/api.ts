/** The package's public declarations, as the compiler writes them. */
import { execFileSync } from 'node:child_process'
import { mkdtempSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'

export interface Declaration {
  file: string
  text: string
  /** The hover text. It is empty unless comments were asked for. */
  comment: string
}

/** The compiler starts each statement and its comment at the margin, and indents all that is inside it. */
function statementsOf(file: string) {
  const pieces = readFileSync(file, 'utf8')
    .trim()
    .split(/\n(?=[a-z]|\/\*\*)/)
  return pieces.flatMap((text, index) => {
    const [, comment = ''] = /^\/\*\*(.*)\*\/$/s.exec(pieces[index - 1] ?? '') ?? []
    return text.startsWith('/**') ? [] : [{ text, comment: comment.replace(/^ \* ?/gm, '').trim() }]
  })
}

const cache = new Map<string, Map<string, Declaration>>()

/** What a file declares, imports or passes on, by name. With `onlyExports`, what it exports. */
function namesIn(file: string, onlyExports: boolean): Map<string, Declaration> {
  const key = `${file} ${onlyExports}`
  if (cache.has(key)) return cache.get(key)!
  const names = new Map<string, Declaration>()
  cache.set(key, names)
  for (const { text, comment } of statementsOf(file)) {
    if (onlyExports && !text.startsWith('export')) continue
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
    // An imported name that is passed on, as in `export type { Name }`.
    const passed = /^export (?:type )?\{(.+)\};$/s.exec(text)?.[1]
    for (const name of onlyExports && passed ? passed.replaceAll('type ', '').split(',') : []) {
      const declaration = namesIn(file, false).get(name.trim())
      if (declaration) names.set(name.trim(), declaration)
    }
    const name = /^(?:export )?(?:declare )?(?:function|const|class|interface|type) (\w+)/.exec(text)?.[1]
    if (!name) continue
    const own = text.replace(/^(export )?(declare )?/, '').replace(/import\("[^"]+"\)\./g, '')
    const earlier = names.get(name)
    names.set(name, { file, text: earlier ? `${earlier.text}\n${own}` : own, comment: earlier?.comment || comment })
  }
  return names
}

export interface Api {
  entries: { name: string; declarations: (Declaration & { name: string })[] }[]
  /** What those use, and no entry point exports. */
  unnamed: Declaration[]
}

function apiIn(built: string): Api {
  const { exports } = JSON.parse(readFileSync('package.json', 'utf8')) as { exports: Record<string, string> }
  const entries = Object.entries(exports)
    .filter(([, path]) => path.endsWith('.js'))
    .map(([entry, path]) => {
      const names = [...namesIn(join(built, path.replace('./dist', '').replace(/\.js$/, '.d.ts')), true)]
      const declarations = names
        .sort(([a], [b]) => (a < b ? -1 : 1))
        .map(([name, declaration]) => ({ name, ...declaration }))
      return { name: entry.replace('.', 'it-harness'), declarations }
    })

  const reached: Declaration[] = entries.flatMap(({ declarations }) => declarations)
  const shown = new Set(reached.map(({ text }) => text))
  const unnamed: Declaration[] = []
  for (const { file, text } of reached) {
    for (const [word] of text.matchAll(/\b[A-Z]\w*/g)) {
      const used = namesIn(file, false).get(word)
      if (!used || shown.has(used.text)) continue
      shown.add(used.text)
      reached.push(used)
      unnamed.push(used)
    }
  }
  return { entries, unnamed }
}

export function readApi({ comments = false } = {}): Api {
  const built = mkdtempSync(join(tmpdir(), 'api-'))
  try {
    const flags = ['--emitDeclarationOnly', '--removeComments', String(!comments), '--outDir', built]
    execFileSync('npx', ['tsc', '-p', '.', ...flags], { stdio: 'inherit' })
    return apiIn(built)
  } finally {
    rmSync(built, { recursive: true })
  }
}

/** A function, a class, or a constant that is written as a function. */
export const isCallable = ({ text }: Declaration): boolean => /^(function |class |const \w+: [(<])/.test(text)
