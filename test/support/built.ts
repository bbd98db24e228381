/** The package and its examples as JavaScript, for child processes: plain Node starts in a quarter of tsx's time. */
import { execFileSync } from 'node:child_process'
import { cpSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { makeBundle } from '../../src/trace/page/bundle.ts'

const root = fileURLToPath(new URL('../..', import.meta.url))

function build(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'built-')))
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }))
  const outDir = join(folder, 'dist')
  symlinkSync(join(root, 'node_modules'), join(folder, 'node_modules'))
  cpSync(join(root, 'package.json'), join(folder, 'package.json'))
  cpSync(join(root, 'docs/examples'), join(outDir, 'docs/examples'), { recursive: true })
  const config = {
    extends: join(root, 'tsconfig.json'),
    compilerOptions: { noCheck: true, noResolve: true, declaration: false, types: [], rootDir: root, outDir },
    include: ['src', 'harnesses', 'docs/examples'].map((each) => join(root, each)),
  }
  writeFileSync(join(folder, 'build.json'), JSON.stringify(config))
  execFileSync(join(root, 'node_modules/.bin/tsc'), ['-p', join(folder, 'build.json')], { stdio: 'inherit' })
  writeFileSync(join(outDir, 'src/trace/page/bundle.json'), JSON.stringify(makeBundle()))
  return outDir
}

let dist: string | undefined

/** Where a source file, such as `harnesses/cli/main.ts`, is compiled to. The first call in a process compiles all. */
export function built(path: string): string {
  return join((dist ??= build()), path.replace(/\.ts$/, '.js'))
}
