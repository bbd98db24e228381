import { createHash } from 'node:crypto'
import type { FileStorage } from '../files/storage.ts'

export interface ShelfOptions {
  /** Keeps results for as long as it keeps files, for any process to read. Without it they are in memory. */
  storage?: FileStorage
}

/** Texts by file name. */
export interface Shelf {
  get(name: string): Promise<string | undefined>
  set(name: string, text: string): Promise<void>
}

const MAX_KEPT_CHARACTERS = 64 * 1024 * 1024
const MAX_KEPT_RESULTS = 10_000

export function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 32)
}

export function createShelf({ storage }: ShelfOptions): Shelf {
  if (!storage) return memoryShelf()
  return {
    get: async (name) => ((await storage.stat(name)) ? Buffer.from(await storage.read(name)).toString() : undefined),
    set: (name, text) => storage.write(name, Buffer.from(text)),
  }
}

/** What was used longest ago goes first. The newest always stays. */
function memoryShelf(): Shelf {
  const texts = new Map<string, string>()
  let size = 0

  function remove(name: string): void {
    size -= texts.get(name)?.length ?? 0
    texts.delete(name)
  }

  async function set(name: string, text: string): Promise<void> {
    remove(name)
    size += text.length
    for (const oldest of texts.keys()) {
      if (size <= MAX_KEPT_CHARACTERS && texts.size < MAX_KEPT_RESULTS) break
      remove(oldest)
    }
    texts.set(name, text)
  }

  async function get(name: string): Promise<string | undefined> {
    const text = texts.get(name)
    if (text !== undefined) await set(name, text)
    return text
  }

  return { get, set }
}
