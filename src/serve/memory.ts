/** The little that the server keeps between requests. It is bounded, and a restart loses it. */
import type { Clock } from '../streams/clock.ts'

const MAX_CHARACTERS = 32 * 1024 * 1024
const MAX_AGE_MS = 60 * 60 * 1000
/** What an entry costs beside its text, so that small entries are bounded too. */
const ENTRY_CHARACTERS = 200

export interface Memory {
  get(key: string): string | undefined
  set(key: string, text: string): void
  delete(key: string): void
}

/** Drops what is over an hour old, and the oldest entries when it is full. */
export function createMemory(clock: Clock): Memory {
  const entries = new Map<string, { text: string; keptAt: number }>()
  let size = 0

  function forget(key: string): void {
    const entry = entries.get(key)
    if (entry) size -= entry.text.length + ENTRY_CHARACTERS
    entries.delete(key)
  }

  function prune(): void {
    for (const [key, { keptAt }] of entries) {
      if (size <= MAX_CHARACTERS && clock.now() - keptAt < MAX_AGE_MS) return
      forget(key)
    }
  }

  return {
    get: (key) => (prune(), entries.get(key)?.text),
    set(key, text) {
      forget(key)
      if (text.length + ENTRY_CHARACTERS > MAX_CHARACTERS) return
      entries.set(key, { text, keptAt: clock.now() })
      size += text.length + ENTRY_CHARACTERS
      prune()
    },
    delete: forget,
  }
}

/** The part of a memory that belongs to one owner. */
export function ownedBy(memory: Memory, owner: unknown): Memory {
  const prefix = JSON.stringify([owner])
  return {
    get: (key) => memory.get(prefix + key),
    set: (key, text) => memory.set(prefix + key, text),
    delete: (key) => memory.delete(prefix + key),
  }
}
