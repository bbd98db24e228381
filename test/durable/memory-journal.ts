import type { Journal } from '../../src/durable/journal.ts'

/** Recalls what `steps` held when it was made. Every record goes through `write`. */
export function memoryJournal(
  steps = new Map<string, string>(),
  write = async (change: () => unknown) => change(),
): Journal {
  const past = new Map(steps)
  return {
    lost: new AbortController().signal,
    recall: (name) => (past.has(name) ? JSON.parse(past.get(name)!) : undefined),
    record: async (name, value) => {
      await write(() => steps.set(name, JSON.stringify(value)))
    },
    confirm: async () => {},
  }
}
