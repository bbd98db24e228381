import { posix } from 'node:path'

const MAX_PATH_LENGTH = 4096

/** A path as a storage takes it. It throws for one that is absolute or climbs out of the root. */
export function cleanPath(path: string): string {
  if (path.length > MAX_PATH_LENGTH) throw new Error(`A path may have ${MAX_PATH_LENGTH} characters at most.`)
  if (path.includes('\0')) throw new Error('A path may not hold a NUL character.')
  const clean = posix.normalize(path.replaceAll('\\', '/'))
  if (/^(\/|[a-z]:\/|\.\.(\/|$))/i.test(clean)) {
    throw new Error(`${path} is outside the root. Give a path inside it, relative to it.`)
  }
  return clean.replace(/\/$/, '').replace(/^\.$/, '')
}

export function childPath(directory: string, name: string): string {
  return directory === '' ? name : `${directory}/${name}`
}
