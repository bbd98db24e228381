/** Installs what is missing, and builds the package into this folder's node_modules, as a user would have it. */
import { execSync } from 'node:child_process'
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'

const [major, minor] = process.versions.node.split('.').map(Number)
if (major < 22 || (major === 22 && minor < 19)) {
  console.error(`The benchmark needs Node 22.19 or later, as the libraries it compares do. This is ${process.version}.`)
  process.exit(1)
}

const here = dirname(fileURLToPath(import.meta.url))
const root = join(here, '../..')
const built = join(here, 'node_modules/it-harness')

// Their output goes to stderr, so that stdout holds the report alone.
const run = (command, cwd) => execSync(command, { cwd, stdio: ['ignore', 2, 2] })
const changedAt = (file) => statSync(join(here, file), { throwIfNoEntry: false })?.mtimeMs ?? 0
const dependenciesOf = (folder) => Object.keys(JSON.parse(readFileSync(join(folder, 'package.json'))).dependencies)

if (!existsSync(join(root, 'node_modules'))) run('npm ci --include=dev --ignore-scripts', root)
if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) run('npm ci --ignore-scripts', here)

rmSync(built, { recursive: true, force: true })
run('npx tsx build/bundle.ts test/bench/node_modules/it-harness/dist', root)
copyFileSync(join(root, 'package.json'), join(built, 'package.json'))

// The package shares this folder's SDKs with the hand-written loop. Its other libraries are those of its own lockfile.
for (const name of [...dependenciesOf(root), 'undici'].filter((each) => !dependenciesOf(here).includes(each))) {
  const link = join(built, 'node_modules', name)
  mkdirSync(dirname(link), { recursive: true })
  symlinkSync(join(root, 'node_modules', name), link, 'junction')
}
