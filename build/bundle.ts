/**
 * Writes the package's JavaScript, in place of all that is in `dist` or in the folder that is named. Node takes about
 * half a millisecond to load any module, so the modules that the same entry points need go in one chunk.
 */
import { build, type Plugin } from 'esbuild'
import { readFileSync, rmSync, writeFileSync } from 'node:fs'
import { basename, dirname, join, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { BUILT_BUNDLE, makeBundle } from '../src/trace/page/bundle.ts'

const root = fileURLToPath(new URL('..', import.meta.url))
const outdir = resolve(process.argv[2] ?? join(root, 'dist'))
const { exports, bin } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')) as Record<string, object>
const targets = [...Object.values(exports!), ...Object.values(bin!)] as string[]

/**
 * A program loads the root beside any other entry point, except in a page that has only the chat client. To say so keeps
 * the root from being cut into a chunk for each mix of entry points.
 */
const besideRoot: Plugin = {
  name: 'beside the root',
  setup({ onLoad }) {
    onLoad({ filter: /[\\/]src[\\/]entries[\\/][^\\/]+$/ }, ({ path }) => ({
      contents: (basename(path) === 'chat.ts' ? '' : "import '../index.ts'\n") + readFileSync(path, 'utf8'),
      loader: 'ts',
    }))
  },
}

rmSync(outdir, { recursive: true, force: true })
const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: targets.flatMap((target) => /dist\/(.*)\.js$/.exec(target)?.[1]?.concat('.ts') ?? []),
  outdir,
  outbase: '.',
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  packages: 'external',
  format: 'esm',
  platform: 'node',
  target: 'es2023',
  plugins: [besideRoot],
  metafile: true,
})

const [reader] = Object.entries(metafile.outputs).find(([, { inputs }]) => 'src/trace/page/bundle.ts' in inputs)!
writeFileSync(join(dirname(resolve(root, reader)), BUILT_BUNDLE), JSON.stringify(makeBundle()))
