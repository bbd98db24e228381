/** Type-checks every `ts` block of the manual, each as a module of its own, and the example programs. */
import { spawnSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { blocksOf, pagesIn } from './pages.ts'

const chosen = process.argv.slice(2)
// The API reference holds declarations, which are no programs.
const allPages = pagesIn('.').filter((page) => !page.startsWith('docs/api/'))

const folder = mkdtempSync('.snippets-')
try {
  let count = 0
  for (const page of chosen.length > 0 ? chosen.filter((path) => path.endsWith('.md')) : allPages) {
    mkdirSync(join(folder, page), { recursive: true })
    for (const { code, line, file } of blocksOf(page).filter(({ language }) => language === 'ts')) {
      // Blank lines in front keep the page's line numbers in the compiler's messages.
      writeFileSync(join(folder, page, file ?? `${line}.ts`), `${'\n'.repeat(line)}${code}export {}\n`)
      count++
    }
  }
  // The one name that a snippet may use without making it.
  writeFileSync(join(folder, 'model.d.ts'), "declare const model: import('it-harness').Stage\n")
  const examples = chosen.length > 0 ? chosen.filter((path) => path.endsWith('.ts')) : ['docs/examples']
  const config = {
    extends: '../tsconfig.json',
    compilerOptions: { noEmit: true, rootDir: '..' },
    include: ['**/*.ts', ...examples.map((path) => resolve(path))],
  }
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(config))
  const { status } = spawnSync('npx', ['tsc', '-p', folder], { stdio: 'inherit' })
  console.log(`${count} snippets checked`)
  process.exitCode = status ?? 1
} finally {
  rmSync(folder, { recursive: true })
}
