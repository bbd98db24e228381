/** A project's instructions for agents. */
import { describeError } from 'it-harness'
import type { Extension } from 'it-harness/extensions'
import { diskFiles, type FileStorage } from 'it-harness/tools'
import { existsSync, realpathSync } from 'node:fs'
import { dirname, join, relative, sep } from 'node:path'

const NAME = 'AGENTS.md'
const MAX_BYTES = 256 * 1024

/** Each AGENTS.md from the top of the git repository down to `root`, or outside a repository that of `root` alone. */
export async function loadAgentsMd(root: string, warn: (message: string) => void): Promise<Extension | undefined> {
  const folders = foldersDownTo(realpathSync(root))
  const top = folders[0]!
  // It follows no link out of the project, so a repository cannot have another file of yours sent to the model.
  const files = diskFiles(top)
  const sections: string[] = []
  for (const folder of folders) {
    const path = join(folder, NAME)
    const text = await readText(files, relative(top, path).replaceAll(sep, '/')).catch((thrown: unknown) => {
      warn(`${path} was left out: ${describeError(thrown)}`)
    })
    if (text) sections.push(`From ${relative(folders.at(-1)!, path)}:\n\n${text}`)
  }
  if (sections.length === 0) return undefined
  const preface =
    `The project's instructions follow. A folder may have an ${NAME} of its own: read it before you work there. ` +
    'Where they differ, the one nearest to the file holds.'
  return { name: NAME, system: [preface, ...sections].join('\n\n') }
}

/** The files that `loadAgentsMd` reads, where they exist. */
export function agentsMdPaths(root: string): string[] {
  return existsSync(root) ? foldersDownTo(realpathSync(root)).map((folder) => join(folder, NAME)) : []
}

function foldersDownTo(root: string): string[] {
  const folders = [root]
  while (!existsSync(join(folders[0]!, '.git'))) {
    if (dirname(folders[0]!) === folders[0]) return [root]
    folders.unshift(dirname(folders[0]!))
  }
  return folders
}

async function readText(files: FileStorage, path: string): Promise<string> {
  const info = await files.stat(path)
  if (!info) return ''
  if (info.size > MAX_BYTES) throw new Error(`it has ${info.size} bytes, and the limit is ${MAX_BYTES}`)
  const bytes = await files.read(path)
  return new TextDecoder('utf-8', { fatal: true }).decode(bytes).replaceAll('\r\n', '\n').trim()
}
