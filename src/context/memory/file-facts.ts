import { describeError } from '../../frames/errors.ts'
import { node } from '../../platform/node.ts'
import { lockFile } from '../../storage/file-lock.ts'
import { assertVersion, fileNameOf, ignoring, OWNER_ONLY, resolveFolder } from '../../storage/files.ts'
import { carryOut, planReplacement } from '../../storage/replace-file.ts'
import { createFactStore, type FactStore, type FactStoreOptions, type Shelf, type StoredFact } from './facts.ts'

const FORMAT = 'it-harness-facts'
const VERSION = 1

/** Facts in a folder, one file for each user. A change rewrites the file, so what is forgotten leaves the disk. */
export function fileFacts(dir: string | URL, options?: FactStoreOptions): FactStore {
  const root = resolveFolder(dir, 'fileFacts')
  const pathOf = (user: string): string => node.path.join(root, `${fileNameOf(user)}.json`)

  const shelf: Shelf = {
    read: (user) => readFacts(pathOf(user)),
    async update(user, change, signal) {
      const path = pathOf(user)
      const lock = await lockFile(path, signal)
      try {
        const facts = change(await readFacts(path))
        await lock.confirm()
        await writeFacts(path, user, facts)
      } finally {
        await lock.release()
      }
    },
  }
  return createFactStore(shelf, options)
}

/** The caller holds the lock. A user with no facts has no file. */
async function writeFacts(path: string, user: string, facts: StoredFact[]): Promise<void> {
  const plan = planReplacement(path)
  if (!plan) throw new Error(`${path} is not a file of facts`)
  // Under the lock one name will do, and so a crash leaves no copy that a later `forget` would miss.
  const draft = `${plan.target}.new`
  await node.fs.rm(draft, { force: true })
  if (facts.length === 0) return node.fs.rm(plan.target, { force: true })
  const text = `${JSON.stringify({ format: FORMAT, version: VERSION, user, facts })}\n`
  await carryOut({ ...plan, draft }, text, OWNER_ONLY.file)
}

async function readFacts(path: string): Promise<StoredFact[]> {
  const bytes = await node.fs.readFile(path).catch(ignoring('ENOENT'))
  if (!bytes) return []
  let file: { format?: string; version: number; facts?: StoredFact[] } | null
  try {
    file = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes)) as typeof file
  } catch (thrown) {
    throw new Error(`${path} is damaged: ${describeError(thrown)}`, { cause: thrown })
  }
  if (file?.format === FORMAT) assertVersion(file.version, VERSION, path)
  if (file?.format !== FORMAT || !Array.isArray(file.facts)) throw new Error(`${path} is not a file of facts`)
  return file.facts
}
