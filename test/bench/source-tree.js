/** A made-up source tree to search. It is removed when the process ends. */
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'

const FILES = 25_000
const FILES_IN_A_DIRECTORY = 10

export function makeTree() {
  const root = mkdtempSync(join(tmpdir(), 'it-harness-bench-'))
  process.on('exit', () => rmSync(root, { recursive: true }))
  writeFileSync(join(root, '.gitignore'), 'node_modules/\n/dist\ncoverage/\n*.log\n.env*\n!.env.example\n')
  for (let index = 0; index < FILES; index++) {
    const folder = join(root, `package${index % 50}`, `module${Math.floor(index / 50 / FILES_IN_A_DIRECTORY)}`)
    const code = `export function step${index}(value) { return value + ${index} }\n`.repeat(10 + (index % 101))
    mkdirSync(folder, { recursive: true })
    writeFileSync(join(folder, `file${index}.js`), index % 999 ? code : `${code}function handleLogin() {}\n`)
  }
  return root
}
