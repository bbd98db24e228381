/** The package and its examples as JavaScript, for child processes: plain Node starts in a quarter of tsx's time. */
import { execFileSync } from 'node:child_process'
import { cpSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

const root = fileURLToPath(new URL('../..', import.meta.url))

function build(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'built-')))
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }))
  const outDir = join(folder, 'dist')
  execFileSync(join(root, 'node_modules/.bin/tsx'), [join(root, 'build/bundle.ts'), outDir], { stdio: 'inherit' })
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'))
  cpSync(join(root, 'package.json'), join(folder, 'package.json'))
  cpSync(join(root, 'docs/examples'), join(outDir, 'docs/examples'), { recursive: true })
  const config = {
    extends: join(root, 'tsconfig.json'),
    compilerOptions: { noCheck: true, noResolve: true, declaration: false, types: [], rootDir: root, outDir },
    include: [join(root, 'docs/examples')],
  }
  writeFileSync(join(folder, 'build.json'), JSON.stringify(config))
  execFileSync(join(root, 'node_modules/.bin/tsc'), ['-p', join(folder, 'build.json')], { stdio: 'inherit' })
  return outDir
}

let dist: string | undefined

/** Where an example or an entry point, such as `harnesses/cli/main.ts`, is compiled to. The first call in a process compiles all. */
export function built(path: string): string {
  return join((dist ??= build()), path.replace(/\.ts$/, '.js'))
}
