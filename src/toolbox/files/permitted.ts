/** Files that a permissions layer keeps from the model. Each is judged as it is named, and where its links lead. */
import { posix } from 'node:path'
import type { ToolContext, TouchedPath } from '../../parts/tool.ts'
import type { Entry, Workspace } from './workspace.ts'

export type MayRead = NonNullable<ToolContext['mayRead']>

async function areReadable(places: Omit<TouchedPath, 'access'>[], mayRead: MayRead): Promise<boolean> {
  for (const place of places) if (!(await mayRead(place))) return false
  return true
}

/** Gives the test for the entries of a walk from `start`, which may itself be behind a link. */
export async function permitsBelow(
  workspace: Workspace,
  start: string,
  mayRead: MayRead,
): Promise<(entry: Entry) => Promise<boolean>> {
  const starts = await workspace.touched(start, 'read')
  return async ({ path, isLink }) => {
    const below = start === '' ? path : path.slice(start.length + 1)
    const places = starts.map((each) => workspace.place(posix.join(each.path, below)))
    return areReadable(isLink ? [...places, ...(await workspace.touched(path, 'read'))] : places, mayRead)
  }
}

export async function assertReadable(workspace: Workspace, path: string, mayRead: MayRead | undefined): Promise<void> {
  if (!mayRead || (await areReadable(await workspace.touched(path, 'read'), mayRead))) return
  throw new Error(`The permission rules deny this call: ${path} may not be read.`)
}
