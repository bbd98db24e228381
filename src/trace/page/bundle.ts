/** The page's script and style, from the TypeScript and CSS in src/trace/browser. */
import { existsSync, readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'

export interface Bundle {
  script: string
  style: string
}

/** The build puts a file of this name beside this code. */
export const BUILT_BUNDLE = 'inspector-page.json'

/** It needs the source and esbuild, so it works in a checkout alone. */
export function makeBundle(): Bundle {
  const require = createRequire(import.meta.url)
  const { buildSync } = require('esbuild') as { buildSync(options: object): { outputFiles: { text: string }[] } }
  const folder = join(dirname(require.resolve('it-harness/package.json')), 'src/trace/browser')
  const options = { absWorkingDir: folder, outdir: '.', bundle: true, minify: true, write: false, target: 'es2023' }
  const [script, style] = buildSync({ ...options, entryPoints: ['main.ts', 'style.css'] }).outputFiles
  return { script: script!.text, style: style!.text }
}

let bundle: Bundle | undefined

/** A package has the built bundle. Source that runs without the build, as under tsx, makes it when it is first needed. */
export function loadBundle(): Bundle {
  const file = new URL(BUILT_BUNDLE, import.meta.url)
  return (bundle ??= existsSync(file) ? (JSON.parse(readFileSync(file, 'utf8')) as Bundle) : makeBundle())
}
