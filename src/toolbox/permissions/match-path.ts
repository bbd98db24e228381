/** Path patterns. One that allows is read narrowly, and one that restricts is read widely. */
import { realpathSync } from 'node:fs'
import { realpath, stat } from 'node:fs/promises'
import { homedir } from 'node:os'
import { basename, dirname, isAbsolute, join, posix, relative, resolve, sep } from 'node:path'
import picomatch from 'picomatch'
import type { TouchedPath } from '../../parts/tool.ts'
import { noop } from '../../streams/signals.ts'
import type { Match } from './match-command.ts'

export type Place = Omit<TouchedPath, 'access'>

/** A pattern covers what it names and all that is below. */
export function pathMatcher(given: string, isWide: boolean): (place: Place) => Match {
  const pattern = posix.normalize(withSlashes(withHome(given))).replace(/(.)\/$/, '$1')
  if (given.startsWith('!') || /^\.\.(\/|$)/.test(pattern)) {
    throw new TypeError(`${JSON.stringify(given)} may not start with ! or climb out of the root`)
  }
  const isRooted = isAbsolute(pattern)
  const isAnywhere = isWide && !isRooted && pattern !== '.' && !given.replace(/\/$/, '').includes('/')
  const globs = isRooted ? [pattern, realGlob(pattern)] : [isAnywhere ? `**/${pattern}` : pattern.replace(/^\.$/, '**')]
  // Some file systems take a name in any letter case, and in either Unicode form.
  const fold = (text: string): string => (isWide ? text.normalize().toLowerCase() : text)
  const covering = globs.flatMap((glob) => [fold(glob), posix.join(fold(glob), '**')])
  const isCovered = picomatch(covering, { dot: true, flags: 's' })
  const bases = globs.map((glob) => fold(picomatch.scan(glob).base))

  return ({ path, absolutePath, isDirectory }) => {
    const isOutside = /^\.\.(\/|$)/.test(path)
    const named = isRooted || (isOutside && isAnywhere) ? absolutePath : path
    if (named === undefined) return 'no'
    const name = fold(withSlashes(named))
    if (name === '' ? globs.includes('**') : isCovered(name)) return 'yes'
    if (!isDirectory) return 'no'
    const mayHold = (base: string): boolean => isBelow(base, name) || isBelow(name, base)
    return (isOutside && !isRooted) || bases.some(mayHold) ? 'maybe' : 'no'
  }
}

/** The places that a word of a command names if it is a path: as written, and with links followed. */
export async function placesOf(word: string, cwd: string): Promise<Place[]> {
  const written = withHome(word.replace(/^[\w-]+=/, ''))
  // Not `resolve`, which would take `link/..` for the directory that holds the link.
  const real = await followLinks(isAbsolute(written) ? written : `${cwd}/${written}`)
  const isDirectory = (await stat(real).catch(noop))?.isDirectory()
  return [resolve(cwd, written), real].map((absolutePath) => ({
    path: withSlashes(relative(cwd, absolutePath)),
    absolutePath,
    isDirectory,
  }))
}

/** The last segments need not exist. */
function followLinks(path: string): Promise<string> {
  return realpath(path).catch(async ({ code }: NodeJS.ErrnoException) =>
    code === 'ENOENT' && dirname(path) !== path
      ? join(await followLinks(dirname(path)), basename(path))
      : resolve(path),
  )
}

/** The tools report real paths, and a directory such as /tmp may be a link. */
function realGlob(pattern: string): string {
  const { base, glob } = picomatch.scan(pattern)
  try {
    return posix.join(withSlashes(realpathSync(base)), glob)
  } catch {
    return pattern
  }
}

function isBelow(directory: string, path: string): boolean {
  return directory === '' || directory === '/' || `${path}/`.startsWith(`${directory}/`)
}

function withHome(path: string): string {
  return path.replace(/^~(?=\/|$)/, homedir)
}

function withSlashes(path: string): string {
  return path.replaceAll(sep, '/')
}
