import { describeError } from '../frames/errors.ts'
import type { Extension } from '../parts/extension.ts'
import { node } from '../platform/node.ts'

export type LoadedExtension = Extension | null | undefined | false

/** Returns nothing to opt out. */
export type ExtensionFactory<Config> = (config: Config) => LoadedExtension | Promise<LoadedExtension>

/**
 * A path names a module whose default export is one of the others, a folder with an `extension.json`,
 * or a folder of such modules and folders, which load in the order of their names.
 */
export type ExtensionSource<Config> = Extension | ExtensionFactory<Config> | string

const MANIFEST = 'extension.json'
const MANIFEST_VERSION = 1
const MODULE = /(?<!\.d|\.test|\.spec)\.[cm]?[jt]s$/

interface Manifest extends Pick<Extension, 'name' | 'priority' | 'system'> {
  manifestVersion?: number
  /** The module, relative to the folder. */
  main?: string
}

/** Loads extensions from objects, factories and paths, in order. When one fails, those before it are closed. */
export async function loadExtensions<Config = Record<string, unknown>>(
  sources: readonly ExtensionSource<Config>[],
  config: Config = {} as Config,
): Promise<Extension[]> {
  const loaded: Extension[] = []
  for (const [index, given] of sources.entries()) {
    let source = given
    try {
      for (source of typeof given === 'string' ? await findIn(given) : [given]) {
        const extension = await (typeof source === 'string' ? loadPath(source, config) : build(source, config))
        if (!extension) continue
        loaded.push(extension)
        if (typeof extension.name !== 'string' || extension.name === '') throw new TypeError('it needs a name')
      }
    } catch (thrown) {
      await Promise.allSettled(loaded.map(async (each) => each.close?.()))
      const which = typeof source === 'string' ? source : index + 1
      throw new Error(`Extension ${which} did not load: ${describeError(thrown)}`, { cause: thrown })
    }
  }
  return loaded
}

/** The extensions that a path stands for: itself, or what it holds. Hidden files, and other kinds, are passed over. */
async function findIn(path: string): Promise<string[]> {
  if (!(await node.fs.stat(path)).isDirectory()) return [path]
  const names = await node.fs.readdir(path)
  if (names.includes(MANIFEST)) return [path]
  const found: string[] = []
  for (const name of names.filter((each) => !each.startsWith('.')).sort()) {
    const inside = node.path.join(path, name)
    const isFolder = (await node.fs.stat(inside)).isDirectory()
    if (isFolder ? (await node.fs.readdir(inside)).includes(MANIFEST) : MODULE.test(name)) found.push(inside)
  }
  if (found.length === 0 && names.some((each) => !each.startsWith('.'))) {
    throw new TypeError(`it holds no ${MANIFEST}, no folder with one, and no module`)
  }
  return found
}

async function build<Config>(source: unknown, config: Config): Promise<LoadedExtension> {
  if (typeof source === 'function') return (source as ExtensionFactory<Config>)(config)
  if (typeof source === 'object' && source !== null) return source as Extension
  throw new TypeError('it must be an extension or a function that makes one, as the default export of a module')
}

async function loadModule<Config>(path: string, config: Config): Promise<LoadedExtension> {
  const { href } = node.url.pathToFileURL(node.path.resolve(path))
  const exported = (await import(/* webpackIgnore: true */ /* @vite-ignore */ href)) as { default?: unknown }
  return build(exported.default, config)
}

async function loadPath<Config>(path: string, config: Config): Promise<LoadedExtension> {
  if (!(await node.fs.stat(path)).isDirectory()) return loadModule(path, config)
  const { main, name, priority, system } = await readManifest(node.path.join(path, MANIFEST))
  const built = main === undefined ? {} : await loadModule(node.path.join(path, main), config)
  return built && { priority, system, ...built, name }
}

async function readManifest(file: string): Promise<Manifest> {
  const json = new TextDecoder().decode(await node.fs.readFile(file))
  let manifest: Manifest
  try {
    manifest = JSON.parse(json) as Manifest
  } catch (thrown) {
    throw new SyntaxError(`${MANIFEST} is not JSON in UTF-8: ${describeError(thrown)}`)
  }
  if ((manifest?.manifestVersion ?? MANIFEST_VERSION) !== MANIFEST_VERSION) {
    throw new RangeError(
      `${MANIFEST} has manifestVersion ${manifest.manifestVersion}, and this release reads ${MANIFEST_VERSION}`,
    )
  }
  if (typeof manifest?.name !== 'string') throw new TypeError(`${MANIFEST} needs a "name"`)
  if (typeof (manifest.main ?? manifest.system) !== 'string')
    throw new TypeError(`${MANIFEST} needs a "main" or a "system"`)
  return manifest
}
