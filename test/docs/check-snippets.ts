/** Type-checks every `ts` block of the manual, each as a module of its own, and the example programs. */
import { spawnSync } from 'node:child_process'
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { basename, join, resolve } from 'node:path'

const chosen = process.argv.slice(2)
const allPages = [
  'README.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => join('docs', name)),
]

const folder = mkdtempSync('.snippets-')
try {
  let count = 0
  for (const page of chosen.length > 0 ? chosen.filter((path) => path.endsWith('.md')) : allPages) {
    const text = readFileSync(page, 'utf8')
    for (const block of text.matchAll(/^```ts\n(.*?)^```/gms)) {
      // Blank lines in front keep the page's line numbers in the compiler's messages.
      const line = text.slice(0, block.index).split('\n').length
      writeFileSync(join(folder, `${basename(page)}.${++count}.ts`), `${'\n'.repeat(line)}${block[1]}export {}\n`)
    }
  }
  // The one name that a snippet may use without making it.
  writeFileSync(join(folder, 'model.d.ts'), "declare const model: import('it-harness').Stage\n")
  const examples = chosen.length > 0 ? chosen.filter((path) => path.endsWith('.ts')) : ['docs/examples']
  const config = {
    extends: '../tsconfig.json',
    compilerOptions: { noEmit: true, rootDir: '..' },
    files: readdirSync(folder),
    include: examples.map((path) => resolve(path)),
  }
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(config))
  const { status } = spawnSync('npx', ['tsc', '-p', folder], { stdio: 'inherit' })
  console.log(`${count} snippets checked`)
  process.exitCode = status ?? 1
} finally {
  rmSync(folder, { recursive: true })
}
