import { assertFunction } from '../../core/checks.ts'
import { interleave, rankByVector, rankByWords } from './search.ts'

export interface Fact {
  id: string
  text: string
  /** Milliseconds since the epoch. */
  createdAt: number
}

/** What is remembered about each user. How it searches is its own matter: words, embeddings or a vector database. */
export interface FactStore {
  /** Gives the facts that were new. */
  add(user: string, texts: readonly string[], options?: { signal?: AbortSignal }): Promise<Fact[]>
  /** The most relevant first. */
  search(user: string, query: string, options: { limit: number; signal?: AbortSignal }): Promise<Fact[]>
  /** The oldest first. */
  list(user: string): Promise<Fact[]>
  /** Erases these facts, or with no ids all of the user's. It says how many there were. */
  forget(user: string, ids?: readonly string[]): Promise<number>
}

export interface FactStoreOptions {
  /** Gives a vector for each text. Search then goes by meaning as well as by words. */
  embed?(texts: string[], options: { signal?: AbortSignal }): Promise<number[][]>
}

export type StoredFact = Fact & { vector?: number[] }

/** Where a user's facts are kept. `update` is atomic. */
export interface Shelf {
  read(user: string): Promise<StoredFact[]>
  update(user: string, change: (facts: StoredFact[]) => StoredFact[], signal?: AbortSignal): Promise<void>
}

const MAX_FACTS = 5000

/** Facts that last as long as the process. */
export function memoryFacts(options?: FactStoreOptions): FactStore {
  const byUser = new Map<string, StoredFact[]>()
  const shelf: Shelf = {
    read: async (user) => byUser.get(user) ?? [],
    async update(user, change) {
      const facts = change(byUser.get(user) ?? [])
      if (facts.length > 0) byUser.set(user, facts)
      else byUser.delete(user)
    },
  }
  return createFactStore(shelf, options)
}

export function createFactStore(shelf: Shelf, { embed }: FactStoreOptions = {}): FactStore {
  if (embed !== undefined) assertFunction(embed, 'embed')
  const toFact = ({ id, text, createdAt }: StoredFact): Fact => ({ id, text, createdAt })

  return {
    async add(user, texts, { signal } = {}) {
      const wanted = texts.map((text) => text.replace(/\s+/g, ' ').trim()).filter((text) => text !== '')
      if (wanted.length === 0) return []
      const vectors = await embed?.(wanted, { signal })
      const added: StoredFact[] = []
      const withNew = (facts: StoredFact[]): StoredFact[] => {
        const known = new Set(facts.map(({ text }) => text.toLowerCase()))
        wanted.forEach((text, index) => {
          if (known.has(text.toLowerCase())) return
          known.add(text.toLowerCase())
          const vector = vectors?.[index]
          added.push({
            id: crypto.randomUUID(),
            text,
            createdAt: Date.now(),
            ...(vector && { vector: Array.from(vector) }),
          })
        })
        if (facts.length + added.length <= MAX_FACTS) return [...facts, ...added]
        throw new RangeError(`A user can have at most ${MAX_FACTS} facts. Forget some first.`)
      }
      await shelf.update(user, withNew, signal)
      return added.map(toFact)
    },

    async search(user, query, { limit, signal }) {
      const facts = await shelf.read(user)
      if (facts.length === 0) return []
      const [vector = []] = (await embed?.([query], { signal })) ?? []
      const ranked = interleave(rankByVector(facts, Array.from(vector)), await rankByWords(facts, query))
      return ranked.slice(0, limit).map(toFact)
    },

    list: async (user) => (await shelf.read(user)).map(toFact),

    async forget(user, ids) {
      let count = 0
      await shelf.update(user, (facts) => {
        const kept = ids ? facts.filter(({ id }) => !ids.includes(id)) : []
        count = facts.length - kept.length
        return kept
      })
      return count
    },
  }
}
